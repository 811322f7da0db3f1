package capture

import (
	"cmp"
	"slices"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// order sorts every list, so that the order of the input does not show in a report.
func (c *Capture) order() {
	for _, p := range c.Processes {
		byTime(p.CPU)
		byTime(p.merged)
		byTime(p.Goroutines)
		byTime(p.Heaps)
		byTime(p.Traces)
		byTime(p.Metrics)
		byTime(p.Statuses)
		slices.SortStableFunc(p.Logs, func(a, b *churnv1.LogLine) int { return cmp.Compare(a.GetTimeUnixNano(), b.GetTimeUnixNano()) })
	}
	if o := c.Overview; o != nil {
		slices.SortFunc(o.Examined, func(a, b Span) int { return cmp.Compare(a.Start, b.Start) })
		slices.SortStableFunc(o.Unexamined, func(a, b Stretch) int { return cmp.Compare(a.Start, b.Start) })
	}
	byTime(c.Summaries)
	byTime(c.Audit)
	byTime(c.Coverage)
	slices.SortFunc(c.Gaps, func(a, b Gap) int {
		return cmp.Or(cmp.Compare(a.At, b.At), cmp.Compare(a.Pod, b.Pod), cmp.Compare(a.GetReason(), b.GetReason()))
	})
	c.Changes = distinct(c.Changes)
	slices.SortStableFunc(c.Changes, func(a, b Timed[*churnv1.Change]) int {
		x, y := a.V.GetResourceVersion(), b.V.GetResourceVersion()
		return cmp.Or(cmp.Compare(a.At, b.At), cmp.Compare(len(x), len(y)), cmp.Compare(x, y))
	})
}

func byTime[T any](list []Timed[T]) {
	slices.SortStableFunc(list, func(a, b Timed[T]) int { return cmp.Compare(a.At, b.At) })
}

// distinct keeps the most detailed report of an event that two watches saw.
func distinct(changes []Timed[*churnv1.Change]) []Timed[*churnv1.Change] {
	type event struct {
		uid, version string
		kind         churnv1.Change_Type
	}
	seen := make(map[event]int, len(changes))
	out := changes[:0]
	for _, c := range changes {
		key := event{c.V.GetObject().GetUid(), c.V.GetResourceVersion(), c.V.GetType()}
		i, again := seen[key]
		switch {
		case !again || key.uid == "" || key.version == "":
			seen[key] = len(out)
			out = append(out, c)
		case c.V.GetDetail() > out[i].V.GetDetail():
			out[i].V = c.V
		}
	}
	return out
}
