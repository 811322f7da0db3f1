package graph

import (
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/changes"
	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/convention"
	"github.com/churnctl/churnctl/internal/analysis/match"
	"github.com/churnctl/churnctl/internal/analysis/measure"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
)

type answer int

const (
	unknown answer = iota
	yes
	no
)

// cycle says whether each change of a flow brings on the next, and on what evidence.
type cycle struct {
	closed answer
	why    string
}

var open = cycle{closed: no}

func closedIf(closed bool, why string) cycle {
	if closed {
		return cycle{yes, why}
	}
	return open
}

// cycleOf says whether a flow keeps itself going. Where no timer is seen, a transition time that moves alone and often
// is wrong whatever brings it on.
func (g *Graph) cycleOf(n *Node) cycle {
	c := g.cycleByPattern(n)
	isRestamped := n.Pattern == changes.Clock && convention.IsTransitionTime(n.Fields[0]) && n.Rate() >= threshold.QuickLoopRate && !n.Ticks()
	if isRestamped && (c.closed == unknown || n.Unsettled) {
		n.Unsettled = false
		return cycle{closed: yes}
	}
	if n.OnTimer = c.closed == no && churnsChildren(n); n.OnTimer {
		return cycle{closed: yes}
	}
	return c
}

// churnsChildren reports whether an operator changes what it owns in every reconcile, to no end and at a cost. An object's
// own status may be a heartbeat, and so may one child's stamp. Its children are otherwise meant to rest.
func churnsChildren(n *Node) bool {
	isPointless := n.Pattern == changes.Reorder || n.Pattern == changes.Clock || n.Pattern == changes.Drift && !n.InContent()
	if n.Writer == nil || n.Members[0].Owner == nil || n.InStatus() || !isPointless {
		return false
	}
	isHeartbeat := n.Pattern == changes.Clock && n.Size() == 1
	return restartsPods(n.Flow) || !isHeartbeat && n.Rate() >= threshold.ChildRate
}

// restartsPods reports whether each change of a flow makes Kubernetes replace a workload's Pods, though it brings no content.
func restartsPods(f *changes.Flow) bool {
	return convention.IsPodTemplate(f.Kind(), f.Streams[0].Path) && !f.BringsContent() && f.Count >= threshold.Restarts
}

// isBetweenControllers reports whether one side of a fight is Kubernetes itself, and the other a captured operator.
// Any other name may be a tool with which someone tries a second time.
func isBetweenControllers(n *Node) bool {
	return slices.ContainsFunc(n.Managers(), convention.IsComponent) && n.Writer != nil && n.Writer.Process.Component == ""
}

// cycleByPattern goes by the pattern where that is enough: each side of a fight undoes the other.
func (g *Graph) cycleByPattern(n *Node) cycle {
	switch {
	case isSpecFight(n.Flow) && n.Count-n.NotCompared() < threshold.Turns && !isBetweenControllers(n):
		return cycle{unknown, "the capture is too short to tell a fight from a repair"}
	case isSpecFight(n.Flow):
		return cycle{closed: yes}
	case n.Pattern == changes.Runaway || n.Renamed():
		return g.cycleOfChildren(n)
	case n.Timed() && n.Rate() < threshold.LoopRate, n.TakesTurnsWithItself() && n.IsPolled():
		return open
	case n.Pattern == changes.Reorder && len(n.Fields) > 1 && n.Rate() > 0 && n.Rate() < threshold.LoopRate:
		// A reordering moves no time in managedFields, but the field that comes with it does.
		return open
	case n.Pattern <= changes.Fight:
		return cycle{closed: yes}
	case n.Pattern == changes.Reorder && (n.Rate() >= threshold.QuickLoopRate || !n.Timed() || n.Writer != nil && n.InContent()):
		// No reordering is of use, so it matters little what brings the next.
		return cycle{closed: yes}
	case n.Writer == nil:
		return g.cycleOfStranger(n)
	case n.Pattern == changes.Flip && (n.InContent() || hasSecondWriter(n)):
		return cycleOfFlip(n)
	}
	return wakesWriter(n)
}

// cycleOfChildren tells children that are made without end from a batch, and from one child for each request.
func (g *Graph) cycleOfChildren(n *Node) cycle {
	owner, w := n.Members[0].Owner, n.Writer
	if convention.KeepsPodsRunning(n.Members[0].OwnerKind()) && (n.Renamed() || g.PodFailure(n) != "") {
		return cycle{closed: yes}
	}
	if w == nil {
		if len(n.Candidates) > 0 {
			return cycle{unknown, "the data does not settle who makes them"}
		}
		// Only its owner's spec shows that another controller's children have no end.
		hasOwnersSpec := owner != nil && g.Inventory.Get(owner.Key) != nil
		return closedIf(n.Pattern == changes.Runaway && hasOwnersSpec && n.Seconds() >= threshold.Glimpse, "")
	}
	inReconcile := w.Site != nil && w.Site.Part.Kind == code.Reconcile
	forAdmissions := w.Site != nil && w.Site.Part.Kind == code.Serving ||
		!inReconcile && g.Admissions(w.Process).Min >= threshold.Most*n.Rate()
	inOneReconcile := w.Controller.Counted() && w.Controller.Rate() < n.Rate()/threshold.Children
	if forAdmissions || n.Pattern == changes.Runaway && inOneReconcile {
		return open
	}
	servesAdmissions := len(g.Inventory.Webhooks(w.Process.Pod)) > 0 || len(w.Process.Split.Parts(code.Serving)) > 0
	if owner == nil && !inReconcile && servesAdmissions && len(w.Process.Metrics) == 0 {
		return cycle{unknown, "it may make one for each admission request, and nothing counts those"}
	}
	return closedIf(owner != nil || g.unownedNews(n) < threshold.Most*float64(n.Count), "")
}

