package account

import (
	"cmp"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/changes"
	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/graph"
	"github.com/churnctl/churnctl/internal/analysis/inventory"
	"github.com/churnctl/churnctl/internal/analysis/measure"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
)

// Kind is a sort of symptom. Where one group of workers has several, the first is the reason for the others.
type Kind int

const (
	// Looping is a cycle of changes that nothing outside feeds.
	Looping Kind = iota
	// FailingInformer is a process that cannot list what it watches.
	FailingInformer
	// Failing is workers whose reconciles mostly fail.
	Failing
	// Woken is reconciles that another's noise brings, and that achieve nothing.
	Woken
	// Conflicting is updates that keep losing the race.
	Conflicting
	// Polling is reconciles that a timer brings too often.
	Polling
	// Rewriting is updates that change nothing.
	Rewriting
	// Admitting is admission requests for writes that lead nowhere.
	Admitting
	// Leaking is watches or event handlers that pile up.
	Leaking
	// Listing is a client that reads the same objects far more often than they change.
	Listing
	// Spinning is a goroutine that never blocks.
	Spinning
	// Expensive is work that takes far more than it should.
	Expensive
	// Collecting is a garbage collector that takes much of the CPU.
	Collecting
	// MisplacedLimit is a limit that reached a workload which it was not meant for.
	MisplacedLimit
	// Throttled is a process that stays at its CPU limit.
	Throttled
	// Backlog is a queue that does not keep up.
	Backlog
)

// Symptom is something wrong that the books show, whatever its cause is called.
type Symptom struct {
	Kind Kind
	// Account is nil for a loop or a limit with no captured process, and Ledger if no one group of workers has it.
	Account *Account
	Ledger  *Ledger
	// Node is the loop, or the noise. Wake is the edge by which the noise arrives.
	Node *graph.Node
	Wake *graph.Wake
	// Parts are the uses of CPU that would go away with it, and Cores their sum with what follows from them.
	Parts []code.Part
	Cores float64
	// Rate and Share measure it: conflicts a second among the updates, needless updates or admissions
	// a second and how many are real, or the collector's share of the CPU.
	Rate, Share float64
	Witnesses   measure.Witness
	// Error is that of a FailingInformer, Work that of an Expensive step, Limit a MisplacedLimit, and Leak what is Leaking.
	Error string
	Work  Work
	Limit inventory.Misapplied
	Leak  Leak
	// Habit is set if only the audit log shows the symptom, and Served if the API server's metrics count its requests.
	Habit  *measure.Habit
	Served measure.Served

	// Effects are the symptoms that only follow from this one. Victims are the other processes that it keeps busy.
	Effects []*Symptom
	Victims []*Account
}

// Failure returns the symptom of the failing reconciles that make a loop's writes, or nil.
func (s *Symptom) Failure() *Symptom {
	i := slices.IndexFunc(s.Effects, func(e *Symptom) bool { return e.Kind == Failing && e.Ledger == s.Ledger })
	if s.Kind != Looping || i < 0 {
		return nil
	}
	return s.Effects[i]
}

// IsSeenFromOutside reports whether only the API server tells of the symptom, and no signal of a process.
func (s *Symptom) IsSeenFromOutside() bool { return s.Habit != nil || s.Served.Verb != "" }

// Books are the accounts of a capture's processes, and one symptom for each fault.
type Books struct {
	*graph.Graph
	Accounts []*Account
	// Symptoms come in the order of their kinds, and then those of other clients.
	Symptoms []*Symptom
	// Bystanders are the loops that are no symptom, because they concern nothing that was asked about.
	Bystanders []*graph.Node
	// Habits sum up the audit log, the most frequent first.
	Habits []*measure.Habit
	// Unclaimed says which needless requests the API server counts, and nothing ties to a client.
	Unclaimed []string

	served []measure.Served
}

// New keeps the books on every process of a graph.
func New(g *graph.Graph) *Books {
	b := &Books{Graph: g, Habits: g.Audit.Habits(), served: g.APIServer.Served()}
	var own []*Symptom
	for _, p := range g.Processes {
		a := newAccount(g, p)
		b.Accounts, own = append(b.Accounts, a), append(own, a.symptoms()...)
		a.findDoubts()
	}
	for _, n := range g.Loops() {
		if s := b.looping(n, own); s != nil {
			b.Symptoms = append(b.Symptoms, s)
		}
	}
	all := slices.Concat(own, b.misplacedLimits())
	slices.SortStableFunc(all, func(x, y *Symptom) int { return cmp.Compare(x.Kind, y.Kind) })
	for _, s := range all {
		if source := b.sourceOf(s); source != nil {
			source.Effects = append(source.Effects, s)
		} else {
			b.Symptoms = append(b.Symptoms, s)
		}
	}
	b.Symptoms = append(b.Symptoms, b.clientSymptoms()...)
	return b
}

