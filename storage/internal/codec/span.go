package codec

import (
	"math"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// Span is a period in Unix nanoseconds, with both its ends.
type Span struct{ Start, End int64 }

var (
	Always = Span{math.MinInt64, math.MaxInt64}
	Never  = Span{math.MaxInt64, math.MinInt64}
)

func (s Span) Empty() bool { return s.Start > s.End }

func (s Span) Overlaps(o Span) bool { return max(s.Start, o.Start) <= min(s.End, o.End) }

func (s Span) Union(o Span) Span { return Span{min(s.Start, o.Start), max(s.End, o.End)} }

// with widens s to hold a time, of which zero means none.
func (s Span) with(at int64) Span {
	if at == 0 {
		return s
	}
	return s.Union(Span{at, at})
}

// lasting widens s to at least that duration.
func (s Span) lasting(duration int64) Span {
	if s.Empty() || duration <= 0 || s.Start+duration < s.Start {
		return s
	}
	return s.with(s.Start + duration)
}

// spanOf returns the period that a record tells of, which is empty if it has no
// time. A profile's own time and duration are left to the code that decodes it.
func spanOf(r *churnv1.Record) Span {
	s := Never.with(r.GetTimeUnixNano())
	switch signal := r.GetSignal().(type) {
	case *churnv1.Record_Trace:
		if s.Empty() {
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
