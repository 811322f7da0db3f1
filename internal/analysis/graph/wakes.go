package graph

import (
	"fmt"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/changes"
	"github.com/churnctl/churnctl/internal/analysis/convention"
	"github.com/churnctl/churnctl/internal/analysis/match"
	"github.com/churnctl/churnctl/internal/analysis/measure"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
)

// Link is how well the data links a flow to a controller that it may wake.
type Link int

const (
	// Unlinked flows are no reason for a controller's work.
	Unlinked Link = iota
	// Managed objects are in a family that the process writes to.
	Managed
	// Logged objects, or their owners, are named by the process's log.
	Logged
	// Watched objects, or their owners, are of the kind that the controller reconciles.
	Watched
)

// Wake is the edge from a flow to a controller that it may wake.
type Wake struct {
	*Node
	// Rate is the flow's changes a second, over the process's life.
	Rate float64
	Link Link
	// Own says that the process made the changes itself.
	Own bool
	// ByReplicas says that they are Leases under the process's own name, of which it can hold only some.
	ByReplicas bool
	// Reasons and Witnesses are the evidence that the flow does wake the controller.
	Reasons   []string
	Witnesses measure.Witness
}

// describeFamilies notes on each node what links it to controllers.
func (g *Graph) describeFamilies() {
	writers := map[*changes.Object][]string{}
	note := func(list []string, name string) []string {
		if name == "" || slices.Contains(list, name) {
			return list
		}
		return append(list, name)
	}
	for _, o := range g.History.Objects {
		for _, m := range o.Managers {
			writers[o.Root()] = note(writers[o.Root()], m.GetName())
		}
		if whole := g.Inventory.Get(o.Key); whole != nil {
			for _, m := range whole.Meta.ManagedFields {
				writers[o.Root()] = note(writers[o.Root()], m.Manager)
			}
		}
	}
	for _, n := range g.Nodes {
		for _, m := range n.Members {
			for _, o := range m.Lineage() {
				n.kinds = note(n.kinds, o.Kind)
			}
			for _, name := range writers[m.Root()] {
				n.managers = note(n.managers, name)
			}
		}
	}
}

// Wakes returns an edge from every flow to each of a process's groups of workers, the busiest flow first.
// kinds are those that the groups reconcile, where known.
func (g *Graph) Wakes(p *measure.Process, groups []*measure.Controller, kinds []string) [][]*Wake {
	edges, isOwn := make([][]*Wake, len(groups)), map[string]bool{}
	own := func(manager string) bool {
		if _, known := isOwn[manager]; !known {
			isOwn[manager] = match.IsOwn(manager, p)
		}
		return isOwn[manager]
	}
	for _, n := range g.Nodes {
		rate := g.RateFor(p, n)
		if rate == 0 {
			continue
		}
		writer := n.Root().Writer
		if writer != nil && !n.Root().Writes(p) && match.AreInstalls(p, writer.Process) {
			continue // Each install has objects of its own.
		}
		byAnother := n.Writer != nil || writer != nil && !n.Root().Writes(p) && writer.Process.Component == ""
		// Replicas renew their Leases under one name, and may watch one another's.
		byOwnName := !byAnother && slices.ContainsFunc(n.Managers(), own)
		byReplicas := byOwnName && n.Role == convention.Heartbeat && n.Size() > 1
		edge := Wake{Node: n, Rate: rate, Own: n.Writes(p) || byOwnName && !byReplicas, ByReplicas: byReplicas}
		bookkeeping := n.Members[0].IsBookkeeping()
		if mentions := match.LogNames(p, n.Flow); mentions > 0 && !bookkeeping {
			edge.Link, edge.Witnesses = Logged, measure.Log
			edge.Reasons = []string{fmt.Sprintf("its log names them or their owner %d times", mentions)}
		} else if !bookkeeping && (edge.Own || slices.ContainsFunc(n.managers, own)) {
			edge.Link = Managed
		}
		hasController := slices.ContainsFunc(kinds, func(kind string) bool { return slices.Contains(n.kinds, kind) })
		for i, c := range groups {
			e := edge
			switch {
			case n.isWatchedBy(p, c, kinds[i]):
				e.Link, e.Witnesses = Watched, e.Witnesses|measure.Metrics
				e.Reasons = append([]string{"its controller " + c.Name + " watches them or their owner"}, e.Reasons...)
			case hasController && (n.WriterIn(p) == nil || n.WriterIn(p).Controller != c):
				// The signs that the process deals with them are that other controller's.
				e.Link, e.Reasons, e.Witnesses = Unlinked, nil, 0
			}
			edges[i] = append(edges[i], &e)
		}
	}
	return edges
}

func (n *Node) isWatchedBy(p *measure.Process, c *measure.Controller, kind string) bool {
	byConvention := func(kind string) bool { return convention.SeesEverything(c.Name) || convention.Watches(c.Name, kind) }
	return slices.Contains(n.kinds, kind) || p.Component != "" && slices.ContainsFunc(n.kinds, byConvention)
}

// question is one that takes a search through a trace, so its answer is kept.
type question struct {
	process *measure.Process
	node    *Node
	hears   bool
}

// Correlated reports whether a process's trace shows it waking as a flow's events arrive.
func (g *Graph) Correlated(p *measure.Process, n *Node) bool {
	return g.ask(question{p, n, false}, g.WakesWith)
}

// Hears reports whether a process's trace shows it taking in a flow's events.
func (g *Graph) Hears(p *measure.Process, n *Node) bool {
	return g.ask(question{p, n, true}, match.Hears)
}

func (g *Graph) ask(q question, search func([]int64, *measure.Process) bool) bool {
	if len(q.process.Traces) == 0 || !q.node.Timed() {
		return false
	}
	answer, known := g.answered[q]
	if !known {
		answer = search(q.node.Times(), q.process)
		g.answered[q] = answer
	}
	return answer
}

// Blind reports whether something may have changed during a process's life that the watch could not see.
// An audit log without writes to the unwatched resources rules that out.
func (g *Graph) Blind(p *measure.Process) bool {
	c := p.Coverage
	if !c.Everything || len(c.Namespaces) > 0 {
		return true
	}
	if len(c.Unwatched) == 0 || !g.Audit.Witnesses(p) {
		return len(c.Unwatched) > 0
	}
	return g.UnwatchedWrites(p) > threshold.LoopRate
}

// UnwatchedWrites returns the audit log's writes a second to the resources that were not watched.
func (g *Graph) UnwatchedWrites(p *measure.Process) (rate float64) {
	for _, r := range p.Coverage.Unwatched {
		rate += g.Audit.WriteRate(r.GetResource())
	}
	return rate
}
