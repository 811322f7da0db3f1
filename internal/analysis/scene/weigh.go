package scene

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/churn"
	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/process"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// tie weighs the evidence that a process is one side of a loop. It returns nil if it cannot be.
func (s *Scene) tie(l *Loop, side churn.Side, p *process.Process) *Tie {
	rate := l.Rate() * float64(len(side.Steps)) / float64(len(l.Steps))
	sent := p.Requests(process.Succeeded, verbsOf(side)...)
	if sent.Known() && sent.Increase() < keepsUp*rate*min(sent.Seconds(), l.Seconds()) || rate >= 1 && p.HasCores && p.Cores < rate*minCPUPerWrite {
		return nil
	}
	t := &Tie{Process: p, Side: side, Manager: side.Writer}
	t.weighName(l)
	t.weighAudit(l, s.Audit)
	if sent.Known() {
		t.add(hint, fmt.Sprintf("it sends %.3g such writes a second", sent.Rate()))
	}
	t.weighConcern(s, l)
	if len(l.Members[0].Managers()) == 0 {
		// Without managedFields no name speaks for a pod or against it, and the only one at hand was brought for a reason.
		if t.add(hint, ""); len(s.Processes) == 1 {
			t.add(hint, "")
		}
	}
	// No trace can make up for this, and the search is the costly part.
	if t.odds < -hint {
		return nil
	}
	t.weighLine(s.Code, l)
	if t.Site != nil {
		t.Controller = cmp.Or(controllerAt(p, t.Site.Part), t.Controller)
	}
	if t.Controller == nil && len(p.Controllers) > 0 && (t.Site == nil || t.Site.Part.Kind == code.Pass) {
		misfit := func(c *process.Controller) float64 {
			return math.Abs(math.Log((c.Rate()+0.01)/(l.Rate()+0.01))) - c.Busy
		}
		t.Controller = slices.MinFunc(p.Controllers, func(a, b *process.Controller) int { return cmp.Compare(misfit(a), misfit(b)) })
	}
	return t
}

// minCPUPerWrite is, in seconds, less than any client needs to send a request.
const minCPUPerWrite = 100e-6

func verbsOf(side churn.Side) []code.Verb {
	switch step := side.Steps[0]; {
	case step.GetType() == churnv1.Change_TYPE_DELETED:
		return []code.Verb{code.Delete}
	case step.Applied():
		return []code.Verb{code.Patch}
	case step.GetType() == churnv1.Change_TYPE_ADDED:
		return []code.Verb{code.Post}
	}
	return []code.Verb{code.Put, code.Patch}
}

func (t *Tie) weighName(l *Loop) {
	suspects := l.Suspects()
	if t.Side.Writer != "" {
		t.add(nameOdds(t.Side.Writer, peers(l), t.Process))
		// An object's spec is its users' to write.
		if t.stranger = t.odds < 0; t.stranger && l.Pattern == churn.Drift && l.Substantive && l.Members[0].Owner == nil {
			t.add(-likely, "")
		}
		return
	}
	// The unknown side is likeliest one of the object's other managers, or else a known side again.
	best, why := 0, ""
	for _, name := range slices.Concat(suspects, l.Writers()) {
		if odds, reason := nameOdds(name, nil, t.Process); odds > best {
			best, why, t.Manager = odds, reason, name
		}
	}
	t.Inferred = true
	t.add(best, why)
	// New content from nobody in particular is far likelier a user's than the operator's.
	if l.Pattern == churn.Drift && l.Substantive {
		t.add(-conclusive, "")
	}
	if names := Names(t.Process); t.Manager == "" && len(names) > 0 {
		t.Manager = names[0]
	}
}

// weighConcern looks for signs that the process deals with the objects at all, as their writer or not.
func (t *Tie) weighConcern(s *Scene, l *Loop) {
	p, m := t.Process, l.Members[0]
	if reason := logsName(p, l.Loop); reason != "" {
		t.add(hint, reason)
	}
	if t.Controller = controllerOf(p, l.Loop); t.Controller != nil {
		t.add(hint, "its controller "+t.Controller.Name+" is named after them or their owner")
	}
	reconciles := func(o *churn.Object) bool {
		return o != nil && (t.Controller != nil && t.Controller.Serves(o.Kind) || p.Mentions(o.Key) >= 3)
	}
	// A status belongs to its kind's controller. One of a child's managers is its owner's controller,
	// so where all of them are in the loop, that is too.
	sole := len(l.Suspects()) == 0 && len(l.Writers()) == 1
	among := sole || len(l.Suspects()) == 0 && t.Side.Writer != "" && p.Requests(nil).Known()
	if l.InStatus() && reconciles(m.Object) || reconciles(m.Owner) && among && !l.InStatus() {
		t.add(telling, "")
	} else if sole && (l.InStatus() || m.Owner != nil) && t.keepsStep(l) {
		t.stranger = false
		t.add(telling, "it makes one pass, with such a write, for each change")
	}
	elsewhere := !slices.ContainsFunc(p.Controllers, func(c *process.Controller) bool { return c.Rate() > 0 && s.KindOf(c) == "" })
	if len(p.Controllers) > 0 && elsewhere && t.Controller == nil && logsName(p, l.Loop) == "" && (l.InStatus() || m.Owner != nil) {
		t.add(-likely, "")
	}
}

// keepsStep reports whether a controller that never rests makes a pass for each change, and the process writes at least as often.
func (t *Tie) keepsStep(l *Loop) bool {
	return t.Process.Requests(process.Succeeded, verbsOf(t.Side)...).Rate() >= 0.85*l.Rate() &&
		slices.ContainsFunc(t.Process.Controllers, func(c *process.Controller) bool {
			return c.BusyWith(len(l.Members)) >= process.Occupied && inStep(c, l.Rate())
		})
}

// peers returns the managers of a loop's first object. For a loop in the status
// those are the status's, since an operator may apply it under a name of its own.
func peers(l *Loop) []string {
	names := l.Writers()
	for _, m := range l.Members[0].Managers() {
		if !l.InStatus() || m.GetSubresource() == "status" {
			names = append(names, m.GetName())
		}
	}
	return names
}

func (t *Tie) weighAudit(l *Loop, audit *Audit) {
	step, writes := t.Side.Steps[0], 0
	verbs := map[code.Verb]string{code.Post: "create", code.Put: "update", code.Patch: "patch", code.Delete: "delete"}
	var others bool
	for _, m := range l.Members {
		for _, w := range audit.To(m.Object) {
			if (w.Subresource == "status") != step.ViaStatus() || !slices.ContainsFunc(verbsOf(t.Side), func(v code.Verb) bool { return verbs[v] == w.Verb }) {
				continue
			}
			switch isSide := w.Manager == t.Side.Writer || t.Side.Writer == "" && !slices.Contains(l.Writers(), w.Manager); {
			case !w.IsBy(t.Process):
				others = others || isSide && w.Succeeded > 1
			case isSide || !others && !slices.Contains(l.Writers(), w.Manager):
				writes += w.Succeeded - w.Repeats
			}
		}
	}
	if float64(writes) >= keepsUp*min(float64(len(t.Side.Steps)), l.Rate()*audit.Seconds/2) && writes > 0 {
		t.add(telling, fmt.Sprintf("the audit log has %d such writes by its service account", writes))
	} else if others {
		// It may still be the process: operators impersonate, and borrow tokens.
		t.add(-hint, "")
	}
}
