package account

import (
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/changes"
	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/graph"
	"github.com/churnctl/churnctl/internal/analysis/inventory"
	"github.com/churnctl/churnctl/internal/analysis/measure"
	"github.com/churnctl/churnctl/internal/analysis/prose"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// Achieved returns the rate of the process's own changes that are news, as far as they concern some workers.
func (l *Ledger) Achieved() (rate float64) {
	for _, e := range l.wakes {
		if e.Own && e.Class == graph.News && e.Link != graph.Unlinked {
			rate += e.Rate
		}
	}
	return rate
}

// woken returns the symptom of workers whose reconciles mostly follow somebody's noise, at a cost, and achieve nothing.
func (a *Account) woken(l *Ledger) *Symptom {
	i := slices.IndexFunc(l.Wakers, func(w Waker) bool { return a.goesNowhere(w.Wake) })
	isMostlyNoise := i >= 0 && l.Triggers[Noise] >= threshold.Most*(l.Rate-l.Triggers[Retry])
	if !isMostlyNoise || !a.Coverage.Counts() || a.Observes(l) || !l.Reconciles.Steady() {
		return nil
	}
	w, rate := l.Wakers[i], l.Triggers[Noise]
	cores := (l.Cores + l.Overhead) * l.Share(Noise)
	requests := (a.Traffic.Reads.Min + a.Traffic.Writes.Min) * rate / a.Rate()
	costs := l.Cores*l.Share(Noise) >= threshold.Cores || rate >= threshold.ReconcileRate || requests >= threshold.RequestRate
	if !costs || rate < threshold.LoopRate || l.Achieved() >= threshold.Most*rate || a.doubtfulWrites(l, rate) != nil {
		return nil
	}
	if a.mayConflictUnseen(l) {
		return nil
	}
	return &Symptom{Kind: Woken, Ledger: l, Node: w.Root(), Wake: w.Wake, Cores: cores, Witnesses: w.Witnesses | measure.Watch}
}

// mayConflictUnseen reports whether the workers may be repeating their work after conflicts that nothing shows, and notes that doubt.
func (a *Account) mayConflictUnseen(l *Ledger) bool {
	repliesSeen := a.Traffic.Conflicts.Known() || len(a.Tallies(churnv1.LogLine_KIND_CONFLICT)) > 0
	if repliesSeen || a.Traffic.Updates.Min-l.Changes() < threshold.Most*l.Rate {
		return false
	}
	byOthers := l.ChangedByOthers()
	isContended := func(e *graph.Wake) bool { return e.Own && byOthers[e.Members[0].Object] >= threshold.Repeats }
	if !slices.ContainsFunc(l.wakes, isContended) {
		return false
	}
	a.doubt("updates an object that another writer keeps changing, and nothing shows whether its updates conflict")
	return true
}

// doubtfulWrites returns the process's own flow, which may be a loop or progress, that comes with most of so many reconciles.
func (a *Account) doubtfulWrites(l *Ledger, reconciles float64) *graph.Wake {
	for _, e := range l.wakes {
		if e.Class == graph.Doubtful && e.Writes(a.Process) && e.Rate >= threshold.Most*reconciles {
			return e
		}
	}
	return nil
}

// polling returns the symptom of keys that a timer brings back too often.
func (a *Account) polling(l *Ledger) *Symptom {
	rate := l.Triggers[Timer]
	isRoutine := rate < threshold.ReconcileRate || l.Share(Timer) < threshold.Most || l.Period.Min > threshold.TightPeriod
	if isRoutine || !l.Reconciles.Steady() || !a.Coverage.Counts() {
		return nil
	}
	if own := a.doubtfulWrites(l, rate); own != nil && own.OnlyRises() {
		return nil
	}
	isTight := l.Period.Max() <= threshold.TightPeriod
	switch {
	case !isTight && !l.Reconciles.Even():
		// Keys on a long period that started together come in waves.
		return nil
	case !isTight && rate < threshold.UncountedRate:
		a.doubt("reconciles %s times a second on a timer, which is polling if %s has under %.0f objects, and nothing counts those",
			prose.Rate(rate), l, threshold.TightPeriod*rate)
		a.Uncounted = l
		return nil
	case !a.Heard().Known() && l.OnTimer() && a.mayBeWokenUnlinked(l):
		a.doubt("reconciles %s times a second, and without a trace nothing tells its timer from a watch on other objects", prose.Rate(rate))
		return nil
	}
	return &Symptom{Kind: Polling, Ledger: l, Rate: rate, Witnesses: l.Pace.Witnesses | l.Period.Witnesses&^measure.Manifest}
}

// mayBeWokenUnlinked reports whether workers of an unknown or unwatched kind could be reacting to changes.
func (a *Account) mayBeWokenUnlinked(l *Ledger) bool {
	if l.Kind != "" {
		return !a.Coverage.CoversKind(l.Kind, "")
	}
	var events float64
	for _, e := range l.wakes {
		if !e.Own && !e.Members[0].IsBookkeeping() {
			events += e.Rate
		}
	}
	return events > threshold.Few*l.Rate || !a.Coverage.AllButSecrets() && a.hasBlindWrites()
}

// NeedlessUpdates returns the least rate of the process's updates that change nothing which was watched.
func (a *Account) NeedlessUpdates() float64 { return a.Traffic.Updates.Min - a.OwnChanges.Max() }

// IsMostlyMoot reports whether the process's needless writes are rather creations and deletions than updates.
func (a *Account) IsMostlyMoot() bool { return a.Traffic.Moot.Min > max(0, a.NeedlessUpdates()) }

// rewriting returns the symptom of writes that change nothing, beyond those that real changes bring.
func (a *Account) rewriting() *Symptom {
	sent, counter, l := a.Traffic.Updates, a.Requests(measure.Succeeded, measure.Updates...), a.Busiest()
	needless := a.NeedlessUpdates()
	if a.IsMostlyMoot() {
		sent, counter, needless = a.Traffic.Moot, a.Requests(nil, code.Post, code.Delete), a.Traffic.Moot.Min
	}
	if needless < threshold.RequestRate || needless < a.OwnChanges.Min || !counter.Steady() {
		return nil
	}
	var load float64
	for _, each := range a.Ledgers {
		for _, w := range each.Wakers {
			if w.Class == graph.News && !a.Observes(each) {
				load += w.Rate
			}
		}
		load += each.drainRate()
	}
	if l.Share(Unexplained) >= threshold.Most {
		load = max(load, a.PossibleNews())
	}
	onlyPatches := !a.IsMostlyMoot() && a.Requests(measure.Succeeded, code.Put).Rate() < threshold.Few*needless
	// However slow a resync is, it is no routine once it uses up the workers or the client's requests, since real work then waits.
	mayBeRoutine := !a.WaitsForRateLimiter() && l.Saturation() < threshold.Saturated
	switch {
	case needless < threshold.UpdatesPerChange*load || mayBeRoutine && l.Period.Min > threshold.SlowResync:
		return nil
	case !a.Coverage.Everything, a.Unseen(l.Rate) && a.mayUpdateUnseen() && l.Share(Unexplained) >= threshold.Most:
		a.doubt("sends %s updates a second, and what they change may lie outside what was watched", prose.Rate(sent.Min))
		return nil
	case onlyPatches && len(a.UpdateSites()) == 0 && !a.graph.Audit.Witnesses(a.Process):
		a.doubt("sends %s patches a second that change nothing, and its counters cannot tell them from dry runs", prose.Rate(needless))
		return nil
	case !a.Traffic.Refusals.Known() && !a.HasLog():
		a.doubt("sends %s updates a second that change nothing, and neither a metric nor a log shows whether they are refused", prose.Rate(needless))
		return nil
	case mayBeRoutine && l.Share(Timer) >= threshold.Most && l.Period.Max() > threshold.SlowResync && needless < threshold.UncountedUpdateRate:
		if l.Reconciles.Even() {
			a.doubt("sends %s updates a second that change nothing, which is routine if %s has over %.0f objects, and nothing counts those",
				prose.Rate(needless), l, threshold.SlowResync*l.Rate)
			a.Uncounted = l
		}
		return nil
	}
	return &Symptom{Kind: Rewriting, Ledger: l, Rate: needless, Witnesses: sent.Witnesses | measure.Watch}
}

// PossibleNews returns the rate of the other writers' real changes that the process may be hearing, linked to it or not.
func (a *Account) PossibleNews() (rate float64) {
	for _, e := range a.Busiest().wakes {
		if !e.Own && e.Class == graph.News && !e.Members[0].IsBookkeeping() {
			rate += e.Rate
		}
	}
	return min(rate, a.Heard().Max())
}

// mayUpdateUnseen reports whether some update could be of an object that was not watched. A Secret
// has no status, and a generated client names its resource.
func (a *Account) mayUpdateUnseen() bool {
	sites := a.UpdateSites()
	maybeSecret := func(s *measure.Site) bool { return !s.WritesStatus() && (s.Resource == "" || s.Resource == "secrets") }
	return !a.Coverage.AllButSecrets() || len(sites) == 0 || slices.ContainsFunc(sites, maybeSecret)
}

// admitting returns the symptom of a webhook server whose requests far outnumber the real changes of what it admits.
func (a *Account) admitting() *Symptom {
	admissions := a.graph.Admissions(a.Process)
	if admissions.Min < threshold.AdmissionRate || !a.Coverage.Counts() {
		return nil
	}
	hooks, logged := a.graph.Inventory.Webhooks(a.Pod), a.Tallies(churnv1.LogLine_KIND_ADMISSION)
	admits := admittedBy(hooks, logged)
	var real float64
	for _, e := range a.Ledgers[0].wakes {
		for _, m := range e.Members {
			if e.Class == graph.News && !m.IsBookkeeping() && admits(m.Object) {
				real += e.Rate * float64(m.Weighted()) / float64(e.Count)
			}
		}
	}
	if admissions.Min < threshold.AdmissionsPerChange*real {
		return nil
	}
	if a.admitsUnseen(hooks, logged) {
		a.doubt("serves %s admission requests a second, for objects that may not have been watched", prose.Rate(admissions.Min))
		return nil
	}
	parts := slices.DeleteFunc(a.Split.Work(), func(part code.Part) bool { return part.Kind == code.Reconcile })
	cores := a.Cores.Min
	for _, l := range a.Ledgers {
		if l.Counted() {
			cores -= l.Cores
		}
	}
	return &Symptom{
		Kind: Admitting, Rate: admissions.Min, Share: real / admissions.Min, Parts: parts, Cores: cores,
		Witnesses: admissions.Witnesses | measure.Watch,
	}
}

// admittedBy tells the objects that may have passed through a webhook server: by its log, else by its rules.
func admittedBy(hooks []inventory.Webhook, logged []measure.Tally) func(*changes.Object) bool {
	names := map[inventory.Key]bool{}
	for _, t := range logged {
		names[t.Key] = true
	}
	return func(o *changes.Object) bool {
		if len(logged) > 0 {
			// An object with a generated name is admitted before it has one.
			unnamed, kindless := inventory.Key{Kind: o.Kind, Namespace: o.Namespace}, inventory.Key{Namespace: o.Namespace, Name: o.Name}
			return names[o.Key] || names[kindless] || names[unnamed] || names[inventory.Key{}]
		}
		isResource := func(r string) bool { return r == o.Ref.GetResource() || inventory.IsResourceOf(r, o.Kind) }
		return len(hooks) == 0 || slices.ContainsFunc(hooks, func(h inventory.Webhook) bool { return h.Covers(isResource) })
	}
}

// admitsUnseen reports whether the admissions may be for real changes that the watch could not see.
func (a *Account) admitsUnseen(hooks []inventory.Webhook, logged []measure.Tally) bool {
	audit := a.graph.Audit
	auditRulesOut := a.Coverage.AllButSecrets() && audit.Span.Overlap(a.Life) >= threshold.Most*a.Life.Seconds() &&
		len(audit.Requests) > 0 && audit.WriteRate("secrets") < threshold.LoopRate
	switch {
	case !a.graph.Blind(a.Process) || auditRulesOut:
		return false
	case len(logged) > 0 && logged[0].Key.Kind != "":
		return !a.Coverage.CoversKind(logged[0].Key.Kind, logged[0].Key.Namespace)
	}
	admitsSecrets := func(h inventory.Webhook) bool { return h.Covers(func(r string) bool { return r == "secrets" }) }
	return !a.Coverage.AllButSecrets() || len(hooks) == 0 || slices.ContainsFunc(hooks, admitsSecrets)
}
