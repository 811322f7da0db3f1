package match

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/changes"
	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/measure"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// minCPUPerWrite is, in seconds, less than any client needs to send a request.
const minCPUPerWrite = 100e-6

// weigh adds up the evidence that a process is one side of a flow. It returns nil if it cannot be.
func (m *Matcher) weigh(f *changes.Flow, side changes.Side, p *measure.Process) *Writer {
	if !CanKeepUp(p, f, side) {
		return nil
	}
	w := &Writer{Process: p, Side: side, Manager: side.Writer}
	w.weighName(f)
	w.weighAudit(f, m.Audit)
	if sent := Sent(p, side); sent.Known() {
		w.add(hint, measure.Metrics, fmt.Sprintf("it sends %.3g such writes a second", sent.Rate()))
	}
	w.weighConcern(m, f)
	if len(f.Members[0].Managers) == 0 {
		// Without managedFields no name speaks for a pod or against it, and the only one at hand was brought for a reason.
		if w.add(hint, 0, ""); len(m.Processes) == 1 {
			w.add(hint, 0, "")
		}
	}
	// No trace can make up for this, and the search is the costly part.
	if w.points < -likely || w.points < -hint && !w.writesAsOften() {
		return nil
	}
	w.weighLine(m.Code, f)
	if isWitnessed := w.Correlated() || w.Witnesses&(measure.AuditLog|measure.Log) != 0; !isWitnessed && w.isSpentAtHome(f) {
		return nil
	}
	w.chooseController(f)
	return w
}

// isSpentAtHome reports whether the process's own namespace takes so many of its updates that too few are left for a
// flow elsewhere. That is then the work of another install, which has the same name and may not have been captured.
func (w *Writer) isSpentAtHome(f *changes.Flow) bool {
	sent := Sent(w.Process, w.Side)
	if !sent.Known() || w.Side.Writer == "" || w.Side.Type() != churnv1.Change_TYPE_MODIFIED {
		return false
	}
	atHome := f.RateOfKindIn(w.Process.Target.GetNamespace(), w.Side.Writer)
	return atHome >= threshold.Most*sent.Rate() && sent.Rate()-atHome < threshold.Few*rateOfSide(f, w.Side)
}

// rateOfSide returns one side's changes a second.
func rateOfSide(f *changes.Flow, side changes.Side) float64 {
	return f.Rate() * float64(side.Count) / float64(f.Count)
}

// writesAsOften reports whether a trace has a line that makes about one such write for each of the side's events.
func (w *Writer) writesAsOften() bool {
	events := float64(w.TracedEvents())
	return slices.ContainsFunc(w.Process.Sites, func(s *measure.Site) bool {
		return s.Calls >= enoughEvents && canWrite(s, w.Side) && InStep(float64(s.Calls), events)
	})
}

// CanKeepUp reports whether a process sends enough writes, and uses enough CPU, to be a side of a flow.
func CanKeepUp(p *measure.Process, f *changes.Flow, side changes.Side) bool {
	rate := rateOfSide(f, side)
	if f.TakesTurnsWithItself() {
		rate /= 2 // Two writers may share the name.
	}
	sent := Sent(p, side)
	if sent.Known() && sent.Increase() < threshold.Most*rate*min(sent.Seconds(), f.Seconds()) {
		return false
	}
	return rate < 1 || p.Cores.Max() >= rate*minCPUPerWrite
}

// Sent counts a process's successful requests of the sort that makes a side's events.
func Sent(p *measure.Process, side changes.Side) measure.Series {
	return p.Requests(measure.Succeeded, verbsOf(side)...)
}

func verbsOf(side changes.Side) []code.Verb {
	switch step := side.Steps[0]; {
	case step.Type == churnv1.Change_TYPE_DELETED:
		return []code.Verb{code.Delete}
	case step.Applied():
		return []code.Verb{code.Patch}
	case step.Type == churnv1.Change_TYPE_ADDED:
		return []code.Verb{code.Post}
	}
	return measure.Updates
}

// chooseController goes by the line, then by the kind's name, then by which is busy at about the flow's rate.
func (w *Writer) chooseController(f *changes.Flow) {
	p := w.Process
	choices := slices.DeleteFunc(slices.Clone(p.Controllers), func(c *measure.Controller) bool { return !c.Active() })
	if w.Site != nil {
		choices = slices.DeleteFunc(p.Groups(), func(c *measure.Controller) bool { return !slices.Contains(c.Parts, w.Site.Part) })
		if w.Site.Part.Kind == code.Reconcile && len(choices) == 0 {
			choices = p.Controllers
		}
	}
	misfit := func(c *measure.Controller) float64 {
		const tiny = 0.01
		return math.Abs(math.Log((c.Rate()+tiny)/(f.Rate()+tiny))) - c.Busy
	}
	switch {
	case len(choices) == 0:
		w.Controller = p.Unqueued
	case !slices.Contains(choices, w.Controller):
		w.Controller = slices.MinFunc(choices, func(a, b *measure.Controller) int { return cmp.Compare(misfit(a), misfit(b)) })
	}
}

