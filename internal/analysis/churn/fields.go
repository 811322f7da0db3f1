package churn

import (
	"cmp"
	"slices"
	"strings"
)

const (
	// minSteps is three turns of A, B. Less can be a repair, or settling after an upgrade.
	minSteps = 6
	// lasting is a length of time, in seconds, that no settling takes.
	lasting = 30
	// riding is the share of a field's steps that must fall on another's for it to be the same loop.
	riding = 0.6
)

// group is the series of one general path, kind and set of writers.
type group struct {
	groupKey
	steps []Step
}

type groupKey struct {
	pattern                    Pattern
	kind, owner, path, writers string
	progresses                 bool
}

func (g *group) isSubstantive() bool { return g.progresses || isSubstantive(g.path) }

func (h *History) findLoops() {
	h.Loops = append(h.recreations(), h.broods()...)
	var all []*series
	for _, o := range h.Objects {
		if !o.isEvent() && !slices.ContainsFunc(o.Events, func(e *Event) bool { return e.Loop != nil }) {
			all = append(all, seriesOf(o)...)
		}
	}
	for _, s := range all {
		s.progresses = s.pattern == Drift && s.advances(h.inventory.Get(s.object.Key))
		for _, step := range s.steps {
			if s.goesNowhere() {
				step.idle++
			}
		}
	}
	groups := groupSeries(all)
	for _, g := range groups {
		if l := ridesOn(g); l != nil {
			l.Fields = append(l.Fields, g.path)
			// A time or an order that moves along with real content is only part of that change.
			if g.pattern == Drift && g.isSubstantive() && l.Pattern > Reorder && (!g.progresses || float64(len(g.steps)) >= party*float64(len(l.Steps))) {
				l.Pattern, l.Substantive, l.Progresses = Drift, true, l.Progresses || g.progresses
			}
		} else if l := h.loopOf(g); l != nil {
			h.Loops = append(h.Loops, l)
		}
	}
	h.Loops = append(h.Loops, h.renewals()...)
	slices.SortStableFunc(h.Loops, func(a, b *Loop) int { return cmp.Compare(len(b.Steps), len(a.Steps)) })
}

// groupSeries returns the groups that nobody provoked, causes before their riders.
func groupSeries(all []*series) []*group {
	news := newsOf(all)
	var groups []*group
	byKey := map[groupKey]*group{}
	for _, s := range all {
		if len(s.steps) < 2 || s.provoked(news) {
			continue
		}
		key := groupKey{pattern: s.pattern, progresses: s.progresses, kind: s.object.Kind, path: General(s.path), writers: strings.Join(distinct(slices.Clone(s.writers)), "\n")}
		if owner := s.object.Owner; owner != nil {
			key.owner = owner.Kind
		}
		if byKey[key] == nil {
			byKey[key] = &group{groupKey: key}
			groups = append(groups, byKey[key])
		}
		byKey[key].steps = append(byKey[key].steps, s.steps...)
	}
	most := map[string]int{}
	for _, g := range groups {
		seen := make(map[*Event]bool, len(g.steps))
		g.steps = slices.DeleteFunc(g.steps, func(s Step) bool {
			again := seen[s.Event]
			seen[s.Event] = true
			return again
		})
		most[g.kind] = max(most[g.kind], len(g.steps))
	}
	// A field that moves in few of its kind's events does not define their loop, whatever its pattern.
	minor := func(g *group) int { return 1 - min(1, 2*len(g.steps)/most[g.kind]) }
	slices.SortStableFunc(groups, func(a, b *group) int {
		return cmp.Or(cmp.Compare(minor(a), minor(b)), cmp.Compare(a.pattern, b.pattern), cmp.Compare(a.path, b.path))
	})
	return groups
}

func ridesOn(g *group) *Loop {
	shared := map[*Loop]int{}
	for _, step := range g.steps {
		if step.Loop == nil {
			continue
		}
		if shared[step.Loop]++; float64(shared[step.Loop]) >= riding*float64(len(g.steps)) {
			return step.Loop
		}
	}
	return nil
}

func (h *History) loopOf(g *group) *Loop {
	steps := slices.DeleteFunc(g.steps, func(s Step) bool { return s.Loop != nil })
	// A sweep touches each object a few times and moves on; a loop comes back.
	steps = slices.DeleteFunc(steps, func(s Step) bool {
		events := s.Object.Events
		return len(events) < 2*minSteps && s.Timed && float64(events[len(events)-1].At-events[0].At)/1e9 < h.Seconds()/4
	})
	if !h.goesOn(steps) {
		return nil
	}
	return (&Loop{Pattern: g.pattern, Steps: steps, Fields: []string{g.path}, Substantive: g.isSubstantive(), Progresses: g.progresses}).finish()
}

// goesOn tells a loop from a burst: it has enough steps, and either lasts long or has not stopped.
func (h *History) goesOn(steps []Step) bool {
	if len(steps) < minSteps {
		return false
	}
	byTime := func(a, b Step) int { return cmp.Compare(a.At, b.At) }
	first, last := slices.MinFunc(steps, byTime), slices.MaxFunc(steps, byTime)
	if !first.Timed {
		return true
	}
	// A loop that ends with its operator has not settled.
	end := h.end
	if h.alive > h.start && h.alive >= first.At-1e9 {
		end = min(end, max(h.alive, last.At))
	}
	span, silence := float64(last.At-first.At)/1e9, float64(end-last.At)/1e9
	return span >= lasting || span >= min(2, max(1, float64(end-h.start)/1e9)/3) && silence <= max(1.5, span/2)
}
