package bolt

import (
	"math"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// span is a period in Unix nanoseconds, with both its ends.
type span struct{ start, end int64 }

var (
	always = span{math.MinInt64, math.MaxInt64}
	never  = span{math.MaxInt64, math.MinInt64}
)

func (s span) empty() bool { return s.start > s.end }

func (s span) overlaps(o span) bool { return max(s.start, o.start) <= min(s.end, o.end) }

func (s span) union(o span) span { return span{min(s.start, o.start), max(s.end, o.end)} }

// with widens s to hold a time, of which zero means none.
func (s span) with(at int64) span {
	if at == 0 {
		return s
	}
	return s.union(span{at, at})
}

// lasting widens s to at least that duration.
func (s span) lasting(duration int64) span {
	if s.empty() || duration <= 0 || s.start+duration < s.start {
		return s
	}
	return s.with(s.start + duration)
}

// spanOf returns the period that a record tells of, which is empty if it has no
// time. A profile's own time and duration are left to the code that decodes it.
func spanOf(r *churnv1.Record) span {
	s := never.with(r.GetTimeUnixNano())
	switch signal := r.GetSignal().(type) {
	case *churnv1.Record_Trace:
		if s.empty() {
			s = s.with(signal.Trace.GetStartUnixNano())
		}
		return s.lasting(signal.Trace.GetDurationNano())
	case *churnv1.Record_Logs:
		for _, line := range signal.Logs.GetLines() {
			s = s.with(line.GetTimeUnixNano())
		}
	case *churnv1.Record_Coverage:
		return s.with(signal.Coverage.GetEndUnixNano())
	case *churnv1.Record_Gap:
		return s.with(signal.Gap.GetEndUnixNano())
	}
	return s
}
