package match

import (
	"fmt"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/changes"
	"github.com/churnctl/churnctl/internal/analysis/measure"
)

// Undecided returns the line with none of its sites put before the others, if it has several.
func (l Line) Undecided(p *measure.Process) Line {
	if len(l.Candidates) == 0 {
		return l
	}
	remedy := "an execution trace"
	if len(p.Traces) > 0 {
		remedy = "a longer capture"
	} else if p.Sampled {
		remedy = "longer sampling or an execution trace"
	}
	l.Ambiguous, l.Proven = true, false
	l.Basis = fmt.Sprintf("%d call paths cannot be told apart; that takes %s", len(l.Candidates)+1, remedy)
	return l
}

// hasEqual reports whether a candidate is seen about as often as the line's site, and is no less likely by its name.
func (l Line) hasEqual(f *changes.Flow) bool {
	return slices.ContainsFunc(l.Candidates, func(s *measure.Site) bool {
		a := l.Site
		switch {
		case misnamed(s, f) > misnamed(a, f):
			return false
		case a.Calls > 0:
			return 5*min(s.Calls, a.Calls) >= 4*max(s.Calls, a.Calls)
		case a.Snapshots > 0:
			return 2*s.Snapshots >= a.Snapshots
		}
		return 4*s.Nanos >= a.Nanos
	})
}
