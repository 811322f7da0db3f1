package files

import (
	"cmp"
	"math"
	"slices"

	"github.com/churnctl/churnctl/internal/extract/pprofwire"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// People keep an export beside what it was made from. So exports are read last,
// and give only what the rest of the input does not.

// observation identifies what a record saw, by parts that masking leaves alone.
type observation struct {
	signal   string
	at, a, b int64
	id       string
}

// observed reports false for context, which does no harm when it comes twice.
func observed(r *churnv1.Record) (observation, bool) {
	o := observation{at: r.GetTimeUnixNano()}
	switch s := r.GetSignal().(type) {
	case *churnv1.Record_Profile:
		p, _ := new(pprofwire.Decoder).Outline(s.Profile.GetPprof()) // The analysis reports a damaged profile.
		o.signal, o.id, o.a, o.b = "profile", s.Profile.GetKind().String(), p.TimeNanos, int64(p.Samples)
	case *churnv1.Record_Trace:
		o.signal, o.a, o.b = "trace", s.Trace.GetStartUnixNano(), int64(len(s.Trace.GetCalls()))
	case *churnv1.Record_Metrics:
		o.signal, o.a = "metrics", int64(len(s.Metrics.GetSeries()))
		for _, series := range s.Metrics.GetSeries() {
			o.b += int64(math.Float64bits(series.GetValue()))
		}
	case *churnv1.Record_Logs:
		o.signal, o.a = "logs", int64(len(s.Logs.GetLines()))
		for _, line := range s.Logs.GetLines() {
			o.b += line.GetTimeUnixNano()
		}
	case *churnv1.Record_Change:
		o.signal, o.id, o.a = "change", s.Change.GetObject().GetKind()+"/"+s.Change.GetResourceVersion(), int64(s.Change.GetType())
	case *churnv1.Record_Audit:
		o.signal, o.id, o.a, o.b = "audit", s.Audit.GetVerb(), s.Audit.GetDurationNano(), int64(s.Audit.GetCode())
	}
	return o, o.signal != ""
}

// heldBundle is a bundle that waits for the loose files.
type heldBundle struct {
	*job
	observations []observation
}

// hasCompany reports whether a bundle is one of several inputs.
func hasCompany(files []*file) bool {
	inputs, bundles := 0, 0
	for _, f := range files {
		if len(f.formats) > 0 && f.formats[0] != manifestFormat {
			inputs++
		}
		if slices.Contains(f.formats, bundleFormat) {
			bundles++
		}
	}
	return bundles > 0 && inputs > 1
}

// holdBundle looks at what a bundle has, and lets it date the logs beside it.
func holdBundle(j *job) error {
	held := heldBundle{job: j}
	err := eachRecord(j, func(record *churnv1.Record) error {
		j.newest = max(j.newest, record.GetTimeUnixNano())
		if o, ok := observed(record); ok {
			held.observations = append(held.observations, o)
		}
		return nil
	})
	j.bundles = append(j.bundles, held)
	return err
}

// flushBundles starts with the fullest, of which the others may be parts.
func (r *reader) flushBundles() error {
	slices.SortStableFunc(r.bundles, func(a, b heldBundle) int { return cmp.Compare(len(b.observations), len(a.observations)) })
	for _, b := range r.bundles {
		known := map[observation]bool{}
		whole := len(b.observations) > 0
		for _, o := range b.observations {
			if whole = whole && r.observations[o]; r.observations[o] {
				known[o] = true
			}
		}
		if whole {
			b.note("it repeats other files of the input", "")
			continue
		}
		if len(known) > 0 {
			b.note("other files of the input repeat "+count(len(known), "record")+" of it", "")
		}
		err := b.runWith(func(j *job) error {
			return eachRecord(j, func(record *churnv1.Record) error {
				if len(known) > 0 {
					if o, ok := observed(record); ok && known[o] {
						return nil
					}
				}
				return j.emit(record)
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// flushExports passes on the profiles that churnctl exported, if the input has no original.
func (r *reader) flushExports() error {
	hasOriginal := r.hasCPU
	for _, j := range r.exports {
		if hasOriginal {
			j.note("it is an export, and the input has CPU profiles as they were taken", "")
		} else if err := j.sendKept(); err != nil {
			return err
		}
	}
	return nil
}
