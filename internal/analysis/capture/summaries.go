package capture

import (
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/summary"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// Overview is what a server tells of the whole of a long period. The capture's other
// lists then hold all signals of the examined stretches, and little of the rest.
type Overview struct {
	Changes summary.Summary
	// Examined stretches stand for those that are like them. Unexamined ones are like none of those.
	Examined   []Span
	Unexamined []Stretch
}

// Stretch is a time in which a process, or else the cluster's changes, stood out.
type Stretch struct {
	Span
	Target *churnv1.Target
}

func (b *Builder) overview() *Overview {
	if b.c.Overview == nil {
		b.c.Overview = &Overview{Changes: summary.Summary{}}
	}
	return b.c.Overview
}

func (b *Builder) addSummary(at int64, in *churnv1.Summary) error {
	s, err := summary.Decode(at, in)
	switch {
	case err != nil:
	case in.GetOverview():
		b.overview().Changes.Merge(s)
	default:
		push(&b.c.Summaries, at, s)
	}
	return err
}

func (b *Builder) addStretch(r *churnv1.Record) {
	o, span := b.overview(), Span{r.GetTimeUnixNano(), r.GetStretch().GetEndUnixNano()}
	if r.GetStretch().GetExamined() {
		o.Examined = append(o.Examined, span)
	} else {
		o.Unexamined = append(o.Unexamined, Stretch{span, r.GetTarget()})
	}
}

// Summarize returns the summary of the changes, whichever form they came in. It leaves out an overview.
func (c *Capture) Summarize() summary.Summary {
	s := summary.Summary{}
	for _, change := range c.Changes {
		s.Add(change.At, change.V)
	}
	for _, later := range c.Summaries {
		s.Merge(later.V)
	}
	return s
}

// Whole returns the capture and the summary by which the whole period is judged, given the merged summaries of its slices.
func (c *Capture) Whole(ofSlices summary.Summary) (*Capture, summary.Summary) {
	s := (&Capture{Changes: within(c.Changes, Span{End: 1})}).Summarize()
	if c.Overview == nil {
		s.Merge(ofSlices)
		return c, s
	}
	s.Merge(c.Overview.Changes)
	// The traces lie in the slices, and are held against single changes.
	s.Refine(ofSlices, func(at int64) bool {
		return slices.ContainsFunc(c.Overview.Examined, func(examined Span) bool { return examined.Holds(at) })
	})
	whole := *c
	whole.Processes = nil
	for _, p := range c.Processes {
		q := *p
		if len(p.merged) > 0 {
			q.CPU = p.merged
		}
		whole.Processes = append(whole.Processes, &q)
	}
	return &whole, s
}