func (w *Writer) weighName(f *changes.Flow) {
	if w.Side.Writer != "" {
		points, why := namePoints(w.Side.Writer, peers(f), w.Process)
		if isPermittedClient(w.Side.Writer, w.Process) {
			points = max(points, hint)
			w.add(hint, 0, "its service account may make those writes")
		}
		w.add(points, measure.Watch, why)
		// An object's spec is its users' to write.
		if w.stranger = points < 0; w.stranger && f.BringsContent() && f.Members[0].Owner == nil {
			w.add(-likely, 0, "")
		}
		return
	}
	// The unknown side is likeliest one of the object's other managers, or else a known side again.
	best, why := 0, ""
	for _, name := range slices.Concat(f.OtherManagers(), f.Writers()) {
		if points, reason := namePoints(name, nil, w.Process); points > best {
			best, why, w.Manager = points, reason, name
		}
	}
	w.Inferred = true
	w.add(best, measure.Watch, why)
	// New content from nobody in particular is far likelier a user's than the operator's.
	if f.BringsContent() {
		w.add(-conclusive, 0, "")
	}
	if names := w.Process.Names(); w.Manager == "" && len(names) > 0 {
		w.Manager = names[0]
	}
}

// weighConcern looks for signs that the process deals with the objects at all, as their writer or not.
func (w *Writer) weighConcern(m *Matcher, f *changes.Flow) {
	p, first, mentions := w.Process, f.Members[0], LogNames(w.Process, f)
	if mentions > 0 {
		w.add(hint, measure.Log, fmt.Sprintf("its log names them or their owner %d times", mentions))
	}
	if w.Controller = controllerOf(p, f); w.Controller != nil {
		w.add(hint, measure.Metrics, "its controller "+w.Controller.Name+" is named after them or their owner")
	}
	reconciles := func(o *changes.Object) bool {
		return o != nil && (w.Controller != nil && w.Controller.Serves(o.Kind) || p.Mentions(o.Key) >= fewMentions)
	}
	// A status belongs to its kind's controller. One of a child's managers is its owner's controller,
	// so where all of them are in the flow, that is too.
	allInFlow := len(f.OtherManagers()) == 0
	sole := allInFlow && len(f.Writers()) == 1
	amongThem := sole || allInFlow && w.Side.Writer != "" && p.Requests(nil).Known()
	ownsStatus, ownsChild := f.InStatus() && reconciles(first.Object), !f.InStatus() && amongThem && reconciles(first.Owner)
	hasController := f.InStatus() || first.Owner != nil
	if ownsStatus || ownsChild {
		w.add(telling, 0, "")
	} else if sole && hasController && w.keepsStep(f) {
		w.stranger = false
		w.add(telling, measure.Metrics, "it makes one reconcile, with such a write, for each change")
	}
	servesOtherKinds := len(p.Controllers) > 0 && w.Controller == nil &&
		!slices.ContainsFunc(p.Controllers, func(c *measure.Controller) bool { return c.Rate() > 0 && m.KindOf(c) == "" })
	if servesOtherKinds && mentions == 0 && hasController {
		w.add(-likely, 0, "")
	}
}

// keepsStep reports whether a controller that never rests reconciles once for each change, and the process writes as often.
func (w *Writer) keepsStep(f *changes.Flow) bool {
	return Sent(w.Process, w.Side).Rate() >= (1-threshold.InStep)*f.Rate() &&
		slices.ContainsFunc(w.Process.Controllers, func(c *measure.Controller) bool {
			return c.BusyWith(f.Size()) >= threshold.Occupied && InStep(c.Rate(), f.Rate())
		})
}

// InStep reports whether there is about one reconcile for each change.
func InStep(reconciles, changes float64) bool {
	return math.Abs(reconciles-changes) <= threshold.InStep*changes
}

// peers returns the managers of a flow's first object. For a flow in the status
// those are the status's, since an operator may apply it under a name of its own.
func peers(f *changes.Flow) []string {
	names := f.Writers()
	for _, m := range f.Members[0].Managers {
		if !f.InStatus() || m.GetSubresource() == "status" {
			names = append(names, m.GetName())
		}
	}
	return names
}

// Audited returns the audit log's requests that are of the sort behind a side's events.
func Audited(audit *measure.Audit, f *changes.Flow, side changes.Side) (found []*measure.Requests) {
	names := map[code.Verb]string{code.Post: "create", code.Put: "update", code.Patch: "patch", code.Delete: "delete"}
	verbs, subresource := verbsOf(side), side.Steps[0].Subresource()
	for _, m := range f.Members {
		for _, r := range audit.WritesTo(m.Key) {
			if r.Subresource == subresource && slices.ContainsFunc(verbs, func(v code.Verb) bool { return names[v] == r.Verb }) {
				found = append(found, r)
			}
		}
	}
	return found
}

func (w *Writer) weighAudit(f *changes.Flow, audit *measure.Audit) {
	var own, foreign int
	writers := f.Writers()
	for _, r := range Audited(audit, f, w.Side) {
		// A user agent that is no known side's name may belong to any.
		isSide := r.Manager == w.Side.Writer || !slices.Contains(writers, r.Manager)
		switch {
		case isSide && r.IsBy(w.Process):
			own += r.Succeeded - r.Repeats
		case isSide:
			foreign += r.Succeeded - r.Repeats
		}
	}
	expected := min(float64(w.Side.Count), f.Rate()*audit.Seconds()/2)
	switch {
	case own > 0 && float64(own) >= threshold.Most*expected:
		w.add(telling, measure.AuditLog, fmt.Sprintf("the audit log has %d such writes by its service account", own))
	case foreign > 1:
		// It may still be the process: operators impersonate, and borrow tokens.
		w.add(-hint, 0, "")
	}
}
