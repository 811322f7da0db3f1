package graph

import (
	"fmt"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/changes"
	"github.com/churnctl/churnctl/internal/analysis/match"
	"github.com/churnctl/churnctl/internal/analysis/measure"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
)

// classify says what a flow amounts to that repeats with too little news to feed it.
func (g *Graph) classify(n *Node, suspects []*Node) (Class, string) {
	cycle := g.cycleOf(n)
	harmless := Noise
	if n.InContent() && n.Pattern != changes.Clock && n.Pattern != changes.Reorder {
		harmless = News
	}
	mayAnswer := n.Writer != nil && (n.Pattern >= changes.Clock || n.Renamed())
	switch {
	case cycle.closed == no:
		return harmless, ""
	case mayAnswer && g.answersAnother(n, suspects):
		return News, ""
	case !n.Persists(g.endOf(n)) && n.Count >= threshold.LongRun && n.Seconds() >= threshold.Settling:
		return Doubtful, fmt.Sprintf("it looped for %.0f s and then stopped", n.Seconds())
	case !n.Persists(g.endOf(n)):
		return News, ""
	case n.Streams[0].Fed == changes.PartlyFed && cycle.closed == unknown:
		return News, ""
	case n.Streams[0].Fed == changes.PartlyFed:
		return Doubtful, "real changes account for only a part of that"
	case n.Writer != nil && n.BringsContent() && len(n.Writer.Process.Traces) == 0 && g.isOutpaced(n, suspects):
		return Doubtful, "only a trace can tell whether it answers the faster changes of other objects"
	case mayAnswer && g.History.IsPartial && g.mayAnswerUnlisted(n, suspects):
		return Doubtful, "it may answer the changes of other objects, which are too many to be listed"
	case g.mayFollowUnseenOwner(n):
		return Doubtful, "the " + n.Members[0].OwnerKind() + " that may ask for it was not watched"
	case g.mayFollowUnseenChildren(n):
		return Doubtful, "that status may only sum up other objects, which it writes and which were not watched"
	case n.Pattern == changes.Uncompared:
		return Doubtful, "the watch did not compare its versions"
	case cycle.closed == unknown:
		return Doubtful, cycle.why
	}
	return Loop, cycle.why
}

// mayFollowUnseenOwner reports whether edits of an owner, which the watch did not cover, could account for
// a flow. They bring new content and new children, but no new order, time or fight.
func (g *Graph) mayFollowUnseenOwner(n *Node) bool {
	isNew := n.BringsContent() || (n.Pattern == changes.Runaway || n.Renamed()) && g.PodFailure(n) == ""
	return isNew && slices.ContainsFunc(n.Members[0].Lineage()[1:], func(owner *changes.Object) bool {
		return owner.Count == 0 && !g.Coverage.CoversKind(owner.Kind, owner.Namespace)
	})
}

// mayFollowUnseenChildren reports whether a status goes back and forth while its writer writes much else, of unwatched kinds.
func (g *Graph) mayFollowUnseenChildren(n *Node) bool {
	w := n.Writer
	return n.Pattern == changes.Flip && n.InStatus() && !g.Coverage.Everything && w != nil &&
		threshold.Mostly*match.Sent(w.Process, w.Side).Rate() > n.Rate()
}

// endOf returns until when a flow could have gone on. A loop that ends with its operator has not settled.
func (g *Graph) endOf(n *Node) int64 {
	writers := g.Processes
	if n.Writer != nil {
		writers = []*measure.Process{n.Writer.Process}
	}
	var alive int64
	for _, p := range writers {
		if len(p.Metrics) > 0 || p.Interrupted || p.Restarted {
			alive = max(alive, p.Life.End)
		}
	}
	if alive < n.First-1e9 {
		return g.History.Window.End
	}
	return min(g.History.Window.End, max(alive, n.Last))
}

// PodFailure returns why a flow's Pods fail, as their status says, or nothing.
func (g *Graph) PodFailure(n *Node) string {
	for _, m := range n.Members {
		reason, message := g.Inventory.Get(m.Key).PodFailure()
		if phase := m.Fields["status.phase"]; reason == "" && phase != nil && phase.Latest == "Failed" {
			reason, message = m.LatestOf("status.reason", phase.Latest), m.LatestOf("status.message", "")
		}
		if reason != "" && message != "" {
			return reason + ": " + message
		} else if reason != "" {
			return reason
		}
	}
	return ""
}

// Admissions returns the admission requests a second that a process serves, by its own account or else the API server's.
func (g *Graph) Admissions(p *measure.Process) measure.Quantity {
	if own := p.Admissions(); own.Min > 0 || len(g.APIServer) == 0 {
		return own
	}
	var rate float64
	for _, hook := range g.Inventory.Webhooks(p.Pod) {
		rate += g.APIServer.Sum(WebhookCalls, measure.Where("name", hook.Name)).Rate()
	}
	return measure.Exactly(rate, measure.Metrics)
}
