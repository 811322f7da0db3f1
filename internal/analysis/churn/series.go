package churn

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// Pattern is the way in which changes go nowhere.
type Pattern int

// The patterns. Where several ride on the same writes, the first is the cause of the others.
const (
	// Recreate: one name, a new UID each time.
	Recreate Pattern = iota
	// Runaway: ever more children under fresh names.
	Runaway
	// Duel: a value goes A, B, A between two writers.
	Duel
	// Reorder: the same items in a new order, or a hash that cycles at random.
	Reorder
	// Flip: a value goes A, B, A, and no second writer is known.
	Flip
	// Clock: only a time moves.
	Clock
	// Drift: a new value each time, or a number that wanders. It is progress unless its writer wakes itself with it.
	Drift
)

const (
	// mostly is the share of a series' steps that must show a pattern; the rest may be real changes.
	mostly = 0.7
	// In a fight, at least one side returns to its value. The other may bring a new one each time.
	returning = 0.4
	// A writer with less than this share of the steps is a visitor.
	party = 0.2
)

// series is the steps of one field of one object.
type series struct {
	object  *Object
	path    string
	steps   []Step
	pattern Pattern
	// writers holds the parties, and "" if one of them is unknown.
	writers []string
	// measures says that its Drift is that of a measurement, and progresses that it has an end.
	measures, progresses bool
}

func seriesOf(o *Object) []*series {
	var all []*series
	byPath := map[string]*series{}
	for _, e := range o.Events {
		if e.GetType() != churnv1.Change_TYPE_MODIFIED {
			continue
		}
		for _, f := range e.GetFields() {
			s := byPath[f.GetPath()]
			if s == nil {
				s = &series{object: o, path: f.GetPath()}
				byPath[s.path], all = s, append(all, s)
			}
			s.steps = append(s.steps, Step{e, f, writerOf(e, f)})
		}
	}
	for _, s := range all {
		s.classify()
	}
	return all
}

func (s *series) classify() {
	n := float64(len(s.steps))
	var reorders, clocks, returns float64
	seen, writes := map[uint64]bool{}, map[string]float64{}
	for _, step := range s.steps {
		before, after := step.Field.GetBefore(), step.Field.GetAfter()
		seen[before.GetTimelessHash()] = true
		writes[step.Writer]++
		switch {
		case step.isClock():
			clocks++
			continue
		case step.Field.GetOp() == churnv1.FieldChange_OP_REORDER, before != nil && before.GetUnorderedHash() == after.GetUnorderedHash():
			reorders++
		}
		if seen[after.GetTimelessHash()] {
			returns++
		}
	}
	for writer, count := range writes {
		if count >= party*n {
			s.writers = append(s.writers, writer)
		}
	}
	slices.Sort(s.writers)
	named := len(distinct(slices.Clone(s.writers)))
	comesBack := returns >= 2 && returns >= returning*n
	switch {
	case comesBack && named > 1:
		s.pattern = Duel
	case reorders >= mostly*n:
		s.pattern = Reorder
	case clocks >= mostly*n:
		s.pattern = Clock
	case comesBack && named < len(s.writers) && len(suspects([]*Object{s.object}, s.writers, IsStatus(s.path))) > 0:
		s.pattern = Duel
	case comesBack && len(seen) > 2 && s.holdsHashes() && s.isShuffled():
		s.pattern = Reorder
	case comesBack && len(seen) > 2 && s.wanders():
		s.pattern, s.measures = Drift, true
	case comesBack:
		s.pattern = Flip
	default:
		s.pattern = Drift
	}
}

func (s Step) isClock() bool {
	before, after := s.Field.GetBefore(), s.Field.GetAfter()
	if before == nil || after == nil {
		return false
	}
	if before.GetTimelessHash() == after.GetTimelessHash() {
		return true
	}
	n, err := strconv.ParseFloat(after.GetText(), 64)
	const day = 86400e9
	return err == nil && slices.ContainsFunc([]float64{1e9, 1e6, 1e3, 1}, func(unit float64) bool { return math.Abs(n*unit-float64(s.At)) < day })
}

var hashLike = regexp.MustCompile(`^(?:[a-z0-9]+:)?[A-Za-z0-9+/_=-]{7,}$`)

// holdsHashes reports whether the values look like digests.
func (s *series) holdsHashes() bool {
	return !slices.ContainsFunc(s.steps, func(step Step) bool {
		text := step.Field.GetAfter().GetText()
		return !hashLike.MatchString(text) || !strings.ContainsAny(text, "0123456789")
	})
}

// isShuffled reports whether the values follow one another in no fixed order. Desired states that take turns have a fixed one.
func (s *series) isShuffled() bool {
	next := map[uint64]uint64{}
	for _, step := range s.steps {
		before, after := step.Field.GetBefore().GetHash(), step.Field.GetAfter().GetHash()
		if was, ok := next[before]; ok && was != after {
			return true
		}
		next[before] = after
	}
	return false
}

// goesNowhere reports whether the steps bring no news, whoever asked for them.
func (s *series) goesNowhere() bool {
	return len(s.steps) > 1 && (s.pattern != Drift || s.measures && !isSubstantive(s.path))
}

// suspects returns the controllers that manage a part of the objects and are not among known.
// One of them may be who removes a field without leaving a mark.
func suspects(objects []*Object, known []string, status bool) []string {
	var names []string
	for _, o := range objects {
		for _, m := range o.Managers() {
			if !IsTool(m.GetName()) && !slices.Contains(known, m.GetName()) && (m.GetSubresource() == "status") == status {
				names = append(names, m.GetName())
			}
		}
	}
	return distinct(names)
}

// listItem matches what picks an item in a path, and a quoted map key so as to skip it.
var listItem = regexp.MustCompile(`\["(?:[^"\\]|\\.)*"\]|\[(?:[^\]"]|"(?:[^"\\]|\\.)*")*\]`)

// General returns a path with [*] for each list item.
func General(path string) string {
	return listItem.ReplaceAllStringFunc(path, func(item string) string {
		if item[1] == '"' {
			return item
		}
		return "[*]"
	})
}
