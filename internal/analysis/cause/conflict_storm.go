package cause

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/account"
	"github.com/churnctl/churnctl/internal/analysis/changes"
	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/inventory"
	"github.com/churnctl/churnctl/internal/analysis/match"
	"github.com/churnctl/churnctl/internal/analysis/measure"
	"github.com/churnctl/churnctl/internal/analysis/prose"
	"github.com/churnctl/churnctl/internal/extract/stacks"
	"github.com/churnctl/churnctl/internal/report"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

var conflictStorm = label{
	Cause: report.Cause{
		Name:  "conflict-storm",
		Title: "conflict storm",
		Explanation: "An update carries the resourceVersion that the reconcile read. If the object changes faster than the reconcile gets from " +
			"the read to the write, the write is refused with 409, and all the work before it is done again.",
		Signature:  "A large share of the updates get 409, and it goes on.",
		LookAlike:  "A few conflicts under load.",
		Fix:        "Patch the fields instead of updating the object, skip the write when nothing changed, and do slow work before the read that the write depends on.",
		Mitigation: "Slow or pause the other writer, whose own work then waits. More CPU for the operator also helps, as it shortens the race.",
	},
	fits: only(account.Conflicting),
	describe: func(f *Finding) {
		s, contended := f.Symptom, f.contended()
		rivals := f.listContended(contended)
		f.Summary = named(f.ledger) + " loses the race to update" + cmp.Or(objectsPhrase(" ", f.Objects), " its objects")
		if len(rivals) > 0 {
			f.Summary += " to " + managers(rivals)
		}
		f.Summary += fmt.Sprintf(" and retries, %s times a second.", prose.Rate(s.Rate))
		if f.account.Traffic.Conflicts.Known() {
			f.evidence("%.0f%% of its %s updates a second are refused with 409", 100*s.Share, prose.Rate(s.Rate/s.Share))
		} else {
			f.evidence("its log has %d conflicts", measure.Lines(f.Process.Tallies(churnv1.LogLine_KIND_CONFLICT)))
		}
		f.setLine(f.refusedLine(contended))
		f.Loop = []string{"read", "work", cmp.Or(f.Call, "update"), "409 Conflict", "retry"}
		f.nameRedoneWork()
	},
}

// listContended sets the objects, and returns the other managers that write them.
func (f *Finding) listContended(contended []*changes.Object) (rivals []string) {
	isOwn := func(manager string) bool { return slices.Contains(f.Process.Names(), manager) }
	for _, o := range contended[:min(len(contended), maxObjects)] {
		object := Changed(o, f.books.Audit)
		rivals = append(rivals, slices.DeleteFunc(slices.Clone(object.Writers), isOwn)...)
		for _, m := range o.Managers {
			if isOwn(m.GetName()) && !slices.Contains(object.Writers, m.GetName()) {
				object.Writers = append(object.Writers, m.GetName())
			}
		}
		f.Objects = append(f.Objects, object)
	}
	if len(contended) == 0 {
		f.Objects = loggedKeys(f.Process.Tallies(churnv1.LogLine_KIND_CONFLICT), "")
	}
	return slices.Compact(slices.Sorted(slices.Values(rivals)))
}

// nameRedoneWork names the work that each attempt repeats, if that is where the CPU goes.
func (f *Finding) nameRedoneWork() {
	if f.HotPath == nil {
		f.HotPath = HotPath(f.books.Code, f.Process, f.Process.Split.In(f.Symptom.Parts...))
	}
	// The work is where the hot path leaves the write's or, without that, where it ends.
	i := slices.IndexFunc(f.HotPath, func(h report.HotFrame) bool {
		return !slices.ContainsFunc(f.RootCause, func(frame stacks.Frame) bool { return frame.Function == h.Function })
	})
	if len(f.RootCause) == 0 {
		i = len(f.HotPath) - 1
	}
	if i > 0 && f.HotPath[i].Share >= hotStep && !f.inKubernetes() {
		name := stacks.Short(f.HotPath[i].Function)
		f.Summary += fmt.Sprintf(" Each attempt runs %s again, which is %.0f%% of its CPU.", name, 100*f.HotPath[i].Share)
		f.Fix = fmt.Sprintf("Run %s once, before the read that the write depends on, and patch the fields instead of updating the object.", name)
	}
}

var conflictText = regexp.MustCompile(`cannot be fulfilled on ([a-z0-9]+)[^ ]* \\?"([^"\\]+)`)

// contended returns the changing objects whose updates are refused, by the audit log or the log,
// or else those that others change and the workers deal with. The most contended come first.
func (f *Finding) contended() []*changes.Object {
	// lost counts the conflicts by name, then by resource.
	lost := map[string]map[string]int{}
	note := func(resource, name string, n int) {
		if lost[name] == nil {
			lost[name] = map[string]int{}
		}
		lost[name][resource] += n
	}
	for _, r := range f.books.Audit.By(f.Process) {
		note(r.Resource, r.Name, r.Conflicts)
	}
	for _, t := range f.Process.Tallies(churnv1.LogLine_KIND_CONFLICT) {
		for _, line := range t.Lines {
			if m := conflictText.FindStringSubmatch(line.GetError() + line.GetMessage()); m != nil {
				note(m[1], m[2], 1)
			}
		}
	}
	weight := map[*changes.Object]int{}
	for _, o := range f.books.History.Objects {
		for resource, count := range lost[o.Name] {
			if count > 0 && o.Count > 0 && inventory.IsResourceOf(resource, o.Kind) {
				weight[o] += count
			}
		}
	}
	if len(weight) == 0 {
		weight = f.ledger.ChangedByOthers()
	}
	objects := slices.SortedFunc(maps.Keys(weight), func(a, b *changes.Object) int {
		return cmp.Or(cmp.Compare(weight[b], weight[a]), a.Compare(b.Key))
	})
	return slices.DeleteFunc(slices.Clone(objects), func(o *changes.Object) bool {
		return o.Kind != objects[0].Kind || isRare(weight[o], weight[objects[0]])
	})
}

func (f *Finding) refusedLine(contended []*changes.Object) match.Line {
	p := f.Process
	verbs, refused := failingVerbs(p, measure.Conflicted, measure.Updates...), f.books.Audit.By(p)
	refused = slices.DeleteFunc(refused, func(r *measure.Requests) bool { return r.Conflicts < 2 })
	sites := slices.DeleteFunc(slices.Clone(p.Sites), func(s *measure.Site) bool {
		wrongVerb := !s.Writes() || s.Verb != code.Unknown && !slices.Contains(verbs, s.Verb)
		wrongKind := s.Resource != "" && len(contended) > 0 && !inventory.IsResourceOf(s.Resource, contended[0].Kind)
		return wrongVerb || wrongKind || len(refused) > 0 && !s.Reach.Reaches(refused[0].Subresource)
	})
	// An operator writes the status of what it reconciles, and a line under a retry helper expects to lose.
	suspicion := func(s *measure.Site) (n int) {
		if s.Retried {
			n += 2
		}
		if s.WritesStatus() {
			n++
		}
		return n
	}
	slices.SortStableFunc(sites, func(a, b *measure.Site) int { return cmp.Compare(suspicion(b), suspicion(a)) })
	return f.failingLine(sites, f.Symptom.Rate)
}
