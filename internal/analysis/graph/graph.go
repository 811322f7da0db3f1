// Package graph works out what causes what.
//
// Its nodes are flows of changes and the controllers of the captured processes. A controller writes a
// flow (Node.Writer), a flow follows from another (Node.Source), and a flow wakes a controller (Wake).
// A loop is a cycle that nothing outside feeds, and all that lies downstream is folded into it.
package graph

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/analysis/capture"
	"github.com/churnctl/churnctl/internal/analysis/changes"
	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/convention"
	"github.com/churnctl/churnctl/internal/analysis/inventory"
	"github.com/churnctl/churnctl/internal/analysis/match"
	"github.com/churnctl/churnctl/internal/analysis/measure"
	"github.com/churnctl/churnctl/internal/analysis/prose"
	"github.com/churnctl/churnctl/internal/analysis/summary"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
)

// Class is what a flow of changes amounts to.
type Class int

const (
	// News is real change, or the answer to some.
	News Class = iota
	// Noise goes nowhere but does not keep itself going, as a heartbeat does not.
	Noise
	// Loop goes nowhere and keeps itself going.
	Loop
	// Echo only follows from a loop.
	Echo
	// Doubtful may be a loop, and explains nothing.
	Doubtful
)

// Node is a flow of changes, with who writes it.
type Node struct {
	match.Matched
	Class Class
	// Why is the evidence that a Loop keeps itself going, or what leaves a flow Doubtful.
	Why string
	// Unsettled marks the Noise of a writer that was not captured, and that keeps to no timer. It may be that writer's loop.
	Unsettled bool
	// OnTimer marks a Loop whose writes do not wake their writer. They are a fault by what they cost others.
	OnTimer bool
	// Source is the loop that an Echo follows from, or that a twin is a part of.
	Source *Node
	// Twins are the same loop on other kinds, and Echoes all that follows from it.
	Twins, Echoes []*Node

	// kinds are those of its objects and their owners, and managers those who write in their families.
	kinds, managers []string
}

// Graph holds every change of a capture in one node each.
type Graph struct {
	*match.Matcher
	Inventory *inventory.Inventory
	History   *changes.History
	// Coverage is that of the whole capture.
	Coverage measure.Coverage
	// Narrowed says that the user asked about these processes only.
	Narrowed bool
	// Namespace is the one that the user asked about as a whole, or "".
	Namespace string
	// Subjects are the objects that the user asked about.
	Subjects []inventory.Key
	// Nodes come busiest first.
	Nodes []*Node
	// APIServer holds its metrics, if they were captured. Without a profile it is no process of the report.
	APIServer measure.Meter

	answered map[question]bool
}

// WebhookCalls is the API server's count of the calls to each admission webhook.
const WebhookCalls = "apiserver_admission_webhook_admission_duration_seconds_count"

// New builds a capture's graph from the summary of its changes.
func New(c *capture.Capture, s summary.Summary, x *code.Index, inv *inventory.Inventory) *Graph {
	g := &Graph{
		Matcher: &match.Matcher{Code: x, Audit: measure.NewAudit(c.Audit)}, Inventory: inv, Narrowed: c.Narrowed || len(c.Subjects) > 0,
		History: changes.New(s, inv, measure.WatchSpan(c)), Coverage: measure.CoverageOf(c, capture.Span{}),
		answered: map[question]bool{}, Namespace: c.Namespace, Subjects: c.Subjects,
	}
	for _, p := range c.Processes {
		m := measure.Meter(p.Metrics)
		isAPIServer := m.IsAPIServer() || len(m.Sum(WebhookCalls, nil)) > 0
		if isAPIServer {
			g.APIServer = m
		}
		if !isAPIServer || len(p.CPU) > 0 {
			g.Processes = append(g.Processes, measure.NewProcess(x, inv, c, p))
		}
	}
	g.Kinds = g.knownKinds()

	suspects := g.suspects()
	for _, n := range suspects {
		n.Class, n.Why = g.classify(n, suspects)
	}
	fold(suspects)
	g.Nodes = append(suspects, g.rest(suspects)...)
	slices.SortStableFunc(g.Nodes, func(a, b *Node) int { return cmp.Compare(b.Count, a.Count) })
	g.describeFamilies()
	return g
}

func (g *Graph) knownKinds() []string {
	kinds := slices.Concat(slices.Collect(maps.Keys(g.Inventory.Kinds())), g.Coverage.Kinds)
	for _, r := range g.Coverage.Unwatched {
		kinds = append(kinds, r.GetKind())
	}
	for i, o := range g.History.Objects {
		if i == 0 || g.History.Objects[i-1].Kind != o.Kind {
			kinds = append(kinds, o.Kind)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(kinds)))
}

