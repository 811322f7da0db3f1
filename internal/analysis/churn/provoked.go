package churn

import (
	"slices"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// answers is how many writes one outside change may fairly cause: "started", "done", and one retry.
const answers = 3

// provoked reports whether outside changes account for over half of so many steps.
func provoked(steps, causes int) bool { return 2*answers*causes > steps }

// ownerEdits counts the changes of an object's owners that gave their controller something to do.
func (o *Object) ownerEdits() int {
	n := 0
	for _, owner := range o.Lineage()[1:] {
		for _, e := range owner.Events {
			if e.IsInput() {
				n++
			}
		}
	}
	return n
}

// provoked reports whether a series only answers someone else's changes.
func (s *series) provoked(news *news) bool {
	causes := s.object.ownerEdits()
	if s.pattern == Duel {
		return provoked(len(s.steps), causes)
	}
	own := make(map[*Event]bool, len(s.steps))
	for _, step := range s.steps {
		own[step.Event] = true
		if s.pattern == Drift && news.passesOn(step) {
			causes++
		}
	}
	status := IsStatus(s.path)
	for _, e := range s.object.Events[1:] {
		if !own[e] && !e.isIdle() && e.IsInput() && (status || s.isForeign(e)) {
			causes++
		}
	}
	if s.object.Events[0].GetType() == churnv1.Change_TYPE_ADDED {
		causes++
	}
	// A status sums up the children.
	for _, child := range s.object.children {
		for _, e := range child.Events {
			if status && e.Loop == nil && !e.isIdle() && !child.IsBookkeeping() {
				causes++
			}
		}
	}
	return provoked(len(s.steps), causes)
}

// isForeign reports whether someone else changed what the object is for. A note
// on it, such as a Deployment's revision, rather follows from the series.
func (s *series) isForeign(e *Event) bool {
	if e.GetDetail() == churnv1.Change_DETAIL_FULL && !slices.ContainsFunc(e.GetFields(), func(f *churnv1.FieldChange) bool { return isSubstantive(f.GetPath()) }) {
		return false
	}
	return slices.ContainsFunc(e.Writers(), func(name string) bool { return !slices.Contains(s.writers, name) })
}

// news remembers who last brought each value, to see a controller pass on what it was given.
type news struct {
	steps map[uint64][]Step
}

// passingOn is how soon after another writer a value must appear to count as passed on.
const passingOn = 2e9

func newsOf(all []*series) *news {
	n := &news{steps: map[uint64][]Step{}}
	for _, s := range all {
		for _, step := range s.steps {
			// Small numbers come up everywhere, so only a few of their bringers are kept.
			const keep = 16
			hash := step.Field.GetAfter().GetHash()
			if s.pattern == Drift && isSubstantive(s.path) && len(n.steps[hash]) < keep {
				n.steps[hash] = append(n.steps[hash], step)
			}
		}
	}
	return n
}

func (n *news) passesOn(s Step) bool {
	return slices.ContainsFunc(n.steps[s.Field.GetAfter().GetHash()], func(first Step) bool {
		return first.Writer != s.Writer && first.At <= s.At && s.At-first.At < passingOn
	})
}