// unownedNews counts the other writers' changes that could each be the reason for an object with no owner.
func (g *Graph) unownedNews(n *Node) (count float64) {
	p := n.Writer.Process
	kind := g.KindOf(n.Writer.Controller)
	for _, s := range g.History.Streams {
		concerns := kind == "" || s.Object.Kind == kind || p.Mentions(s.Object.Key) > 0
		if concerns && isNewsFor(p, s) && s.Object.Kind != n.Kind() {
			count += float64(s.Weighted())
		}
	}
	return count
}

// isNewsFor reports whether a stream is somebody else's real change.
func isNewsFor(p *measure.Process, s *changes.Stream) bool {
	own := slices.ContainsFunc(s.Writers, func(w string) bool { return w != "" && match.IsOwn(w, p) })
	return !own && s.Role == convention.Ordinary && s.Pattern >= changes.Drift && !s.InStatus()
}

// cycleOfStranger has only the rhythm to go by.
func (g *Graph) cycleOfStranger(n *Node) cycle {
	isTimer := n.Ticks() && n.Period() > threshold.BackToBack
	if isTimer || n.BringsContent() && len(n.Candidates) == 0 {
		return open
	}
	if hidden := g.hiddenWriters(n); len(n.Candidates) == 0 && len(hidden) > 0 {
		n.Candidates = hidden
		return cycle{unknown, "it may be the operator's own write, under a field owner of its choosing"}
	}
	restless := func(p *measure.Process) bool {
		return slices.ContainsFunc(p.Controllers, (*measure.Controller).Occupied)
	}
	hasPace := n.Last != 0
	switch {
	case !hasPace && (n.Pattern == changes.Clock || n.Pattern == changes.Flip && n.InStatus()):
		return cycle{unknown, "the input has no times, and a timer does the same"}
	case !hasPace && n.Pattern < changes.Drift:
		return cycle{closed: yes}
	case n.Pattern < changes.Drift && (n.IsQuick() || n.RateLimit() > 0):
		return cycle{yes, "the writes follow one another without a pause"}
	case n.Pattern < changes.Drift && n.Rate() >= threshold.QuickLoopRate && slices.ContainsFunc(n.Candidates, restless):
		return cycle{yes, "the pod that may write them never rests"}
	case n.TakesTurnsWithItself() && len(n.Candidates) > 1 && match.AreInstalls(n.Candidates[0], n.Candidates[1]):
		return cycle{yes, "several installs of one program share the manager's name"}
	case len(n.Candidates) > 0 || n.Pattern == changes.Uncompared:
		return cycle{unknown, "the data does not settle who writes it"}
	}
	n.Unsettled = n.Pattern < changes.Drift && n.Rate() >= threshold.QuickLoopRate && !n.Ticks() && n.Persists(g.endOf(n))
	return open
}

// hiddenWriters returns the processes that send one write and make one reconcile for each of a
// stranger's changes, if no trace or audit log can say whether they are that stranger.
func (g *Graph) hiddenWriters(n *Node) []*measure.Process {
	side := n.Sides()[0]
	return slices.DeleteFunc(slices.Clone(g.Processes), func(p *measure.Process) bool {
		witnessed := len(p.Traces) > 0 || g.Audit.Witnesses(p)
		inStep := match.InStep(match.Sent(p, side).Rate(), n.Rate()) && match.InStep(p.ReconcileRate(), n.Rate())
		underOwnName := slices.ContainsFunc(n.OtherManagers(), func(m string) bool { return match.IsOwn(m, p) })
		return witnessed || !inStep || underOwnName || !match.MayBeOwn(side.Writer, p)
	})
}

// cycleOfFlip judges a field that goes back and forth under one manager's name. One writer that
// follows something outside the cluster does that too.
func cycleOfFlip(n *Node) cycle {
	if hasSecondWriter(n) || n.IsUndone(roundOf(n)) {
		return cycle{closed: yes}
	}
	wakes := wakesWriter(n)
	if w := n.Writer; wakes.closed == no && !w.Controller.Counted() && n.Ticks() {
		return cycle{unknown, "nothing shows whether that is one writer's poll or two writers' timers"}
	}
	return wakes
}

// hasSecondWriter reports whether the flips under one manager's name are more than one writer's.
func hasSecondWriter(n *Node) bool {
	w := n.Writer
	// Two lines of one reconciler may be the two arms of one decision.
	elsewhere := func(s *measure.Site) bool { return s.Part != w.Site.Part }
	if len(n.CoWriters) > 0 || slices.ContainsFunc(w.Partners, elsewhere) {
		return true
	}
	// Counts, since the changes may have come in a part of the window only. Each end may cut one off.
	sent := match.Sent(w.Process, w.Side)
	if sent.Seconds() >= n.Seconds()/2 && sent.Increase()+2 < threshold.Mostly*n.Rate()*min(sent.Seconds(), n.Seconds()) {
		return sent.Known()
	}
	return w.ExplainsHalf()
}

// roundOf returns the least seconds in which the writer's controller comes back to an object, or zero if that is unknown.
func roundOf(n *Node) float64 {
	w, c := n.Writer, n.Writer.Controller
	if !c.Counted() || c.Rate() < threshold.Few*n.Rate() || w.Site == nil && !c.OnTimer() {
		return 0
	}
	keys := map[*changes.Object]bool{}
	for _, m := range n.Members {
		if c.Serves(m.Kind) {
			keys[m.Object] = true
		} else {
			keys[m.Owner] = true
		}
	}
	return float64(len(keys)) / c.Rate()
}
