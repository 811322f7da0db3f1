package account

import (
	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/convention"
	"github.com/churnctl/churnctl/internal/analysis/graph"
	"github.com/churnctl/churnctl/internal/analysis/measure"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// Leak is something that a process keeps starting, and never stops.
type Leak struct {
	// What is "watches" or "event handlers".
	What  string
	Count measure.Series
	// Copies is how many times the process takes in each change of the cluster, if that is more than once.
	Copies float64
}

// leaking returns the symptom of watches or handlers that pile up, with no new objects to need them.
func (a *Account) leaking() *Symptom {
	if len(a.Goroutines) < threshold.Snapshots {
		if count := a.Meter.Sum("go_goroutines", nil); len(count) >= threshold.Snapshots && count.Climb() >= 2*threshold.Leaked {
			a.doubt("has ever more goroutines, and no goroutine profile shows whether they are watches that pile up")
		}
		return nil
	}
	// A new informer brings both, so the watches are told.
	leak := Leak{What: "watches", Count: a.Watches()}
	if leak.Count.Climb() < threshold.Leaked {
		leak = Leak{What: "event handlers", Count: a.Handlers()}
	}
	if leak.Count.Climb() < threshold.Leaked || !a.Coverage.Counts() {
		return nil
	}
	s := &Symptom{Kind: Leaking, Leak: leak, Witnesses: measure.Profile, Parts: a.Split.Parts(code.Handler, code.Informers)}
	var changes float64
	for _, e := range a.Busiest().wakes {
		changes += e.Rate
	}
	if copies := a.Heard().Min / max(1, changes); copies >= threshold.ReadsPerChange && a.Coverage.AllButSecrets() {
		s.Leak.Copies, s.Witnesses = copies, s.Witnesses|measure.Trace
	} else if a.mayNeedMoreWatches() {
		a.doubt("has ever more %s, which may be for new objects or its start, or may never be stopped", leak.What)
		return nil
	}
	s.Cores = a.CPU.Of(s.Parts...)
	return s
}

// mayNeedMoreWatches reports whether the process is starting, or there are new objects of the sorts that get informers of their own.
func (a *Account) mayNeedMoreWatches() bool {
	if a.Age().Min < threshold.StartUp || !a.Coverage.AllButSecrets() {
		return true
	}
	l := a.Busiest()
	worksOnUnknownKind := l.Kind == "" && (a.Rate() > 0 || len(a.Controllers) == 0)
	for _, e := range l.wakes {
		mayBeOwnKind := worksOnUnknownKind && convention.IsCustom(e.Members[0].Ref.GetGroup())
		isScope := e.Kind() == "Namespace" || e.Kind() == "CustomResourceDefinition" || mayBeOwnKind || e.Link != graph.Unlinked
		for _, side := range e.Sides() {
			if isScope && side.Type() == churnv1.Change_TYPE_ADDED {
				return true
			}
		}
	}
	return false
}
