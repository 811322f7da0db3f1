package account

import (
	"cmp"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/convention"
	"github.com/churnctl/churnctl/internal/analysis/graph"
	"github.com/churnctl/churnctl/internal/analysis/inventory"
	"github.com/churnctl/churnctl/internal/analysis/measure"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
)

// clientSymptoms returns what the audit log and the API server's metrics show of clients that have no
// symptom yet. Of these only the requests are known, so each client has at most one.
func (b *Books) clientSymptoms() (found []*Symptom) {
	told := b.usersAtFault()
	for _, h := range b.Habits {
		a := b.accountOfClient(h.Client)
		if told[h.User] || !h.Persists() || a == nil && b.Narrowed {
			continue
		}
		// A process's own account judges its writes, and knows more of them.
		s := b.listing(h)
		if s == nil && (a == nil || !a.IsMeasured()) {
			s = cmp.Or(b.wastedWrites(h), deniedReads(h))
		}
		if s != nil {
			if s.Habit, s.Witnesses, told[h.User] = h, measure.AuditLog, true; s.Kind == Listing {
				s.Account, s.Served = a, b.servedFor(h)
			}
			found = append(found, s)
		}
	}
	return append(found, b.servedSymptoms()...)
}

// listing returns the symptom of a goroutine that reads from the API server all the time, with nothing asking for it.
func (a *Account) listing() *Symptom {
	sites := slices.DeleteFunc(slices.Clone(a.Sites), func(s *measure.Site) bool {
		return s.Verb != code.Get || s.Part.Kind != code.Goroutine
	})
	rate := a.TracedRate(sites...)
	if len(a.Traces) == 0 && len(sites) > 0 {
		rate = a.Traffic.Reads.Min
	}
	// Reconciles may hand their reads to goroutines, and so may a handler of events.
	asked := a.ReconcileRate()*threshold.ExpensiveReads + threshold.ReadsPerChange*(a.PossibleNews()+a.Traffic.Writes.Min)
	counted := a.Requests(nil, code.Get)
	// Without counters it takes a steady use of CPU, since a trace is short.
	goesOn := counted.Known() && counted.Steady() || !counted.Known() && a.isSteady() && len(a.Traces) > 0
	if len(sites) == 0 || rate < floorOf(sites[0].Read)+asked || !goesOn || !a.Coverage.Counts() || a.hasOneLongReconcile() {
		return nil
	}
	return &Symptom{Kind: Listing, Rate: rate, Parts: []code.Part{sites[0].Part}, Cores: a.CPU.Of(sites[0].Part), Witnesses: a.Traffic.Reads.Witnesses}
}

// floorOf returns the needless reads a second from which they are a fault.
func floorOf(verb string) float64 {
	if verb == "list" || verb == "watch" {
		return threshold.ListRate
	}
	return threshold.GetRate
}

// usersAtFault returns the users of the processes that have a symptom, and of the writers in a loop.
func (b *Books) usersAtFault() map[string]bool {
	users := map[string]bool{}
	for _, s := range b.Symptoms {
		for _, a := range append([]*Account{s.Account}, s.Victims...) {
			if a != nil {
				for _, r := range b.Audit.By(a.Process) {
					users[r.User] = true
				}
			}
		}
	}
	for _, n := range b.Nodes {
		if n.Root().Class != graph.Loop {
			continue
		}
		for _, m := range n.Members {
			for _, r := range b.Audit.WritesTo(m.Key) {
				users[r.User] = true
			}
		}
	}
	return users
}

func (b *Books) accountOfClient(c measure.Client) *Account {
	if i := slices.IndexFunc(b.Accounts, func(a *Account) bool { return c.IsBy(a.Process) }); i >= 0 {
		return b.Accounts[i]
	}
	return nil
}

