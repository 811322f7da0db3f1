package churn

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"sync"

	"github.com/churnctl/churnctl/internal/analysis/inventory"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

var (
	// quantity is a number with a short unit, if any.
	quantity = regexp.MustCompile(`^(-?\d+(?:\.\d+)?)[A-Za-zµ]{0,2}$`)
	// fraction is "40%", "12/100" or "12 of 100".
	fraction = regexp.MustCompile(`(\d+(?:\.\d+)?)(?: ?%|(?: ?/ ?| of | out of )(\d+))`)
)

func numberIn(v *churnv1.Value) (n float64, ok bool) {
	m := quantity.FindStringSubmatch(v.GetText())
	if m == nil {
		return 0, false
	}
	n, err := strconv.ParseFloat(m[1], 64)
	return n, err == nil
}

// wanders reports whether a number moves among three values or more in no fixed order, as a measurement does.
func (s *series) wanders() bool {
	return s.isShuffled() && !slices.ContainsFunc(s.steps, func(step Step) bool {
		_, ok := numberIn(step.Field.GetAfter())
		return !ok
	})
}

// advances reports whether a number only moves towards an end: down to zero, or up to a total
// that stands in its own text or beside it. whole is the object, if it was captured.
func (s *series) advances(whole *inventory.Object) bool {
	total := sync.OnceValue(func() float64 { return whole.TotalBeside(s.path) })
	left := func(v *churnv1.Value, rising bool) (float64, bool) {
		if n, ok := numberIn(v); ok && rising {
			return total() - n, true
		} else if ok {
			// With a unit or a fraction, it is rather the time that is left.
			_, err := strconv.Atoi(v.GetText())
			return n, err == nil
		}
		m := fraction.FindStringSubmatch(v.GetText())
		if m == nil {
			return 0, false
		}
		done, _ := strconv.ParseFloat(m[1], 64)
		all, _ := strconv.ParseFloat(cmp.Or(m[2], "100"), 64)
		return all - done, true
	}
	towardsEnd := func(rising bool) bool {
		return !slices.ContainsFunc(s.steps, func(step Step) bool {
			before, known := left(step.Field.GetBefore(), rising)
			after, ok := left(step.Field.GetAfter(), rising)
			return !ok || after < 0 || known && after >= before
		})
	}
	return len(s.steps) > 1 && (towardsEnd(false) || towardsEnd(true))
}
