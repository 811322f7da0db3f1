package account

import (
	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/measure"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
)

// spinning returns the symptoms of goroutines that never block, with nobody asking for their work.
func (a *Account) spinning() (found []*Symptom) {
	if !a.isSteady() || !a.Coverage.Counts() && len(a.Controllers) == 0 {
		return nil
	}
	if a.Split.Scant() {
		return []*Symptom{a.spinningUnseen()}
	}
	for _, part := range a.Split.Parts(code.Goroutine, code.Reconcile) {
		// A loop that yields or polls spends much of its time in the scheduler, where stacks lose their goroutine.
		cores := a.Cores.Min * a.Split.Share(part) / max(threshold.Few, 1-a.Split.Share(runtime)-a.Split.Share(collector))
		if cores = min(cores, a.Cores.Min); cores < threshold.StarvedCores {
			continue
		}
		if s := (&Symptom{Kind: Spinning, Parts: []code.Part{part}, Cores: cores, Witnesses: a.Cores.Witnesses}); a.spins(part, cores) {
			found = append(found, s)
		}
	}
	return found
}

func (a *Account) spins(part code.Part, cores float64) bool {
	// So much time in channel operations takes some hundred thousand a second. If they blocked, the scheduler would cost more.
	var polling, reconciling int64
	for _, s := range a.Split.In(part) {
		if a.graph.Code.Polls(s.Stack) {
			polling += s.Value
		}
		if a.graph.Code.Reconciles(s.Stack) {
			reconciling += s.Value
		}
	}
	if a.Split.ShareOf(polling) >= threshold.Most*a.Split.Share(part) {
		return true
	}
	isAskedFor := a.CPU.Unexplained < threshold.Most*a.CPU.Of(part)
	if isAskedFor || a.Split.ShareOf(reconciling) >= threshold.Most*a.Split.Share(part) || a.isMostlyCollection([]code.Part{part}) {
		return false
	}
	if a.TellsRunnable() {
		return a.Runnable(part) >= threshold.Mostly
	}
	return a.isMuch(cores, threshold.SpinningCores) && a.collectorShare().Min < threshold.Collecting
}

// spinningUnseen needs no stacks: the CPU is high while every other sign of work is flat.
func (a *Account) spinningUnseen() *Symptom {
	allocated := a.Allocations()
	buildsNothing := allocated.Known() && allocated.Rate() < threshold.SpinningBytes*a.Cores.Min
	if !a.isMuch(a.CPU.Unexplained, threshold.SpinningCores) || !buildsNothing {
		return nil
	}
	return &Symptom{Kind: Spinning, Cores: a.CPU.Unexplained, Witnesses: measure.Metrics}
}