// suspects returns the flows that repeat with too little news to feed them.
func (g *Graph) suspects() (nodes []*Node) {
	unfed := slices.DeleteFunc(slices.Clone(g.History.Streams), func(s *changes.Stream) bool {
		return !s.Repeats() || s.Fed == changes.FullyFed
	})
	for _, f := range changes.Group(g.History, unfed, func(s *changes.Stream) changes.Fed { return s.Fed }) {
		tooFew := f.Count < threshold.Repeats && !isSpecFight(f) && !restartsPods(f)
		// New content and new objects are somebody's work, unless an operator at hand makes them.
		isWork := (f.BringsContent() || f.Pattern == changes.Runaway && f.Members[0].Owner == nil) && !g.mayBeCaptured(f)
		if tooFew || isWork || len(f.Steps()) == 0 {
			continue
		}
		for _, found := range g.Find(g.History, f) {
			nodes = append(nodes, &Node{Matched: found})
		}
	}
	return nodes
}

func isSpecFight(f *changes.Flow) bool {
	return f.Pattern == changes.Fight && f.InContent() && len(f.Managers()) > 1
}

func (g *Graph) mayBeCaptured(f *changes.Flow) bool {
	return slices.ContainsFunc(g.Processes, func(p *measure.Process) bool {
		return slices.ContainsFunc(f.Streams[0].Writers, func(w string) bool { return match.MayBeOwn(w, p) })
	})
}

// rest returns the nodes of the streams that are no suspect's: echoes, heartbeats and news.
func (g *Graph) rest(suspects []*Node) (nodes []*Node) {
	sources := newSources(suspects)
	others := slices.DeleteFunc(slices.Clone(g.History.Streams), func(s *changes.Stream) bool { return sources.nodes[s] != nil })
	type place struct {
		source    *Node
		namespace string
	}
	placeOf := func(s *changes.Stream) place {
		// A heartbeat is the same wherever it is, and costs an operator by its sum.
		if s.Role == convention.Heartbeat {
			return place{}
		}
		return place{sources.of(s), s.Object.Namespace}
	}
	for _, f := range changes.Group(g.History, others, placeOf) {
		n := &Node{Matched: match.Matched{Flow: f}}
		switch source := placeOf(f.Streams[0]).source; {
		case source != nil:
			source.absorb(n)
		case f.Role == convention.Heartbeat, f.Role == convention.Derived && f.Pattern == changes.Clock:
			n.Class = Noise
		}
		nodes = append(nodes, n)
	}
	return nodes
}

// Loops returns the loops that are no part of another.
func (g *Graph) Loops() []*Node {
	return slices.DeleteFunc(slices.Clone(g.Nodes), func(n *Node) bool { return n.Class != Loop || n.Source != nil })
}

// Root returns the loop that a node belongs to, or else the node.
func (n *Node) Root() *Node { return cmp.Or(n.Source, n) }

// WithTwins returns the node and its twins.
func (n *Node) WithTwins() []*Node { return append([]*Node{n}, n.Twins...) }

// TotalRate returns the changes a second of the node and its twins.
func (n *Node) TotalRate() (rate float64) {
	for _, twin := range n.WithTwins() {
		rate += twin.Rate()
	}
	return rate
}

// RateFor returns a node's changes a second over a process's life.
func (g *Graph) RateFor(p *measure.Process, n *Node) float64 {
	window, lasted := g.History.Window, capture.Span{Start: n.First, End: n.Last}
	if !n.Timed() || window.Seconds() == 0 {
		return float64(n.Count) / max(1, cmp.Or(window.Seconds(), p.Life.Seconds(), lasted.Seconds()))
	}
	cameOrWent := p.Life.Seconds() >= 1 && p.Life.Seconds() < threshold.Mostly*window.Seconds()
	if !cameOrWent || lasted.Seconds() == 0 {
		return float64(n.Count) / max(1, window.Seconds())
	}
	return float64(n.Count) * p.Life.Overlap(lasted) / lasted.Seconds() / p.Life.Seconds()
}

// Describe says in a few words what keeps changing.
func (n *Node) Describe() string {
	what := n.Members[0].String()
	if n.Size() > 1 {
		what = fmt.Sprintf("%d %s objects", n.Size(), n.Kind())
	}
	details := n.Fields[:min(2, len(n.Fields))]
	if managers := n.Managers(); len(managers) > 0 {
		details = slices.Concat(details, []string{"written by " + prose.List(managers)})
	}
	return fmt.Sprintf("%s changed %s (%s)", what, prose.Count(n.Count, "time"), strings.Join(details, ", "))
}