// AccountOf returns a process's account.
func (b *Books) AccountOf(p *measure.Process) *Account {
	return b.Accounts[slices.IndexFunc(b.Accounts, func(a *Account) bool { return a.Process == p })]
}

func (a *Account) symptoms() (found []*Symptom) {
	all := []*Symptom{a.failingInformer(), a.conflicting(), a.rewriting(), a.admitting(), a.leaking(), a.listing(), a.collecting(), a.throttled()}
	all = slices.Concat(all, a.spinning(), a.expensiveBesideQueues())
	for _, l := range a.Ledgers {
		all = append(all, a.failing(l), a.woken(l), a.polling(l), a.expensive(l), a.backlog(l))
	}
	for _, s := range all {
		if s == nil {
			continue
		}
		if s.Account = a; s.Ledger != nil && s.Parts == nil {
			s.Parts = s.Ledger.Parts
		}
		if s.Ledger != nil && s.Cores == 0 {
			s.Cores = s.Ledger.Cores + s.Ledger.Overhead
		}
		found = append(found, s)
	}
	return found
}

// looping returns a loop's symptom, or nil if the loop is told otherwise.
func (b *Books) looping(n *graph.Node, others []*Symptom) *Symptom {
	s := &Symptom{Kind: Looping, Node: n, Witnesses: measure.Watch}
	if w := n.Writer; w != nil {
		s.Account, s.Witnesses = b.AccountOf(w.Process), s.Witnesses|w.Witnesses
		s.Ledger = s.Account.LedgerOf(w.Controller)
		s.Cores, s.Parts = s.Account.costOf(n)
	}
	for _, a := range b.Accounts {
		if cores, _ := a.costOf(n); a != s.Account && (n.Writes(a.Process) || a.isKeptBusyBy(n, cores)) {
			s.Victims = append(s.Victims, a)
		}
	}
	if n.Writer != nil || len(n.Candidates) > 0 {
		return s
	}
	// A rhythm cannot tell a loop from a heartbeat that sleeps between its writes. If an operator pays
	// for it, or may do, that is the surer thing to say.
	byRhythmAlone := n.Pattern > changes.Reorder
	pays := func(o *Symptom) bool { return o.Kind == Woken && o.Node == n && o.Account.Component == "" }
	mayPay := func(a *Account) bool { return a.Component == "" && a.Cores.Known() && a.hasRemainder() }
	if byRhythmAlone && slices.ContainsFunc(others, pays) {
		return nil
	}
	mayWrite := func(a *Account) bool { return a.mayWrite(n) }
	concernsNobody := len(s.Victims) == 0 && len(b.Accounts)+len(b.Subjects) > 0 &&
		!slices.ContainsFunc(b.Accounts, mayWrite) && !n.Touches(b.Subjects)
	if b.Namespace != "" {
		isHere := func(s *changes.Stream) bool { return s.Object.Namespace == b.Namespace }
		concernsNobody = !slices.ContainsFunc(n.Streams, isHere) && (concernsNobody || len(b.Accounts) == 0)
	}
	mayBeNoise := byRhythmAlone && slices.ContainsFunc(b.Accounts, mayPay) && !slices.ContainsFunc(b.Accounts, mayWrite)
	if b.Narrowed && concernsNobody || mayBeNoise {
		b.Bystanders = append(b.Bystanders, n)
		return nil
	}
	return s
}

// costOf returns the cores and the uses of CPU that would go away with a loop or a noise.
func (a *Account) costOf(n *graph.Node) (cores float64, parts []code.Part) {
	if w := n.WriterIn(a.Process); w != nil && w.Site != nil {
		parts = []code.Part{w.Site.Part}
	}
	for _, l := range a.Ledgers {
		share := l.shareFrom(n)
		cores += share * (l.Cores + l.Overhead)
		for _, part := range l.Parts {
			if share >= threshold.Most && !slices.Contains(parts, part) {
				parts = append(parts, part)
			}
		}
	}
	return cores, parts
}

