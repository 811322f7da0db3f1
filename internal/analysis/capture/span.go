package capture

import (
	"cmp"
	"maps"
	"slices"
	"sort"
	"time"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// Span is a period in Unix nanoseconds. It is zero if unknown.
type Span struct{ Start, End int64 }

// Add widens the span to hold a period, unless that has no time.
func (s *Span) Add(start, end int64) {
	if start != 0 {
		s.Start, s.End = min(cmp.Or(s.Start, start), start), max(s.End, end)
	}
}

// Seconds returns the span's length.
func (s Span) Seconds() float64 { return float64(s.End-s.Start) / 1e9 }

// Overlap returns the seconds that two spans share.
func (s Span) Overlap(o Span) float64 {
	return max(0, Span{max(s.Start, o.Start), min(s.End, o.End)}.Seconds())
}

// Holds reports whether a moment lies in the span.
func (s Span) Holds(at int64) bool { return s.Start <= at && at <= s.End }

func addAll[T any](s *Span, list []Timed[T]) {
	for _, item := range list {
		s.Add(item.At, item.At)
	}
}

// Span returns the period of a process's signals.
func (p *Process) Span() Span {
	var s Span
	for _, profile := range p.CPU {
		s.Add(profile.At, profile.At+int64(profile.V.Duration))
	}
	for _, t := range p.Traces {
		s.Add(t.At, t.At+t.V.GetDurationNano())
	}
	addAll(&s, p.Goroutines)
	addAll(&s, p.Metrics)
	// A log may reach back days before the rest.
	for _, line := range p.Logs {
		if len(p.CPU)+len(p.Metrics) == 0 {
			s.Add(line.GetTimeUnixNano(), line.GetTimeUnixNano())
		}
	}
	return s
}

// Span returns the period of all signals.
func (c *Capture) Span() Span {
	var s Span
	for _, p := range c.Processes {
		life := p.Span()
		s.Add(life.Start, life.End)
	}
	for _, coverage := range c.Coverage {
		s.Add(coverage.At, coverage.V.GetEndUnixNano())
	}
	addAll(&s, c.Changes)
	for _, part := range c.Summaries {
		changes := part.V.Tally()
		s.Add(changes.First, changes.Last)
	}
	if c.Overview != nil {
		changes := c.Overview.Changes.Tally()
		s.Add(changes.First, changes.Last)
	}
	// An audit log dates a watch from when it was opened, which may be long before.
	if s.Start == 0 {
		addAll(&s, c.Audit)
	}
	return s
}

// Slices cuts a capture into periods of that length, and returns those that
// hold changes, metrics or logs, or else the stretches that a server chose. They share the capture's stacks, objects and targets.
func (c *Capture) Slices(length time.Duration) []*Capture {
	var parts []*Capture
	if c.Overview != nil {
		for _, s := range c.Overview.Examined {
			parts = append(parts, c.slice(s))
		}
		return parts
	}
	start := c.Span().Start
	if len(c.Summaries) > 0 {
		// A minute's summary cannot be cut.
		start = time.Unix(0, start).Truncate(time.Minute).UnixNano()
	}
	used := map[int64]bool{}
	use := func(at int64) {
		if at >= start {
			used[(at-start)/int64(length)] = true
		}
	}
	for _, change := range c.Changes {
		use(change.At)
	}
	for _, part := range c.Summaries {
		use(part.At)
	}
	for _, p := range c.Processes {
		for _, m := range p.Metrics {
			use(m.At)
		}
		for _, line := range p.Logs {
			use(line.GetTimeUnixNano())
		}
	}
	for _, i := range slices.Sorted(maps.Keys(used)) {
		parts = append(parts, c.slice(Span{start + i*int64(length), start + (i+1)*int64(length)}))
	}
	return parts
}

func (c *Capture) slice(s Span) *Capture {
	part := &Capture{
		Cluster: c.Cluster, Narrowed: c.Narrowed, Namespace: c.Namespace, Subjects: c.Subjects,
		Stacks: c.Stacks, Objects: c.Objects, Changes: within(c.Changes, s), Summaries: within(c.Summaries, s), Audit: within(c.Audit, s),
	}
	for _, coverage := range c.Coverage {
		if v := coverage.V; coverage.At < s.End && v.GetEndUnixNano() > s.Start {
			push(&part.Coverage, max(coverage.At, s.Start), &churnv1.Coverage{
				EndUnixNano: min(v.GetEndUnixNano(), s.End), Everything: v.GetEverything(), Namespaces: v.GetNamespaces(),
				Watched: v.GetWatched(), Unwatched: v.GetUnwatched(), Assumed: v.GetAssumed(),
			})
		}
	}
	for _, g := range c.Gaps {
		if g.At < s.End && max(g.At, g.GetEndUnixNano()) >= s.Start {
			part.Gaps = append(part.Gaps, g)
		}
	}
	for _, p := range c.Processes {
		q := p.Within(s)
		if len(q.CPU)+len(q.Metrics)+len(q.Logs)+len(q.Traces) > 0 {
			part.Processes = append(part.Processes, q)
		}
	}
	return part
}

// Within returns the signals that a process gave from the start of a span up to its end.
func (p *Process) Within(s Span) *Process {
	line := func(at int64) int {
		return sort.Search(len(p.Logs), func(i int) bool { return p.Logs[i].GetTimeUnixNano() >= at })
	}
	return &Process{
		Target: p.Target, Sampled: p.Sampled, CPU: within(p.CPU, s), Goroutines: within(p.Goroutines, s),
		Heaps: within(p.Heaps, s), Traces: within(p.Traces, s), Metrics: within(p.Metrics, s),
		Statuses: within(p.Statuses, s), Logs: p.Logs[line(s.Start):line(s.End)],
	}
}

func within[T any](list []Timed[T], s Span) []Timed[T] {
	index := func(at int64) int { return sort.Search(len(list), func(i int) bool { return list[i].At >= at }) }
	return list[index(s.Start):index(s.End)]
}

// Interrupted reports whether the collector lost something of a process once it had begun, as it does when a container dies.
func (c *Capture) Interrupted(p *Process) bool {
	start := p.Span().Start
	return slices.ContainsFunc(c.Gaps, func(g Gap) bool {
		return g.GetStage() == churnv1.Gap_STAGE_SCRAPE && g.Pod == p.Target.GetPod() && g.At >= start
	})
}
