package measure

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/analysis/capture"
	"github.com/churnctl/churnctl/internal/analysis/changes"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// Reading is a value at a time in Unix nanoseconds.
type Reading struct {
	At    int64
	Value float64
}

// Series is a metric over time, in order. Its methods return zero when it is too short to tell.
type Series []Reading

// Known reports whether the series spans any time.
func (s Series) Known() bool { return s.Seconds() > 0 }

// Seconds returns the span.
func (s Series) Seconds() float64 { return s.Span().Seconds() }

// Increase returns how much a counter rose, across restarts.
func (s Series) Increase() float64 {
	var sum float64
	for i := 1; i < len(s); i++ {
		if sum += s[i].Value; s[i].Value >= s[i-1].Value {
			sum -= s[i-1].Value
		}
	}
	return sum
}

// Rate returns a counter's rise a second.
func (s Series) Rate() float64 {
	if !s.Known() {
		return 0
	}
	return s.Increase() / s.Seconds()
}

// Steady reports whether a counter still rises near the end at a fair part
// of its average rate, which tells a state from a burst.
func (s Series) Steady() bool {
	if len(s) < 3 {
		return true
	}
	return s.Tail().Rate() > threshold.Steady*s.Rate()
}

// Tail returns the last third by time, or a little more.
func (s Series) Tail() Series {
	if len(s) < 3 {
		return s
	}
	from := s[0].At + (s[len(s)-1].At-s[0].At)*2/3
	i := slices.IndexFunc(s, func(r Reading) bool { return r.At > from })
	return s[max(i-1, 1):]
}

// Span returns the time from the first reading to the last.
func (s Series) Span() capture.Span {
	if len(s) == 0 {
		return capture.Span{}
	}
	return capture.Span{Start: s[0].At, End: s[len(s)-1].At}
}

// LastRise returns the time of the last reading at which a counter had risen, or zero.
func (s Series) LastRise() int64 {
	for i := len(s) - 1; i > 0; i-- {
		if s[i].Value != s[i-1].Value {
			return s[i].At
		}
	}
	return 0
}

// Even reports whether a counter rises at about the same rate in each third of its span.
func (s Series) Even() bool {
	for i, step := 0, max(1, (len(s)-1)/3); i+step < len(s); i += step {
		if part := s[i : i+step+1]; part.Seconds() >= 1 && math.Abs(part.Rate()-s.Rate()) > threshold.Most*s.Rate() {
			return false
		}
	}
	return true
}

// Climb returns by how much a gauge's median rose from its first third to its last, or zero if it did not rise into each.
func (s Series) Climb() float64 {
	var thirds [3][]float64
	for i, r := range s {
		thirds[3*i/len(s)] = append(thirds[3*i/len(s)], r.Value)
	}
	first, middle, last := changes.Median(thirds[0]), changes.Median(thirds[1]), changes.Median(thirds[2])
	if first >= middle || middle >= last {
		return 0
	}
	return last - first
}

// First returns a gauge's first value.
func (s Series) First() float64 {
	if len(s) == 0 {
		return 0
	}
	return s[0].Value
}

// Last returns a gauge's last value.
func (s Series) Last() float64 { return s[max(len(s)-1, 0):].First() }

// Mean returns a gauge's average.
func (s Series) Mean() float64 {
	var sum float64
	for _, r := range s {
		sum += r.Value / float64(len(s))
	}
	return sum
}

// Meter reads a process's scrapes.
type Meter []capture.Timed[*churnv1.Metrics]

// Labels picks series. Nil picks all.
type Labels func(map[string]string) bool

// Where picks the series whose label has one of the values.
func Where(label string, values ...string) Labels {
	return func(labels map[string]string) bool { return slices.Contains(values, labels[label]) }
}

// Sum adds up the series of that name, which may follow a prefix of the operator's.
// A scrape that has the metric but none of the picked series counts as zero.
func (m Meter) Sum(name string, pick Labels) Series {
	var sum Series
	for _, scrape := range m {
		r, found := Reading{At: scrape.At}, false
		for _, s := range scrape.V.GetSeries() {
			if !isNamed(s, name) {
				continue
			}
			found = true
			if at := s.GetTimeUnixNano(); at != 0 {
				r.At = at
			}
			if pick == nil || pick(s.GetLabels()) {
				r.Value += s.GetValue()
			}
		}
		if found && r.At != 0 && (len(sum) == 0 || r.At > sum[len(sum)-1].At) {
			sum = append(sum, r)
		}
	}
	return sum
}

// Values returns the values that a label has in a metric, in order.
func (m Meter) Values(name, label string) []string {
	values := map[string]bool{}
	for _, scrape := range m {
		for _, s := range scrape.V.GetSeries() {
			if v := s.GetLabels()[label]; v != "" && isNamed(s, name) {
				values[v] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(values))
}

// Names returns the names of the metrics in the last scrapes, in order.
func (m Meter) Names() []string {
	names := map[string]bool{}
	// The process's own scrapes alternate with the node's.
	for _, scrape := range m[max(0, len(m)-4):] {
		for _, s := range scrape.V.GetSeries() {
			names[s.GetName()] = true
		}
	}
	return slices.Sorted(maps.Keys(names))
}

func isNamed(s *churnv1.Metrics_Series, name string) bool {
	prefix, ok := strings.CutSuffix(s.GetName(), name)
	return ok && (prefix == "" || strings.HasSuffix(prefix, "_"))
}