// ReconcilesFrom returns the reconciles a second that a loop brings to all the counted controllers.
func (a *Account) ReconcilesFrom(n *graph.Node) (rate float64) {
	for _, l := range a.Ledgers {
		if l.Counted() && !a.Observes(l) {
			rate += l.Rate * l.shareFrom(n)
		}
	}
	return rate
}

// shareFrom returns the share of the reconciles that a loop or a noise brings. Retries follow the reconciles that failed.
func (l *Ledger) shareFrom(n *graph.Node) float64 {
	var rate float64
	for _, w := range l.Wakers {
		if w.Root() == n {
			rate += w.Reconciles
		}
	}
	if rate == 0 {
		return 0
	}
	return rate / max(rate, l.Rate-l.Triggers[Retry])
}

func (a *Account) isKeptBusyBy(n *graph.Node, cores float64) bool {
	return slices.ContainsFunc(a.Ledgers, func(l *Ledger) bool {
		share := l.shareFrom(n)
		return !a.Observes(l) && share >= threshold.Most && (cores >= threshold.Cores || share*l.Rate >= threshold.UnexplainedRate)
	})
}

// sourceOf returns the earlier symptom that another only follows from, or nil. One fault is one finding.
func (b *Books) sourceOf(s *Symptom) *Symptom {
	i := slices.IndexFunc(b.Symptoms, func(source *Symptom) bool { return s.followsFrom(source) })
	if i < 0 {
		return nil
	}
	return b.Symptoms[i]
}

func (s *Symptom) followsFrom(source *Symptom) bool {
	if source.Kind == Looping && s.Ledger != nil {
		writes := slices.ContainsFunc(source.Node.WithTwins(), func(n *graph.Node) bool {
			w := n.WriterIn(s.Account.Process)
			return w != nil && w.Controller == s.Ledger.Controller || slices.Contains(n.Candidates, s.Account.Process)
		})
		if writes || s.Ledger.shareFrom(source.Node) >= threshold.Most {
			return true
		}
	}
	if s.Account == nil || s.Account != source.Account && !slices.Contains(source.Victims, s.Account) {
		return false
	}
	isMostOfItsWork := s.Account != source.Account || source.Cores >= threshold.Few*s.Account.Cores.Min
	switch s.Kind {
	case Collecting, Throttled:
		return isMostOfItsWork || source.Kind == MisplacedLimit
	case Listing:
		return s.Account == source.Account && (source.Ledger != nil || source.Kind == Leaking)
	case Rewriting, Admitting:
		// The counters do not say which controller sends the requests.
		return s.Account == source.Account && source.Ledger != nil
	case Backlog:
		return source.Ledger == s.Ledger || source.Ledger == nil && source.Kind != FailingInformer
	case Failing:
		// Workers that lack a cache fail for that reason.
		return source.Ledger == s.Ledger || source.Kind == FailingInformer
	case Expensive:
		return s.Ledger != nil && source.Ledger == s.Ledger || len(s.Parts) > 0 && slices.Contains(source.Parts, s.Parts[0])
	}
	// Noise that wakes several controllers is one fault.
	return s.Ledger != nil && source.Ledger == s.Ledger || s.Kind == Woken && source.Node == s.Node
}

func (b *Books) misplacedLimits() (found []*Symptom) {
	for _, m := range b.Inventory.MisappliedLimits() {
		s := &Symptom{Kind: MisplacedLimit, Limit: m, Witnesses: measure.Manifest}
		near := b.Namespace != "" && b.Namespace == m.Subscription.Meta.Namespace
		for _, a := range slices.Backward(b.Accounts) {
			near = near || a.Target.GetNamespace() == m.Subscription.Meta.Namespace
			if slices.ContainsFunc(m.Deployments, func(d *inventory.Object) bool { return d.Key() == a.Pod.Workload }) {
				s.Account = a
			}
		}
		if near || !b.Narrowed {
			found = append(found, s)
		}
	}
	return found
}

func (a *Account) throttled() *Symptom {
	if !a.Pinned() {
		return nil
	}
	s := &Symptom{Kind: Throttled, Cores: a.Cores.Min, Parts: a.Split.Work(), Witnesses: measure.Metrics}
	if _, periods := a.Throttling(); periods.Known() && a.Pod.LimitCores > 0 {
		s.Witnesses |= measure.Manifest
	}
	return s
}
