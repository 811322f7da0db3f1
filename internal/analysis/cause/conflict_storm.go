package cause

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/churn"
	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/inventory"
	"github.com/churnctl/churnctl/internal/analysis/process"
	"github.com/churnctl/churnctl/internal/analysis/prose"
	"github.com/churnctl/churnctl/internal/analysis/scene"
	"github.com/churnctl/churnctl/internal/extract/stacks"
	"github.com/churnctl/churnctl/internal/report"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

const (
	// stormShare: a pass of two or three writes of which one always loses comes
	// to a third or a half. A busy, healthy operator loses a few in a hundred.
	stormShare = 0.25
	// stormCount keeps a handful of conflicts in a quiet window from being a storm.
	stormCount, stormRate = 5, 0.3
)

var conflictStorm = detector{
	Cause: report.Cause{
		Name:  "conflict-storm",
		Title: "conflict storm",
		Explanation: "An update carries the resourceVersion that the pass read. If the object changes faster than the pass gets from " +
			"the read to the write, the write is refused with 409, and all the work before it is done again.",
		Signature:  "A quarter or more of the updates get 409, and it goes on.",
		LookAlike:  "A few conflicts under load.",
		Fix:        "Patch the fields instead of updating the object, skip the write when nothing changed, and do slow work before the read that the write depends on.",
		Mitigation: "Slow or pause the other writer, whose own work then waits. More CPU for the operator also helps, as it shortens the race.",
	},
	process: func(q *inquiry, p *process.Process) []*Finding {
		storm := q.conflictsOf(p)
		if storm.count < stormCount || storm.rate < stormRate || storm.share < stormShare {
			return nil
		}
		return []*Finding{q.storm(p, storm)}
	},
}

type conflicts struct {
	count, rate, share float64
	evidence           string
	// reach is where the refused writes go, if the audit log tells.
	reach code.Reach
}

func (q *inquiry) conflictsOf(p *process.Process) conflicts {
	var c conflicts
	var updates float64
	for _, w := range q.Audit.By(p) {
		if w.Verb == "update" || w.Verb == "patch" {
			c.count, updates = c.count+float64(w.Conflicts), updates+float64(w.Total())
		}
		if w.Conflicts > 1 && c.reach == code.Either {
			if c.reach = code.Body; w.Subresource == "status" {
				c.reach = code.Status
			}
		}
	}
	refused, all := p.Requests(process.Conflicted, code.Put, code.Patch), p.Requests(nil, code.Put, code.Patch)
	switch {
	case all.Known() && !refused.Steady():
		return conflicts{}
	case all.Known():
		c.count, c.rate, updates = refused.Increase(), refused.Rate(), all.Increase()
	case updates > 0:
		c.rate = c.count / q.Audit.Seconds
	default:
		return loggedConflicts(p)
	}
	c.share = c.count / max(1, updates)
	c.evidence = fmt.Sprintf("%.0f of its %.0f updates (%.0f%%) were refused with 409", c.count, updates, 100*c.share)
	return c
}

// loggedConflicts has no count of the writes that succeed but a trace's, so it asks for one key that loses every second.
func loggedConflicts(p *process.Process) conflicts {
	tallies := p.Tallies(churnv1.LogLine_KIND_CONFLICT)
	if len(tallies) == 0 || tallies[0].Rate() < 1 || tallies[0].Seconds() < 3 {
		return conflicts{}
	}
	t := tallies[0]
	share := t.Rate() / max(t.Rate(), p.TracedRate(p.Updates()))
	return conflicts{count: float64(len(t.Lines)), rate: t.Rate(), share: share, evidence: fmt.Sprintf("its log has %d conflicts on %s in %.0f s", len(t.Lines), t.Key, t.Seconds())}
}

func (q *inquiry) storm(p *process.Process, storm conflicts) *Finding {
	f := newFinding(p, failing(p), report.High)
	contended := q.contended(p, f.controller)
	f.Follows = q.driving(p, f.controller)
	f.Summary = fmt.Sprintf("%s loses the race to update", named(f.controller))
	var rivals []string
	for _, o := range contended[:min(len(contended), maxObjects)] {
		object := Changed(o, q.Audit)
		rivals = append(rivals, slices.DeleteFunc(slices.Clone(object.Writers), func(w string) bool { return slices.Contains(scene.Names(p), w) })...)
		for _, m := range o.Managers() {
			if slices.Contains(scene.Names(p), m.GetName()) && !slices.Contains(object.Writers, m.GetName()) {
				object.Writers = append(object.Writers, m.GetName())
			}
		}
		f.Objects = append(f.Objects, object)
	}
	if len(contended) == 0 {
		f.Objects = loggedKeys(p.Tallies(churnv1.LogLine_KIND_CONFLICT), "")
	}
	f.Summary += cmp.Or(objectsPhrase(f.Objects), " its objects")
	if rivals = slices.Compact(slices.Sorted(slices.Values(rivals))); len(rivals) > 0 {
		f.Summary += " to " + managers(rivals)
	}
	f.Summary += fmt.Sprintf(" and retries, %s times a second.", prose.Rate(storm.rate))
	f.Evidence = append(f.Evidence, storm.evidence)
	f.setLine(q.Code, q.refusedLine(p, storm, contended))
	f.Loop = []string{"read", "work", cmp.Or(f.Call, "update"), "409 Conflict", "retry"}
	if len(f.Parts) == 0 {
		f.Parts = p.Split.Work()[:min(1, len(p.Split.Work()))]
	}
	f.redone(q.Code)
	return f
}

