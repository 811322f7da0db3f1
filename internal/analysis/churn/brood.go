package churn

import (
	"regexp"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/inventory"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

const (
	// minChildren is how many new children make a flood.
	minChildren = 10
	// shortLife is, in seconds, too short for a child to have been of use: a pod takes longer to start.
	shortLife = 2
)

// A brood is the births of one owner's children of one kind, under fresh names.
type brood []Step

// broods finds owners whose children only grow in number, or are replaced as soon as they exist.
func (h *History) broods() []*Loop {
	var loops []*Loop
	loopFor := func(pattern Pattern, first Step) *Loop {
		i := slices.IndexFunc(loops, func(l *Loop) bool {
			return l.Pattern == pattern && l.Steps[0].Object.Kind == first.Object.Kind && l.Steps[0].Writer == first.Writer
		})
		if i < 0 {
			i, loops = len(loops), append(loops, &Loop{Pattern: pattern, Substantive: true, Renamed: pattern == Recreate})
		}
		return loops[i]
	}
	for _, b := range h.births() {
		switch {
		case len(b) < minChildren || IsTool(b[0].Writer) || provoked(len(b), b[0].Object.ownerEdits()):
		case b.isUnbounded(h.inventory):
			l := loopFor(Runaway, b[0])
			l.Steps = append(l.Steps, b...)
		case b.isReplaced():
			l := loopFor(Recreate, b[0])
			for _, birth := range b {
				l.addLives(birth.Object)
			}
		}
	}
	return h.keepGoing(loops)
}

func (h *History) births() []brood {
	type key struct {
		kind, creator, namespace string
		owner                    *Object
	}
	var all []brood
	index := map[key]int{}
	for _, o := range h.Objects {
		if len(o.Events) == 0 || o.IsBookkeeping() || o.Events[0].GetType() != churnv1.Change_TYPE_ADDED || o.Events[0].Loop != nil {
			continue
		}
		k := key{o.Kind, creatorOf(o.Events[0]), o.Namespace, o.Owner}
		i, ok := index[k]
		if !ok {
			i, index[k], all = len(all), len(all), append(all, nil)
		}
		all[i] = append(all[i], Step{Event: o.Events[0], Writer: k.creator})
	}
	return all
}

// lives returns how many seconds each child lived, of those that were deleted, in order.
func (b brood) lives() []float64 {
	var lives []float64
	for _, birth := range b {
		if last := birth.Object.Events[len(birth.Object.Events)-1]; last.GetType() == churnv1.Change_TYPE_DELETED {
			lives = append(lives, float64(last.At-birth.At)/1e9)
		}
	}
	slices.Sort(lives)
	return lives
}

var ordinal = regexp.MustCompile(`(^|\D)\d{1,4}$`)

func (b brood) isUnbounded(inv *inventory.Inventory) bool {
	if owner := b[0].Object.Owner; owner != nil && inv.Get(owner.Key) != nil && inv.Get(owner.Key).Bound() >= len(b) {
		return false
	}
	numbered := 0
	for _, birth := range b {
		if ordinal.MatchString(birth.Object.Name) {
			numbered++
		}
	}
	// Numbered names are found again by the next pass, so they have an end.
	return 2*len(b.lives()) < len(b) && float64(numbered) < 0.9*float64(len(b))
}

// isReplaced reports whether an owner's children are deleted before they can be of use, and not on a schedule.
func (b brood) isReplaced() bool {
	lives, times := b.lives(), slices.Sorted(slices.Values(Times(b)))
	if b[0].Object.Owner == nil || len(times) < len(b) || float64(len(lives)) < mostly*float64(len(b)) {
		return false
	}
	period := float64(times[len(times)-1]-times[0]) / 1e9 / float64(len(b)-1)
	return lives[len(lives)/2] < shortLife && (period < 1-roundness || !isRound(period, roundness))
}
