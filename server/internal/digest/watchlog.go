package digest

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

var contextSignals = []string{"coverage", "gap"}

// watchLog gathers coverage and gaps, and says the same in fewer records.
type watchLog struct {
	all []*churnv1.Record
}

func (l *watchLog) add(r *churnv1.Record) { l.all = append(l.all, r) }

// records joins adjacent records of the same coverage, and the failures of a scrape that have the same reason.
func (l *watchLog) records() (joined []*churnv1.Record) {
	slices.SortStableFunc(l.all, func(a, b *churnv1.Record) int { return cmp.Compare(a.GetTimeUnixNano(), b.GetTimeUnixNano()) })
	latest := map[string]*churnv1.Record{}
	for _, r := range l.all {
		key := likeness(r)
		switch earlier := latest[key]; {
		case earlier.GetCoverage() != nil && r.GetTimeUnixNano() <= earlier.GetCoverage().GetEndUnixNano():
			// The later one has the newer counts of objects.
			r.GetCoverage().EndUnixNano = max(r.GetCoverage().GetEndUnixNano(), earlier.GetCoverage().GetEndUnixNano())
			earlier.Signal = r.GetSignal()
		case earlier.GetGap() != nil && r.GetGap().GetStage() == churnv1.Gap_STAGE_SCRAPE:
			earlier.GetGap().Count += r.GetGap().GetCount()
		default:
			latest[key], joined = r, append(joined, r)
		}
	}
	return joined
}

// likeness returns a record's encoding without its times and counts.
func likeness(r *churnv1.Record) string {
	r = proto.CloneOf(r)
	r.TimeUnixNano = 0
	if gap := r.GetGap(); gap != nil {
		gap.EndUnixNano, gap.Count = 0, 0
	}
	if c := r.GetCoverage(); c != nil {
		c.EndUnixNano = 0
		for _, resource := range slices.Concat(c.GetWatched(), c.GetUnwatched()) {
			resource.ObjectCount = 0
		}
	}
	data, _ := proto.MarshalOptions{Deterministic: true}.Marshal(r) // It has just been decoded.
	return string(data)
}

// Clamp limits a record of coverage to a period, and reports whether any of the record is left.
func Clamp(r *churnv1.Record, since, until int64) bool {
	c := r.GetCoverage()
	if c == nil {
		return true
	}
	r.TimeUnixNano, c.EndUnixNano = max(r.GetTimeUnixNano(), since), min(c.GetEndUnixNano(), until)
	return r.GetTimeUnixNano() <= c.GetEndUnixNano()
}