// redone names the work that each attempt repeats, if that is where the CPU goes.
func (f *Finding) redone(x *code.Index) {
	hot := HotPath(x, f.Process, f.Parts)
	onPath := func(h report.HotFrame) bool {
		return slices.ContainsFunc(f.RootCause, func(frame stacks.Frame) bool { return frame.Function == h.Function })
	}
	// The work is where the hot path leaves the write's or, without that, where it ends.
	i := slices.IndexFunc(hot, func(h report.HotFrame) bool { return !onPath(h) })
	if len(f.RootCause) == 0 {
		i = len(hot) - 1
	}
	if i > 0 && hot[i].Share >= 0.25 {
		name := stacks.Short(hot[i].Function)
		f.Summary += fmt.Sprintf(" Each attempt runs %s again, which is %.0f%% of its CPU.", name, 100*hot[i].Share)
		f.Fix = fmt.Sprintf("Run %s once, before the read that the write depends on, and patch the fields instead of updating the object.", name)
	}
}

var conflictText = regexp.MustCompile(`cannot be fulfilled on ([a-z0-9]+)[^ ]* \\?"([^"\\]+)`)

// contended returns the changing objects whose updates are refused: by the audit log, the log, or the controller's kind.
func (q *inquiry) contended(p *process.Process, c *process.Controller) []*churn.Object {
	// lost counts the conflicts by name, then by resource.
	lost := map[string]map[string]int{}
	note := func(resource, name string, n int) {
		if lost[name] == nil {
			lost[name] = map[string]int{}
		}
		lost[name][resource] += n
	}
	for _, w := range q.Audit.By(p) {
		note(w.Resource, w.Name, w.Conflicts)
	}
	for _, line := range p.Logs {
		if line.GetKind() != churnv1.LogLine_KIND_CONFLICT {
			continue
		}
		if m := conflictText.FindStringSubmatch(line.GetError() + line.GetMessage()); m != nil {
			note(m[1], m[2], 1)
		}
	}
	weight := map[*churn.Object]int{}
	for _, o := range q.History.Objects {
		for resource, count := range lost[o.Name] {
			if len(o.Events) > 0 && inventory.IsResourceOf(resource, o.Kind) {
				weight[o] += count
			}
		}
	}
	objects := slices.DeleteFunc(slices.Clone(q.History.Objects), func(o *churn.Object) bool { return weight[o] == 0 })
	if len(objects) == 0 {
		objects = slices.Clone(q.Concerning(p, c))
		for _, o := range objects {
			for _, e := range o.Events {
				if slices.ContainsFunc(e.Writers(), func(w string) bool { return !slices.Contains(scene.Names(p), w) }) {
					weight[o]++
				}
			}
		}
	}
	slices.SortStableFunc(objects, func(a, b *churn.Object) int { return cmp.Compare(weight[b], weight[a]) })
	return slices.DeleteFunc(slices.Clone(objects), func(o *churn.Object) bool {
		return o.Kind != objects[0].Kind || weight[o] == 0 || 10*weight[o] < weight[objects[0]]
	})
}

func (q *inquiry) refusedLine(p *process.Process, storm conflicts, contended []*churn.Object) scene.Line {
	verbs := q.failingVerbs(p, process.Conflicted, code.Put, code.Patch)
	sites := slices.DeleteFunc(slices.Clone(p.Sites), func(s *process.Site) bool {
		wrongKind := s.Resource != "" && len(contended) > 0 && !inventory.IsResourceOf(s.Resource, contended[0].Kind)
		return !s.Writes() || s.Verb != code.Unknown && !slices.Contains(verbs, s.Verb) || wrongKind ||
			storm.reach != code.Either && s.Reach != code.Either && s.Reach != storm.reach
	})
	// An operator writes the status of what it reconciles, and a line under a retry helper expects to lose.
	suspicion := func(s *process.Site) (n int) {
		if s.Retried {
			n += 2
		}
		if s.Reach == code.Status {
			n++
		}
		return n
	}
	slices.SortStableFunc(sites, func(a, b *process.Site) int { return cmp.Compare(suspicion(b), suspicion(a)) })
	return q.failingLine(p, sites, storm.rate)
}
