package changes

import (
	"cmp"
	"regexp"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/convention"
	"github.com/churnctl/churnctl/internal/analysis/summary"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// siblings are the objects of one kind that one manager created for one owner, under fresh names.
type siblings struct {
	objects   []*Object
	creator   string
	creations summary.Tally
	// lives holds how many seconds each lived, of those that were deleted.
	lives []float64
	// cohort is that of their kind.
	cohort *cohort
}

// cohort counts the objects of one kind in one namespace that came and went. A sample
// may have one's creation and lack its deletion, so only these sums tell how many survive.
type cohort struct {
	created, deleted int
	isSampled        bool
}

func (h *History) cohorts() map[[2]string]*cohort {
	all := map[[2]string]*cohort{}
	for _, o := range h.Objects {
		key := [2]string{o.Kind, o.Namespace}
		c := cmp.Or(all[key], &cohort{})
		created, _ := o.tally(churnv1.Change_TYPE_ADDED)
		deleted, _ := o.tally(churnv1.Change_TYPE_DELETED)
		c.created, c.deleted = c.created+o.weigh(created.Count), c.deleted+o.weigh(deleted.Count)
		c.isSampled = c.isSampled || deleted.Count > 0 && o.Others.Objects > 0
		all[key] = c
	}
	return all
}

// lifecycles returns a stream for each object that is re-created, or is one of too many children.
func (h *History) lifecycles() map[*Object]*Stream {
	type key struct {
		kind, creator, namespace string
		owner                    *Object
	}
	streams, families := map[*Object]*Stream{}, map[key]*siblings{}
	cohorts := h.cohorts()
	for _, o := range h.Objects {
		created, creator := o.tally(churnv1.Change_TYPE_ADDED)
		if created.Count == 0 || o.IsBookkeeping() {
			continue
		}
		if o.Lives >= threshold.Lives {
			streams[o] = &Stream{Object: o, Pattern: Recreate, Writers: []string{creator}}
			continue
		}
		k := key{o.Kind, creator, o.Namespace, o.Owner}
		if families[k] == nil {
			families[k] = &siblings{creator: creator, cohort: cohorts[[2]string{o.Kind, o.Namespace}]}
		}
		families[k].add(o, created)
	}
	for _, family := range families {
		pattern, found := h.patternOfSiblings(family)
		if !found {
			continue
		}
		for _, o := range family.objects {
			streams[o] = &Stream{
				Object: o, Pattern: pattern, Renamed: pattern == Recreate, Writers: []string{family.creator}, judged: true,
			}
		}
	}
	return streams
}

func (s *siblings) add(o *Object, created summary.Tally) {
	s.objects, s.creations = append(s.objects, o), s.creations.Plus(created)
	if deleted, _ := o.tally(churnv1.Change_TYPE_DELETED); deleted.Count > 0 && deleted.Last >= created.First {
		s.lives = append(s.lives, float64(deleted.Last-created.First)/1e9/float64(created.Count))
	}
}

func (h *History) patternOfSiblings(s *siblings) (Pattern, bool) {
	owner := s.objects[0].Owner
	ownerKind := s.objects[0].OwnerKind()
	if convention.IsTool(s.creator) || convention.RunsToCompletion(ownerKind) || s.areAskedFor() {
		return 0, false
	}
	mostSurvive := 2*len(s.lives) < len(s.objects)
	if s.cohort.isSampled {
		mostSurvive = mostSurvive && 2*s.cohort.deleted < s.cohort.created
	}
	many := len(s.objects) >= threshold.Children
	switch {
	case many && mostSurvive && !s.areNumbered() && !h.bounds(owner, len(s.objects)):
		return Runaway, true
	case convention.KeepsPodsRunning(ownerKind):
		// A drain replaces each Pod once. Here the replacements die too.
		return Recreate, len(s.lives) >= threshold.Lives
	}
	return Recreate, many && owner != nil && s.dieAtOnce()
}

// areAskedFor reports whether somebody's edits of the owners account for the new children.
func (s *siblings) areAskedFor() bool {
	asked := 0
	for _, owner := range s.objects[0].Lineage()[1:] {
		for shape, t := range owner.Writes {
			// A controller's notes on the owner, such as its revision, are no request to that controller.
			edits := slices.ContainsFunc(shape.Paths(), convention.IsContent) ||
				shape.Writer != s.creator && slices.ContainsFunc(shape.Paths(), isOutsideStatus)
			if edits || shape.Type != churnv1.Change_TYPE_MODIFIED {
				asked += 2 * threshold.WritesPerChange * t.Count
			}
		}
		// The generation also counts the edits that were not compared. Annotations move a Deployment's.
		if owner.Count > 0 && len(owner.Fields) == 0 {
			asked += 2 * threshold.WritesPerChange * int(owner.LastGeneration-owner.FirstGeneration+1)
		}
		for path, f := range owner.Fields {
			if convention.IsContent(path) && convention.CountsChildren(path) {
				asked += int(f.Gained)
			}
		}
	}
	return asked >= s.creations.Count
}

func isOutsideStatus(path string) bool { return !convention.IsStatus(path) }

// bounds reports whether an owner asks for so many children, or counts them as they come.
func (h *History) bounds(owner *Object, children int) bool {
	if owner == nil {
		return false
	}
	counts := func(path string) bool {
		f := owner.Fields[path]
		return f != nil && 2*int(f.Gained-f.Lost) >= children
	}
	return h.inventory.Get(owner.Key).Bound() >= children || slices.ContainsFunc(convention.LivePods, counts)
}

var ordinal = regexp.MustCompile(`(^|\D)\d{1,4}$`)

// areNumbered reports whether the names end in ordinals. The next reconcile finds those again, so they have an end.
func (s *siblings) areNumbered() bool {
	numbered := 0
	for _, o := range s.objects {
		if ordinal.MatchString(o.Name) {
			numbered++
		}
	}
	return float64(numbered) >= threshold.NearlyAll*float64(len(s.objects))
}

// dieAtOnce reports whether the children are deleted before they can be of use, and not on a schedule.
func (s *siblings) dieAtOnce() bool {
	if !s.objects[0].Timed || float64(len(s.lives)) < threshold.Mostly*float64(len(s.objects)) {
		return false
	}
	period := 1 / s.creations.Rate()
	scheduled := period >= 1-threshold.TimerError && isRound(period, threshold.TimerError)
	return Median(s.lives) < threshold.ShortLife && !scheduled
}
