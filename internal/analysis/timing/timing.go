// Package timing measures how well two series of moments line up when their
// clocks may differ: a call site's returns, and an object's watch events.
package timing

import (
	"cmp"
	"math"
	"slices"
	"time"
)

const (
	// MaxSkew bounds the search for the clocks' offset.
	MaxSkew = int64(6 * time.Second)
	// Tolerance is how near an event must be to count as matched in a report.
	Tolerance = 10 * time.Millisecond

	ms = int64(time.Millisecond)
	// stray is the share of events that even the true site need not explain.
	stray = 0.15
	// agreedOdds is the log of how much likelier it is that synchronised clocks
	// agree to a few milliseconds than that they differ by one given offset.
	agreedOdds = 8
	// The search looks at no more than this, so it takes the same time on any input.
	searchMarks, searchEvents, searchPeaks = 400, 8000, 6
)

// scales are the spreads of the gap between a reply and its event. The gap is
// about a millisecond, either way round, and tens on a busy machine or a long link.
var scales = [...]float64{0.3e6, 1.5e6, 6e6, 25e6}

// climates weigh the scales for a quiet path and for a noisy one. A fit takes the better.
var climates = [...][len(scales)]float64{{0.25, 0.4, 0.25, 0.1}, {0.03, 0.17, 0.5, 0.3}}

// Marks are moments in a trace, on the collector's clock, in order.
type Marks struct {
	At         []int64
	Start, End int64
	// Agreed is the offset at which the process's own clock equals the watcher's, if HasClock.
	Agreed   int64
	HasClock bool
}

// Fit is how well events line up with marks.
type Fit struct {
	// Score is the log of how much likelier the events are if the marks cause them than by chance.
	Score float64
	// Offset is the events' clock less the marks'.
	Offset int64
	// Agreed says that the offset is about the one at which the clocks agree.
	Agreed bool
	// Marks and Events count those in the trace, and Matched the events within Tolerance of a mark.
	Marks, Events, Matched int
	// Chance is how many unrelated events would match.
	Chance float64
}

// Align finds the offset at which events, given in order, fit best.
func Align(m Marks, events []int64) Fit {
	if len(m.At) == 0 || m.End <= m.Start {
		return Fit{}
	}
	part := m
	if len(part.At) > searchMarks {
		part.At, part.End = m.At[:searchMarks], m.At[searchMarks]
	}
	near := Between(events, part.Start-MaxSkew, part.End+MaxSkew)
	if extra := len(near) - searchEvents; extra > 0 {
		mid, _ := slices.BinarySearch(near, (part.Start+part.End)/2+m.Agreed)
		from := min(max(mid-searchEvents/2, 0), extra)
		near = near[from : from+searchEvents]
	}
	starts := peaks(part.At, near)
	if m.HasClock {
		starts = append(starts, m.Agreed)
	}
	best, bestScore := m.Agreed, math.Inf(-1)
	for _, start := range starts {
		for offset := start - 5*ms; offset <= start+5*ms; offset += ms / 2 {
			if s := part.score(near, offset); s > bestScore {
				best, bestScore = offset, s
			}
		}
	}
	return At(m, events, best)
}

// At returns the fit at one offset.
func At(m Marks, events []int64, offset int64) Fit {
	fit := Fit{Score: m.score(events, offset), Offset: offset, Marks: len(m.At), Agreed: m.HasClock && time.Duration(offset-m.Agreed).Abs() <= Tolerance}
	for _, e := range Between(events, m.Start+offset, m.End+offset) {
		fit.Events++
		if m.Matches(e - offset) {
			fit.Matched++
		}
	}
	var covered, until int64
	for _, at := range m.At {
		covered += at + int64(Tolerance) - max(at-int64(Tolerance), until)
		until = at + int64(Tolerance)
	}
	fit.Chance = float64(fit.Events) * min(1, float64(covered)/float64(m.End-m.Start))
	return fit
}

// Matches reports whether a mark lies within Tolerance of a moment.
func (m Marks) Matches(at int64) bool {
	return len(Between(m.At, at-int64(Tolerance), at+int64(Tolerance))) > 0
}

// Between returns the part of a sorted list from one moment up to another.
func Between(sorted []int64, from, to int64) []int64 {
	i, _ := slices.BinarySearch(sorted, from)
	j, _ := slices.BinarySearch(sorted, to)
	return sorted[i:max(i, j)]
}

func (m Marks) score(events []int64, offset int64) float64 {
	// A site that returns all the time is near every event, and earns little for it.
	spacing := float64(m.End-m.Start) / float64(len(m.At))
	inside := Between(events, m.Start+offset, m.End+offset)
	var scores [len(climates)]float64
	for _, e := range inside {
		i, _ := slices.BinarySearch(m.At, e-offset)
		var density [len(climates)]float64
		for _, at := range m.At[max(i-1, 0):min(i+1, len(m.At))] {
			for k, scale := range scales {
				d := math.Exp(-math.Abs(float64(e-offset-at))/scale) / (2 * scale)
				for c := range climates {
					density[c] += climates[c][k] * d
				}
			}
		}
		for c := range climates {
			scores[c] += math.Log(stray + (1-stray)*density[c]*spacing)
		}
	}
	score := slices.Max(scores[:])
	if m.HasClock && len(inside) > 0 {
		score += max(0, agreedOdds-math.Abs(float64(offset-m.Agreed))/float64(2*ms))
	}
	return score
}

// peaks returns the offsets by which most pairs of a mark and an event differ.
func peaks(marks, events []int64) []int64 {
	const bin = 2 * ms
	counts := make([]int32, 2*MaxSkew/bin+1)
	for _, at := range marks {
		for _, e := range Between(events, at-MaxSkew, at+MaxSkew) {
			counts[(e-at+MaxSkew)/bin]++
		}
	}
	type peak struct{ offset, height int64 }
	var all []peak
	for i := 1; i < len(counts)-1; i++ {
		if counts[i] > 0 && counts[i] >= counts[i-1] && counts[i] > counts[i+1] {
			all = append(all, peak{int64(i)*bin - MaxSkew + bin/2, int64(counts[i-1] + 2*counts[i] + counts[i+1])})
		}
	}
	slices.SortStableFunc(all, func(a, b peak) int { return cmp.Compare(b.height, a.height) })
	var offsets []int64
	for _, p := range all[:min(len(all), searchPeaks)] {
		offsets = append(offsets, p.offset)
	}
	return offsets
}
