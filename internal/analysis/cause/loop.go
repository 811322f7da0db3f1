package cause

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/churnctl/churnctl/internal/analysis/churn"
	"github.com/churnctl/churnctl/internal/analysis/prose"
	"github.com/churnctl/churnctl/internal/analysis/scene"
	"github.com/churnctl/churnctl/internal/analysis/timing"
	"github.com/churnctl/churnctl/internal/report"
)

// writeLoop starts the finding for a loop of writes that has one of the
// patterns. A loop that no captured process can be in is left to the remarks,
// and one that only wakes a captured process to noisyTrigger.
func (q *inquiry) writeLoop(l *scene.Loop, patterns ...churn.Pattern) *Finding {
	if !l.Alive || !slices.Contains(patterns, l.Pattern) {
		return nil
	}
	t := l.Writer
	if t == nil {
		if len(l.Rivals) == 0 && (len(l.Woken) > 0 || len(q.Processes) > 0 && !slices.ContainsFunc(q.Processes, l.MayInvolve)) {
			return nil
		}
		f := newFinding(nil, nil, report.Medium)
		f.describeChurn(q, l)
		return f
	}
	f := newFinding(t.Process, t.Controller, report.High)
	f.describeChurn(q, l)
	f.setLine(q.Code, t.Line)
	if !t.Firm() {
		f.atMost(report.Medium)
	}
	f.Loop = q.closing(l)
	// Without metrics: a pass that writes its own object's status does so once.
	if l.InStatus() && l.Pattern != churn.Flip && l.Pattern != churn.Duel {
		f.PassesPerSecond = l.Rate()
	}
	return f
}

// describeChurn fills in a loop's objects, fields and writers.
func (f *Finding) describeChurn(q *inquiry, l *scene.Loop) {
	f.Churn, f.ChangesPerSecond = l, l.TotalRate()
	var identities []string
	listed := map[*churn.Object]int{}
	first, last := l.Steps[0], l.Steps[len(l.Steps)-1]
	for _, twin := range l.WithTwins() {
		writers := writersOf(twin)
		for _, m := range twin.Members {
			switch i, again := listed[m.Object]; {
			case again && i >= 0:
				f.Objects[i].Fields, f.Objects[i].Changes = slices.Concat(f.Objects[i].Fields, twin.Fields), f.Objects[i].Changes+m.Count
			case again:
			case len(f.Objects) == maxObjects:
				listed[m.Object] = -1
				f.MoreObjects++
			default:
				o := changedObject(m.Object)
				o.Fields, o.Writers, o.Users, o.Changes = twin.Fields, writers, q.Audit.Users(m.Object), m.Count
				listed[m.Object], f.Objects = len(f.Objects), append(f.Objects, o)
			}
		}
		identity := twin.Kind() + " " + strings.Join(twin.Writers(), " ")
		if owner := twin.Members[0].Owner; owner != nil {
			identity += " " + owner.Kind
		}
		if twin.Pattern > churn.Runaway {
			identity += " " + twin.Fields[0]
		}
		identities = append(identities, identity)
	}
	f.Identity = slices.Min(identities)
	f.Window = report.Between(first.At, last.At)
	for _, step := range l.Steps {
		if step.Object == l.Members[0].Object && step.Field != nil {
			f.Change = &report.Change{Field: step.Field.GetPath(), Before: step.Field.GetBefore().GetText(), After: step.Field.GetAfter().GetText()}
			break
		}
	}
}

// inferredWriter returns who is taken for the side that leaves no mark in managedFields.
func inferredWriter(l *scene.Loop) string {
	if t := l.Writer; t != nil && t.Inferred {
		return t.Manager
	}
	unknown := slices.ContainsFunc(l.Sides(), func(s churn.Side) bool { return s.Writer == "" })
	if suspects := l.Suspects(); unknown && l.Pattern > churn.Runaway && len(suspects) == 1 {
		return suspects[0]
	}
	return ""
}

func writersOf(l *scene.Loop) []string {
	writers := l.Writers()
	if name := inferredWriter(l); name != "" && !slices.Contains(writers, name) {
		writers = append(writers, name)
		slices.Sort(writers)
	}
	return writers
}

// counts returns a loop's steps and the compared changes of its objects, twins included.
func counts(l *scene.Loop) (steps, changes int) {
	for _, twin := range l.WithTwins() {
		steps, changes = steps+len(twin.Steps), changes+twin.Compared()
	}
	return steps, changes
}

// support adds the evidence that all loops of writes share, after the detector's own.
func (f *Finding) support(l *scene.Loop) *Finding {
	t := l.Writer
	if t != nil && t.Locked() {
		var skew string
		if offset := time.Duration(t.Fit.Offset).Abs(); offset > 100*time.Millisecond {
			skew = fmt.Sprintf(", with the clocks %.1f s apart", offset.Seconds())
		}
		f.evidence("%d of %d events arrive within %d ms of the return of the %s at line %d%s; chance would give %.0f",
			t.Fit.Matched, t.Fit.Events, timing.Tolerance.Milliseconds(), cmp.Or(f.Call, "call"), f.RootCause[len(f.RootCause)-1].Line, skew, t.Fit.Chance)
	}
	if name := inferredWriter(l); name != "" && !slices.Contains(l.Writers(), name) {
		why := "removing or reordering a field leaves no mark in managedFields"
		if len(l.Members[0].Managers()) == 0 {
			why = "the events have no managedFields"
		}
		f.evidence("the writer `%s` is inferred: %s", name, why)
	}
	if t == nil {
		f.unlinked(l)
		return f
	}
	if l.Why != "" {
		f.evidence("each write brings on the next: %s", l.Why)
	}
	f.noteFailures(t.Process, t.Controller, "its passes fail, and these changes cut the backoff short")
	f.evidence("the pod is the writer: %s", strings.Join(t.Reasons(), ", and "))
	if n := len(t.Partners); n > 0 {
		f.evidence("the first %d of the candidates also write these changes", n)
	}
	for _, other := range l.Accomplices {
		f.addVictim(other.Process)
		f.evidence("%s also writes in this loop, at %.2f cores", other.Process.Name(), other.Process.Cores)
	}
	for _, w := range l.Woken {
		f.addVictim(w.Process)
		f.evidence("it also wakes %s, which is not at fault and uses %.2f cores", w.Process.Name(), w.Process.Cores)
	}
	for _, echo := range l.Echoes {
		f.evidence("%s of %s only follows from it", cmp.Or(prose.List(echo.Fields), "the churn"), subject(echo))
	}
	return f
}

func (f *Finding) unlinked(l *scene.Loop) {
	var names []string
	for _, p := range l.Rivals {
		f.addVictim(p)
		names = append(names, p.Name())
	}
	if f.Victims = nil; len(names) > 0 {
		f.evidence("%s may be the writer, but the data does not settle it", prose.List(names))
	} else {
		f.evidence("nothing ties the writer to a captured pod")
	}
}