// wastedWrites returns the symptom of writes that mostly conflict, are refused, or change nothing.
func (b *Books) wastedWrites(h *measure.Habit) *Symptom {
	if !h.Writes() || convention.IsBookkeeping(h.Resource) {
		return nil
	}
	// Load is spread over many objects, and a fault comes back to the same ones.
	isSpread := h.Period() > threshold.TightPeriod
	share := func(requests int) float64 { return float64(requests) / float64(h.Total) }
	// Kubernetes' own controllers lose many races under load, and back off.
	conflicts := threshold.Conflicts
	if convention.IsComponent(h.Manager) {
		conflicts = threshold.Mostly
	}
	switch {
	case isSpread:
		return nil
	case share(h.Conflicts) >= conflicts && h.Rate(h.Conflicts) >= threshold.UnexplainedRate:
		return &Symptom{Kind: Conflicting, Rate: h.Rate(h.Conflicts), Share: share(h.Conflicts)}
	case share(h.Failed) >= threshold.NearlyAll && h.Rate(h.Failed) >= threshold.UnexplainedRate && h.Objects[0].Name != "":
		return &Symptom{Kind: Failing, Rate: h.Rate(h.Failed), Share: share(h.Failed), Error: h.Refusal()}
	case share(h.Repeats) >= threshold.NearlyAll && h.Rate(h.Repeats) >= threshold.RequestRate && !b.mayFollowChanges(h):
		return &Symptom{Kind: Rewriting, Rate: h.Rate(h.Repeats), Share: share(h.Repeats)}
	}
	return nil
}

// deniedReads returns the symptom of a client that lacks a right, and asks again without backoff.
func deniedReads(h *measure.Habit) *Symptom {
	rate := h.Rate(h.Failed)
	if h.Writes() || h.Resource == "" || !h.IsDenied() || h.Period() > threshold.TightPeriod || rate < threshold.UnexplainedRate {
		return nil
	}
	return &Symptom{Kind: Failing, Rate: rate, Share: float64(h.Failed) / float64(h.Total), Error: h.Refusal()}
}

// mayFollowChanges reports whether the writes that took effect, as load or as a loop, are enough to account for a habit.
func (b *Books) mayFollowChanges(h *measure.Habit) bool {
	writes := 0
	for _, other := range b.Habits {
		if other.Writes() && !convention.IsBookkeeping(other.Resource) {
			writes += other.Succeeded - other.Repeats
		}
	}
	return threshold.UpdatesPerChange*writes > h.Total
}

// listing returns the symptom of a client that reads the same objects far more often than they change.
func (b *Books) listing(h *measure.Habit) *Symptom {
	reads := slices.Contains([]string{"get", "list", "watch"}, h.Verb)
	isSameRequest := !h.Continued && h.Period() <= threshold.TightPeriod
	couldWatch := h.Resource != "" && h.Resource != "leases" && !h.Unwatchable && !h.IsDenied()
	if rate := h.Rate(h.Total); reads && couldWatch && isSameRequest && rate >= floorOf(h.Verb) {
		if changes := b.ChangeRate(h.Resource); rate >= threshold.ReadsPerChange*changes && !b.readsToWrite(h) {
			return &Symptom{Kind: Listing, Rate: rate}
		}
	}
	return nil
}

// readsToWrite reports whether a client's reads are few beside its writes, or beside the real changes that it answers.
func (b *Books) readsToWrite(h *measure.Habit) bool {
	var work float64
	for _, other := range b.Habits {
		if other.User == h.User && other.Writes() && other.Resource != "leases" {
			work += other.Rate(other.Total)
		}
	}
	if a := b.accountOfClient(h.Client); a != nil {
		for _, l := range a.Ledgers {
			work += l.Rate - l.left()
		}
	}
	return h.Rate(h.Total) < threshold.ReadsPerChange*work
}

// ChangeRate returns the real changes a second of a resource, by the watch or else the audit log.
func (b *Books) ChangeRate(resource string) float64 {
	if !b.Coverage.Covers(resource, "") {
		return b.Audit.WriteRate(resource)
	}
	return b.rateOfChanges(func(n *graph.Node) bool { return inventory.IsResourceOf(resource, n.Kind()) })
}

// rateOfChanges returns the changes a second of some flows, without the noise.
func (b *Books) rateOfChanges(counts func(*graph.Node) bool) float64 {
	changes := 0
	for _, n := range b.Nodes {
		if n.Class != graph.Noise && counts(n) {
			changes += n.Count
		}
	}
	return float64(changes) / max(1, b.History.Window.Seconds())
}
