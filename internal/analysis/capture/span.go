package capture

import (
	"cmp"
	"maps"
	"slices"
	"sort"
	"time"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// span is a period in Unix nanoseconds that grows to hold moments.
type span struct{ start, end int64 }

func (s *span) add(start, end int64) {
	if start != 0 {
		s.start, s.end = min(cmp.Or(s.start, start), start), max(s.end, end)
	}
}

func addAll[T any](s *span, list []Timed[T]) {
	for _, item := range list {
		s.add(item.At, item.At)
	}
}

// Span returns the period of a process's signals, or zeros if they have no times.
func (p *Process) Span() (start, end int64) {
	var s span
	for _, profile := range p.CPU {
		s.add(profile.At, profile.At+int64(profile.V.Duration))
	}
	for _, t := range p.Traces {
		s.add(t.At, t.At+t.V.GetDurationNano())
	}
	addAll(&s, p.Goroutines)
	addAll(&s, p.Metrics)
	// A log may reach back days before the rest.
	for _, line := range p.Logs {
		if len(p.CPU)+len(p.Metrics) == 0 {
			s.add(line.GetTimeUnixNano(), line.GetTimeUnixNano())
		}
	}
	return s.start, s.end
}

// Span returns the period of all signals, or zeros if they have no times.
func (c *Capture) Span() (start, end int64) {
	var s span
	for _, p := range c.Processes {
		s.add(p.Span())
	}
	for _, coverage := range c.Coverage {
		s.add(coverage.At, coverage.V.GetEndUnixNano())
	}
	addAll(&s, c.Changes)
	// An audit log dates a watch from when it was opened, which may be long before.
	if s.start == 0 {
		addAll(&s, c.Audit)
	}
	return s.start, s.end
}

// Slices cuts a capture into periods of that length, and returns those that
// hold changes, metrics or logs. They share the capture's stacks, objects and targets.
func (c *Capture) Slices(length time.Duration) []*Capture {
	start, _ := c.Span()
	used := map[int64]bool{}
	use := func(at int64) {
		if at >= start {
			used[(at-start)/int64(length)] = true
		}
	}
	for _, change := range c.Changes {
		use(change.At)
	}
	for _, p := range c.Processes {
		for _, m := range p.Metrics {
			use(m.At)
		}
		for _, line := range p.Logs {
			use(line.GetTimeUnixNano())
		}
	}
	var parts []*Capture
	for _, i := range slices.Sorted(maps.Keys(used)) {
		parts = append(parts, c.slice(span{start + i*int64(length), start + (i+1)*int64(length)}))
	}
	return parts
}

func (c *Capture) slice(s span) *Capture {
	part := &Capture{Cluster: c.Cluster, Narrowed: c.Narrowed, Stacks: c.Stacks, Objects: c.Objects, Changes: within(c.Changes, s), Audit: within(c.Audit, s)}
	for _, coverage := range c.Coverage {
		if v := coverage.V; coverage.At < s.end && v.GetEndUnixNano() > s.start {
			push(&part.Coverage, max(coverage.At, s.start), &churnv1.Coverage{
				EndUnixNano: min(v.GetEndUnixNano(), s.end), Everything: v.GetEverything(), Namespaces: v.GetNamespaces(),
				Watched: v.GetWatched(), Unwatched: v.GetUnwatched(), Assumed: v.GetAssumed(),
			})
		}
	}
	for _, p := range c.Processes {
		line := func(at int64) int {
			return sort.Search(len(p.Logs), func(i int) bool { return p.Logs[i].GetTimeUnixNano() >= at })
		}
		q := &Process{
			Target: p.Target, Sampled: p.Sampled, CPU: within(p.CPU, s), Goroutines: within(p.Goroutines, s), Heaps: within(p.Heaps, s),
			Traces: within(p.Traces, s), Metrics: within(p.Metrics, s), Statuses: within(p.Statuses, s), Logs: p.Logs[line(s.start):line(s.end)],
		}
		if len(q.CPU)+len(q.Metrics)+len(q.Logs)+len(q.Traces) > 0 {
			part.Processes = append(part.Processes, q)
		}
	}
	return part
}

func within[T any](list []Timed[T], s span) []Timed[T] {
	index := func(at int64) int { return sort.Search(len(list), func(i int) bool { return list[i].At >= at }) }
	return list[index(s.start):index(s.end)]
}

// Interrupted reports whether the collector lost something of a process once it had begun, as it does when a container dies.
func (c *Capture) Interrupted(p *Process) bool {
	start, _ := p.Span()
	return slices.ContainsFunc(c.Gaps, func(g Gap) bool {
		return g.GetStage() == churnv1.Gap_STAGE_SCRAPE && g.Pod == p.Target.GetPod() && g.At >= start
	})
}
