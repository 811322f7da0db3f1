package analysis

import (
	"cmp"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/account"
	"github.com/churnctl/churnctl/internal/analysis/changes"
	"github.com/churnctl/churnctl/internal/analysis/match"
)

// doubtSample keeps a sample from earning "healthy": it can show a loop, but not that the objects which it
// leaves out have none. The doubt falls on the capture, and on the processes that may write those objects.
func (a *analysis) doubtSample(books *account.Books) {
	for _, n := range books.Nodes {
		if n.Unlisted() == 0 || n.Members[0].IsBookkeeping() {
			continue
		}
		a.sampledKind = cmp.Or(a.sampledKind, n.Kind())
		for _, p := range books.Accounts {
			mayWrite := func(side changes.Side) bool {
				isBusyEnough := !p.AtRest() && match.CanKeepUp(p.Process, n.Flow, side)
				return match.IsOwn(side.Writer, p.Process) || isBusyEnough && match.MayBeOwn(side.Writer, p.Process)
			}
			doubt := "may write " + n.Kind() + " objects, of which so many changed that only a sample was examined"
			if slices.ContainsFunc(n.Sides(), mayWrite) && !slices.Contains(p.Doubts, doubt) {
				p.Doubts = append(p.Doubts, doubt)
			}
		}
	}
}
