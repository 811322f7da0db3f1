package scene

import (
	"cmp"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/churn"
	"github.com/churnctl/churnctl/internal/analysis/process"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// Evidence that a process is a writer is weighed in these steps. Each sort
// misleads alone, so a tie takes one telling piece or several lesser ones.
const (
	hint       = 1
	likely     = 2
	telling    = 3
	conclusive = 5
	// keepsUp is the share of a rate that another must reach to account for it; windows differ a little.
	keepsUp = 0.5
)

// Tie links one side of a loop to a process.
type Tie struct {
	Process *process.Process
	Side    churn.Side
	// Manager is the side's field manager. Inferred says that it is taken for the side that leaves no mark.
	Manager  string
	Inferred bool
	// Controller is the queue that the writes come from, if the metrics show one.
	Controller *process.Controller
	Line
	// stranger says that the manager has a name that is nothing like the process's.
	stranger bool
	odds     int
	reasons  []reason
}

type reason struct {
	odds int
	text string
}

// Reasons returns the two best reasons to take the process for the writer.
func (t *Tie) Reasons() []string {
	slices.SortStableFunc(t.reasons, func(a, b reason) int { return cmp.Compare(b.odds, a.odds) })
	var texts []string
	for _, r := range t.reasons[:min(2, len(t.reasons))] {
		texts = append(texts, r.text)
	}
	return texts
}

// Named reports whether the data tells which of the loop's managers the process is.
func (t *Tie) Named() bool { return !t.stranger || t.Locked() }

// Firm reports whether more than one sort of evidence holds the tie.
func (t *Tie) Firm() bool { return t.odds >= conclusive }

func (t *Tie) add(odds int, why string) {
	t.odds += odds
	if why != "" && odds > 0 {
		t.reasons = append(t.reasons, reason{odds, why})
	}
}

func (s *Scene) findWriter(l *Loop) {
	var ties []*Tie
	var doubtful []*process.Process
	sides := l.Sides()
	for _, p := range s.Processes {
		var best *Tie
		var removes bool
		for _, side := range sides {
			t := s.tie(l, side, p)
			removes = removes || t != nil && t.Inferred && t.Locked() && t.Fit.Agreed
			switch {
			case t == nil:
			case t.odds >= telling && (best == nil || outranks(t, best)):
				best = t
			case t.odds == likely && !t.stranger && !slices.Contains(doubtful, p):
				doubtful = append(doubtful, p)
			}
		}
		if best != nil {
			best.Inferred = best.Inferred || removes
			ties = append(ties, best)
		}
	}
	if len(ties) == 0 {
		l.Rivals = doubtful
		return
	}
	slices.SortStableFunc(ties, func(a, b *Tie) int {
		return cmp.Or(cmp.Compare(b.odds, a.odds), cmp.Compare(b.Process.Cores, a.Process.Cores))
	})
	first := ties[0]
	for _, t := range ties[1:] {
		replica := t.Process.Pod.Workload == first.Process.Pod.Workload
		switch sameSide := t.Side.Writer == first.Side.Writer; {
		case !sameSide && t.Firm(), replica && t.Firm() && t.odds >= first.odds-hint:
			l.Accomplices = append(l.Accomplices, t)
		case sameSide && !replica && t.odds == first.odds:
			l.Rivals = append(l.Rivals, t.Process)
		}
	}
	if len(l.Rivals) > 0 {
		l.Rivals = append(l.Rivals, first.Process)
		return
	}
	l.Writer = first
}

// outranks picks among one process's sides. Of a re-creation, the deletion is the mistake.
func outranks(a, b *Tie) bool {
	deletes := func(t *Tie) bool { return t.Side.Steps[0].GetType() == churnv1.Change_TYPE_DELETED && t.Site != nil }
	if deletes(a) != deletes(b) {
		return deletes(a)
	}
	return cmp.Or(cmp.Compare(a.odds, b.odds), cmp.Compare(a.Fit.Score, b.Fit.Score)) > 0
}
