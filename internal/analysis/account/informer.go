package account

import (
	"slices"
	"time"

	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/measure"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

func isInformerError(l *churnv1.LogLine) bool {
	return informerError.MatchString(l.GetMessage()) || informerError.MatchString(l.GetError())
}

// informerBackoff is longer than an informer ever waits between two tries.
const informerBackoff = 75 * time.Second

// failingInformer returns the symptom of a process that cannot list what it watches. It then never
// starts its workers, and costs no CPU.
func (a *Account) failingInformer() *Symptom {
	lines := slices.DeleteFunc(slices.Clone(a.RecentLines(informerBackoff)), func(l *churnv1.LogLine) bool {
		at := l.GetTimeUnixNano()
		return !isInformerError(l) || at != 0 && at < a.Life.End-int64(informerBackoff)
	})
	s := &Symptom{Kind: FailingInformer, Error: a.auditedRefusal(true)}
	if s.Error != "" && a.graph.Audit.Witnesses(a.Process) && lasting.MatchString(s.Error) && a.AwaitsCaches() {
		s.Witnesses = measure.AuditLog
	}
	if len(lines) > 0 {
		s.Error = commonestError([]measure.Tally{{Lines: lines}})
		last := lines[len(lines)-1].GetTimeUnixNano()
		isCurrent := last == 0 || last >= a.Life.Start || a.AwaitsCaches()
		// A broken connection fails every informer at once, and is mended within seconds.
		persists := lasting.MatchString(s.Error) || measure.Tally{Lines: lines}.Seconds() >= threshold.Glimpse
		if isCurrent && persists {
			s.Witnesses |= measure.Log
		} else if persists {
			a.doubt("could not list what it watches just before the capture%s", quoted(s.Error))
		}
	}
	refusedReads := a.Requests(measure.Refused, code.Get).Increase() > 0
	if a.AwaitsCaches() && refusedReads {
		s.Witnesses |= measure.Metrics
	}
	if s.Witnesses == 0 {
		return nil
	}
	if a.AwaitsCaches() {
		s.Witnesses |= measure.Profile
	}
	return s
}
