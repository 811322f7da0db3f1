// Package match finds the process behind a flow of changes, and the line of its code.
package match

import (
	"cmp"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/changes"
	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/measure"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// Evidence that a process is a writer is weighed in points. Each sort misleads alone, so a pod is
// named on one telling piece or several lesser ones, and firmly only on more than that.
const (
	hint       = 1
	likely     = 2
	telling    = 3
	conclusive = 5
)

// Matcher matches flows to a capture's processes.
type Matcher struct {
	Code      *code.Index
	Audit     *measure.Audit
	Processes []*measure.Process
	// Kinds are all that the capture knows of.
	Kinds []string

	kindOf map[string]string
}

// Result says who writes a flow.
type Result struct {
	// Writer is the captured process that writes it, or nil.
	Writer *Writer
	// CoWriters are other captured processes that write in it.
	CoWriters []*Writer
	// Candidates are the processes that may be the writer, if the data does not settle it.
	Candidates []*measure.Process
}

// Writer links one side of a flow to a process.
type Writer struct {
	Process *measure.Process
	Side    changes.Side
	// Manager is the side's field manager. Inferred says that it is taken for the side that leaves no mark.
	Manager  string
	Inferred bool
	// Controller is the group of workers that the writes come from.
	Controller *measure.Controller
	Line
	// Witnesses are the signals that speak for the match.
	Witnesses measure.Witness

	// stranger says that the manager has a name that is nothing like the process's.
	stranger bool
	points   int
	reasons  []reason
}

type reason struct {
	points int
	text   string
}

// Reasons returns the two best reasons to take the process for the writer.
func (w *Writer) Reasons() []string {
	slices.SortStableFunc(w.reasons, func(a, b reason) int { return cmp.Compare(b.points, a.points) })
	var texts []string
	for _, r := range w.reasons[:min(2, len(w.reasons))] {
		texts = append(texts, r.text)
	}
	return texts
}

// Named reports whether the data tells which of the flow's managers the process is.
func (w *Writer) Named() bool { return !w.stranger || w.Correlated() }

// Firm reports whether more than one sort of evidence holds the match.
func (w *Writer) Firm() bool { return w.points >= conclusive }

// TracedEvents counts those of the side's events that fall in the process's traces if the clocks agree.
func (w *Writer) TracedEvents() (n int) {
	for _, t := range w.Process.Traces {
		n += w.Side.CountBetween(t.At, t.At+t.V.GetDurationNano())
	}
	return n
}

func (w *Writer) add(points int, by measure.Witness, why string) {
	w.points += points
	if points > 0 {
		w.Witnesses |= by
	}
	if points > 0 && why != "" {
		w.reasons = append(w.reasons, reason{points, why})
	}
}

// Writes reports whether a process is one of the writers.
func (r Result) Writes(p *measure.Process) bool { return r.WriterIn(p) != nil }

// WriterIn returns a process's part in the flow, or nil.
func (r Result) WriterIn(p *measure.Process) *Writer {
	for _, w := range append([]*Writer{r.Writer}, r.CoWriters...) {
		if w != nil && w.Process == p {
			return w
		}
	}
	return nil
}

// among finds a flow's writer among some processes.
func (m *Matcher) among(f *changes.Flow, processes []*measure.Process) Result {
	var r Result
	var matches []*Writer
	for _, p := range processes {
		if best, possible := m.bestSide(f, p); best != nil {
			matches = append(matches, best)
		} else if possible {
			r.Candidates = append(r.Candidates, p)
		}
	}
	if len(matches) == 0 {
		return r
	}
	slices.SortStableFunc(matches, func(a, b *Writer) int {
		return cmp.Or(cmp.Compare(b.points, a.points), cmp.Compare(b.Process.Cores.Min, a.Process.Cores.Min))
	})
	first := matches[0]
	r = Result{Writer: first}
	for _, w := range matches[1:] {
		replica, sameSide := w.Process.Pod.Workload == first.Process.Pod.Workload, w.Side.Writer == first.Side.Writer
		switch {
		case w.Firm() && (!sameSide || replica && w.points >= first.points-hint):
			r.CoWriters = append(r.CoWriters, w)
		case sameSide && !replica && w.points == first.points:
			r.Candidates = append(r.Candidates, w.Process)
		}
	}
	if len(r.Candidates) > 0 {
		return Result{Candidates: append(r.Candidates, first.Process)}
	}
	return r
}

// bestSide returns the side that a process is, if the evidence is enough, and whether it may be one at all.
func (m *Matcher) bestSide(f *changes.Flow, p *measure.Process) (best *Writer, possible bool) {
	var removes bool
	for _, side := range f.Sides() {
		w := m.weigh(f, side, p)
		if w == nil {
			continue
		}
		removes = removes || w.Inferred && w.Correlated() && w.Fit.Agreed
		possible = possible || w.points == likely && w.Named()
		if w.points >= telling && (best == nil || outranks(w, best)) {
			best = w
		}
	}
	if best != nil {
		best.Inferred = best.Inferred || removes
	}
	return best, possible
}

// outranks picks among one process's sides. Of a re-creation, the deletion is the mistake.
func outranks(a, b *Writer) bool {
	deletes := func(w *Writer) bool { return w.Side.Type() == churnv1.Change_TYPE_DELETED && w.Site != nil }
	if deletes(a) != deletes(b) {
		return deletes(a)
	}
	return cmp.Or(cmp.Compare(a.points, b.points), cmp.Compare(a.Fit.Score, b.Fit.Score)) > 0
}
