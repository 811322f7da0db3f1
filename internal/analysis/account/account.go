// Package account keeps the books on each process's work, and finds the symptoms in them.
//
// The parts of each ledger add up, with a remainder that is called unexplained. Symptoms decide the
// verdict. A process without any is healthy only if that remainder is small.
package account

import (
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/changes"
	"github.com/churnctl/churnctl/internal/analysis/graph"
	"github.com/churnctl/churnctl/internal/analysis/match"
	"github.com/churnctl/churnctl/internal/analysis/measure"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// Account is the books on one process. Rates are a second.
type Account struct {
	*measure.Process
	Traffic measure.Traffic
	// Ledgers hold one for each of its groups of workers, in their order.
	Ledgers []*Ledger
	// OwnChanges is the rate of the changes that it makes.
	OwnChanges measure.Quantity
	// CPU divides its cores among the uses.
	CPU CPU
	// Doubts say why it cannot be called healthy, the gravest first. Each continues a sentence that begins with its name.
	Doubts []string

	// Uncounted is the ledger, if any, that leaves a doubt because nothing counts its objects.
	Uncounted *Ledger

	graph *graph.Graph
	// spent holds how many reconciles each flow has explained for controllers that do not watch it by name.
	spent map[*graph.Node]float64
	// watched is the rate of the changes that are linked to any of its controllers.
	watched float64
}

// Ledger is the books on one group of workers.
type Ledger struct {
	*measure.Controller
	// Kind is what it reconciles, if its name or its log tells.
	Kind string
	// Rate is that of its reconciles. Where nothing counts them, one is assumed for each change that wakes it.
	Rate float64
	// Triggers divides Rate by what asked for the reconciles.
	Triggers [Unexplained + 1]float64
	// Wakers are the flows behind those, the largest first.
	Wakers []Waker
	// Period is the seconds between two reconciles of one key.
	Period measure.Quantity
	// Failures and Conflicts are reconciles that ended so.
	Failures  Failures
	Conflicts float64
	// Cores is its CPU with the collection of its garbage, and Overhead its part of the informers, the client and the runtime.
	Cores, Overhead float64

	wakes []*graph.Wake
	// logged holds one line of the log for each reconcile.
	logged []measure.Tally
}

// Waker is a flow and the reconciles a second that it brings.
type Waker struct {
	*graph.Wake
	Trigger    Trigger
	Reconciles float64
}

func newAccount(g *graph.Graph, p *measure.Process) *Account {
	a := &Account{Process: p, Traffic: p.Traffic(g.Audit), graph: g, spent: map[*graph.Node]float64{}}
	var groups []*measure.Controller
	var kinds []string
	for _, c := range p.Groups() {
		// A process without queues may work in ways that no signal shows.
		if c.Active() || c == p.Unqueued && len(groups) == 0 || a.writesIn(c) {
			l := a.newLedger(c)
			a.Ledgers, groups, kinds = append(a.Ledgers, l), append(groups, c), append(kinds, l.Kind)
		}
	}
	for i, wakes := range g.Wakes(p, groups, kinds) {
		a.Ledgers[i].wakes = wakes
	}
	a.countChanges()
	a.findFailures()
	a.findTriggers()
	a.divideCPU()
	return a
}

func (a *Account) writesIn(c *measure.Controller) bool {
	return slices.ContainsFunc(a.graph.Nodes, func(n *graph.Node) bool {
		w := n.WriterIn(a.Process)
		return w != nil && w.Controller == c
	})
}

func (a *Account) newLedger(c *measure.Controller) *Ledger {
	l := &Ledger{Controller: c, Kind: a.graph.KindOf(c), Rate: c.Rate(), logged: a.LinesOf(c, a.Reconciled())}
	if l.Kind == "" {
		lines := slices.Concat(l.logged, a.LinesOf(c, a.Tallies(churnv1.LogLine_KIND_ERROR)))
		l.Kind = measure.Commonest(lines, func(t measure.Tally) string {
			if !c.Wrote(t) {
				return ""
			}
			return t.Key.Kind
		})
	}
	l.Period = a.periodOf(l)
	return l
}

// countChanges adds up the changes that the process makes: at least those under its name, and at
// most those too that an unknown name makes on objects that concern it.
func (a *Account) countChanges() {
	var own, possible float64
	for i, e := range a.Ledgers[0].wakes {
		linked := slices.ContainsFunc(a.Ledgers, func(l *Ledger) bool { return l.wakes[i].Link != graph.Unlinked })
		if linked {
			a.watched += e.Rate
		}
		mayBeOwn := func(manager string) bool {
			return match.MayBeOwn(manager, a.Process) && (linked || manager == "" || !match.IsUnlike(manager, a.Process))
		}
		isAudited := func() bool {
			return slices.ContainsFunc(a.graph.Audit.WritesTo(e.Members[0].Key), func(r *measure.Requests) bool { return r.IsBy(a.Process) })
		}
		switch {
		case e.Own:
			own += e.Rate * ownShare(e, a.Process)
			possible += e.Rate * (1 - ownShare(e, a.Process))
		case e.Writer != nil:
		case len(e.Streams[0].Writers) == 0 || slices.ContainsFunc(e.Streams[0].Writers, mayBeOwn) || isAudited():
			possible += e.Rate
		}
	}
	if a.Coverage.Counts() {
		a.OwnChanges = measure.Between(own, own+possible, measure.Watch)
	}
}

// ownShare returns a process's share of a flow that it writes in, which is half of a fight.
func ownShare(e *graph.Wake, p *measure.Process) float64 {
	if w := e.WriterIn(p); w != nil && len(e.Sides()) > 1 {
		return w.Side.Share
	}
	return 1
}

// LedgerOf returns the ledger of one of the process's groups of workers, or nil if that did nothing.
func (a *Account) LedgerOf(c *measure.Controller) *Ledger {
	if i := slices.IndexFunc(a.Ledgers, func(l *Ledger) bool { return l.Controller == c }); i >= 0 {
		return a.Ledgers[i]
	}
	return nil
}

// Busiest returns the ledger of the workers that work most.
func (a *Account) Busiest() *Ledger { return a.Ledgers[0] }

// Rate returns the reconciles a second of all its workers.
func (a *Account) Rate() (rate float64) {
	for _, l := range a.Ledgers {
		if !a.Observes(l) {
			rate += l.Rate
		}
	}
	return rate
}

// Unseen reports whether changes that the watch could not see may be what brings so many reconciles a
// second. A trace rules that out if the process hears few events beyond those that were seen.
func (a *Account) Unseen(reconciles float64) bool {
	return a.graph.Blind(a.Process) && a.Heard().Max() > threshold.Few*reconciles+(1+threshold.InStep)*a.watched
}

// Share returns the share of the reconciles that had a trigger.
func (l *Ledger) Share(t Trigger) float64 {
	if l.Rate == 0 {
		return 0
	}
	return l.Triggers[t] / l.Rate
}

// WokenBy returns the kind that brings most reconciles of the commonest sort of change, or nothing if no one kind does.
func (l *Ledger) WokenBy() string {
	byChanges, byKind := l.Triggers[:Timer], map[string]float64{}
	commonest := Trigger(slices.Index(byChanges, slices.Max(byChanges)))
	for _, w := range l.Wakers {
		// An echo is told by the loop that it follows from.
		if kind := w.Root().Kind(); w.Trigger == commonest && (kind == l.Kind || w.Root().Class != graph.News || len(l.Wakers) == 1) {
			if byKind[kind] += w.Reconciles; byKind[kind] > threshold.Most*l.Triggers[commonest] {
				return kind
			}
		}
	}
	return ""
}

// Keys returns how many keys are known to take up its reconciles.
func (l *Ledger) Keys() int { return max(1, int(l.Period.Min*l.Rate+0.5)) }

// Saturation returns the share of time in reconciles of the workers that its keys can occupy.
func (l *Ledger) Saturation() float64 {
	if !l.Period.Known() {
		return l.Busy
	}
	return min(1, l.BusyWith(l.Keys()))
}

// OutsideChanges returns the rate of other writers' real changes that concern the workers.
func (l *Ledger) OutsideChanges() (rate float64) {
	for _, e := range l.wakes {
		if !e.Own && e.Class == graph.News && e.Link != graph.Unlinked {
			rate += e.Rate
		}
	}
	return rate
}

// Changes returns the rate of the changes that the workers make, news or not.
func (l *Ledger) Changes() (rate float64) {
	for _, e := range l.wakes {
		if w := e.Writer; e.Own && e.Link != graph.Unlinked && (w == nil || w.Controller == l.Controller) {
			rate += e.Rate
		}
	}
	return rate
}

// ChangedByOthers counts, for each object that concerns the workers, the changes that other writers made.
func (l *Ledger) ChangedByOthers() map[*changes.Object]int {
	counts := map[*changes.Object]int{}
	for _, e := range l.wakes {
		for _, m := range e.Members {
			if !e.Own && e.Link != graph.Unlinked {
				counts[m.Object] += m.Changes
			}
		}
	}
	return counts
}

// Logged returns one line of the log for each of its reconciles, by key.
func (l *Ledger) Logged() []measure.Tally { return l.logged }
