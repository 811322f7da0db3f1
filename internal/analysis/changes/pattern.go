package changes

import (
	"regexp"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/analysis/convention"
	"github.com/churnctl/churnctl/internal/analysis/summary"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
)

// Pattern is the way in which changes repeat.
type Pattern int

// Where several patterns ride on the same writes, the first is the cause of the others.
const (
	// Recreate is an object that is deleted and made again.
	Recreate Pattern = iota
	// Runaway is ever more children under fresh names.
	Runaway
	// Fight is a value that two writers take turns to set.
	Fight
	// Reorder is the same items in a new order, or a hash that cycles at random.
	Reorder
	// Flip is a value that goes A, B, A while no second writer is known.
	Flip
	// Clock is a time that moves alone.
	Clock
	// Drift is a new value each time, or a number that wanders.
	Drift
	// Progress is a number that moves towards an end.
	Progress
	// Once is changes that do not repeat.
	Once
	// Uncompared is an object that keeps changing, in fields that the watch did not compare.
	Uncompared
)

// IsLifecycle reports whether the pattern is one of whole objects, and not of a field.
func (p Pattern) IsLifecycle() bool { return p <= Runaway }

// parties returns a field's regular writers in order, with "" first if one of them leaves no mark.
func parties(f *summary.Field) []string {
	var writers []string
	for _, w := range f.Writers {
		if float64(w.Changes) >= threshold.Party*float64(f.Changes) {
			writers = append(writers, w.Name)
		}
	}
	slices.Sort(writers)
	return writers
}

func (h *History) patternOf(o *Object, path string) Pattern {
	f := o.Fields[path]
	if f.Changes < 2 {
		return Once
	}
	mostly := func(n int) bool { return float64(n) >= threshold.Mostly*float64(f.Changes) }
	writers := parties(f)
	managers := len(named(writers))
	comesBack := f.Returns >= 2 && float64(f.Returns) >= threshold.Returning*float64(f.Changes)
	numeric := f.Numbers == f.Changes
	// Two autoscalers may each bring a new number every time.
	takeTurns := numeric && convention.IsContent(path) && mostly(f.Turns)
	switch {
	case managers > 1 && (comesBack || takeTurns):
		return Fight
	case mostly(f.Reorders):
		return Reorder
	case mostly(f.Clocks):
		return Clock
	case !comesBack && h.advances(o, path):
		return Progress
	case !comesBack:
		return Drift
	case managers < len(writers) && len(otherManagers([]*Object{o}, writers, convention.IsStatus(path))) > 0:
		// One side only removes the field, and another controller manages the object.
		return Fight
	case f.Digests == f.Changes && f.IsShuffled():
		return Reorder
	case numeric && f.IsShuffled():
		return Drift
	}
	return Flip
}

// advances reports whether a number only moves towards an end: down to zero, or up to a total that
// stands in its own text or beside it.
func (h *History) advances(o *Object, path string) bool {
	f := o.Fields[path]
	if f.Advances == f.Changes || f.CountDowns == f.Changes {
		return true
	}
	return f.Rises == f.Changes && f.Largest <= h.inventory.Get(o.Key).TotalBeside(path)
}

// listItem matches what picks an item in a path, and a quoted map key so as to skip it.
var listItem = regexp.MustCompile(`\["(?:[^"\\]|\\.)*"\]|\[(?:[^\]"]|"(?:[^"\\]|\\.)*")*\]`)

// General returns a path with [*] for each list item.
func General(path string) string {
	if !strings.Contains(path, "[") {
		return path
	}
	return listItem.ReplaceAllStringFunc(path, func(item string) string {
		if item[1] == '"' {
			return item
		}
		return "[*]"
	})
}
