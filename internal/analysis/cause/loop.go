package cause

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/churnctl/churnctl/internal/analysis/account"
	"github.com/churnctl/churnctl/internal/analysis/changes"
	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/graph"
	"github.com/churnctl/churnctl/internal/analysis/match"
	"github.com/churnctl/churnctl/internal/analysis/measure"
	"github.com/churnctl/churnctl/internal/analysis/prose"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
	"github.com/churnctl/churnctl/internal/analysis/timing"
	"github.com/churnctl/churnctl/internal/report"
)

// describeLoop fills in what all loops of writes share.
func (f *Finding) describeLoop() *graph.Node {
	n := f.Symptom.Node
	f.describeChanges(n)
	w := n.Writer
	if w == nil || !w.Firm() {
		f.atMost(report.Medium)
	}
	if w == nil {
		return n
	}
	f.setLine(w.Line)
	// controller-runtime has one client for all subresources, and the change tells which it was.
	if f.Call != "" && w.Side.Steps[0].Subresource() == "scale" {
		f.Call = strings.TrimSuffix(strings.TrimSuffix(f.Call, "Status"), "Scale") + "Scale"
	}
	f.Loop = f.closing(n)
	// Without metrics: a reconcile that writes its own object's status does so once.
	if f.PassesPerSecond == 0 && n.InStatus() && n.Pattern != changes.Flip && n.Pattern != changes.Fight {
		f.PassesPerSecond = n.Rate()
	}
	return n
}

// describeChanges fills in a flow's objects, fields and writers.
func (f *Finding) describeChanges(n *graph.Node) {
	var identities []string
	listed := map[*changes.Object]int{}
	for _, twin := range n.WithTwins() {
		writers := writersOf(twin)
		for _, m := range twin.Members {
			switch i, again := listed[m.Object]; {
			case again && i >= 0:
				f.Objects[i].Fields = slices.Concat(f.Objects[i].Fields, twin.Fields)
				f.Objects[i].Changes += m.Changes
			case again:
			case len(f.Objects) == maxObjects:
				listed[m.Object] = -1
				f.MoreObjects++
			default:
				o := changedObject(m.Object)
				o.Fields, o.Writers, o.Users, o.Changes = twin.Fields, writers, f.books.Audit.Users(m.Key), m.Changes
				listed[m.Object], f.Objects = len(f.Objects), append(f.Objects, o)
			}
		}
		identities = append(identities, identityOf(twin))
		f.MoreObjects += twin.Unlisted()
	}
	f.Identity, f.ChangesPerSecond, f.Window = slices.Min(identities), n.TotalRate(), report.Between(n.First, n.Last)
	for _, step := range n.Steps() {
		if field := step.Field; step.Object == n.Members[0].Object && field != nil {
			f.Change = &report.Change{Field: step.Path, Before: field.First.Before, After: field.First.After}
			break
		}
	}
}

// identityOf is a part of the fingerprint, so it must not change.
func identityOf(n *graph.Node) string {
	identity := n.Kind() + " " + strings.Join(n.Writers(), " ")
	if owner := n.Members[0].Owner; owner != nil {
		identity += " " + owner.Kind
	}
	if !n.Pattern.IsLifecycle() {
		identity += " " + n.Fields[0]
	}
	return identity
}

// inferredWriter returns who is taken for the side that leaves no mark in managedFields.
func inferredWriter(n *graph.Node) string {
	if w := n.Writer; w != nil && w.Inferred {
		// A process that also makes the objects has the creator's name.
		creates := func(s *measure.Site) bool { return s.Verb == code.Post && s.Calls > 0 }
		if n.Pattern.IsLifecycle() && len(n.Managers()) > 0 && slices.ContainsFunc(w.Process.Sites, creates) {
			return ""
		}
		return w.Manager
	}
	unknown := slices.ContainsFunc(n.Sides(), func(s changes.Side) bool { return s.Writer == "" })
	if others := n.OtherManagers(); unknown && !n.Pattern.IsLifecycle() && len(others) == 1 {
		return others[0]
	}
	return ""
}

func writersOf(n *graph.Node) []string {
	writers := n.Writers()
	if name := inferredWriter(n); name != "" && !slices.Contains(writers, name) {
		writers = append(writers, name)
		slices.Sort(writers)
	}
	return writers
}

// counts returns how many of a loop's changes were compared, and how many of all its objects' were, twins included.
func counts(n *graph.Node) (inLoop, all int) {
	for _, twin := range n.WithTwins() {
		inLoop += twin.Count - twin.NotCompared()
		for _, m := range twin.Members {
			for _, s := range m.Streams {
				all += int(math.Round(m.Scale() * float64(s.Count-s.NotCompared)))
			}
		}
	}
	return inLoop, all
}

// support adds the evidence that all loops of writes share, after the cause's own.
func (f *Finding) support(n *graph.Node) {
	w := n.Writer
	if w != nil && w.Correlated() && len(f.RootCause) > 0 {
		var skew string
		if offset := time.Duration(w.Fit.Offset).Abs(); offset > 100*time.Millisecond {
			skew = fmt.Sprintf(", with the clocks %.1f s apart", offset.Seconds())
		}
		f.evidence("%d of %d events arrive within %d ms of the return of the %s at line %d%s; chance would give %.0f",
			w.Fit.Matched, w.Fit.Events, timing.Tolerance.Milliseconds(), cmp.Or(f.Call, "call"),
			f.RootCause[len(f.RootCause)-1].Line, skew, w.Fit.Chance)
	}
	if name := inferredWriter(n); name != "" && !slices.Contains(n.Writers(), name) {
		why := "removing or reordering a field leaves no mark in managedFields"
		if len(n.Members[0].Managers) == 0 {
			why = "the events have no managedFields"
		}
		f.evidence("the writer `%s` is inferred: %s", name, why)
	}
	if n.Why != "" {
		f.evidence("each write brings on the next: %s", n.Why)
	}
	if n.OnTimer {
		f.atMost(report.Medium)
		f.evidence("a timer brings the writes, but each is a real change, which is stored and wakes all who watch these objects")
	}
	f.supportWriter(n)
	if n.Unlisted() > 0 {
		f.atMost(report.Medium)
		f.evidence("the objects are too many for a summary, so %d stand for the rest", len(n.Members))
	}
	// The first change of an object never has a version to be compared with.
	if missed := n.NotCompared(); missed > 2*n.Size() {
		f.evidence("%d more changes were not compared, and are counted as the same", missed)
	}
	for _, victim := range f.Symptom.Victims {
		if n.Writes(victim.Process) {
			f.evidence("%s also writes in this loop, at %.2f cores", victim.Name(), victim.Cores.Min)
		} else {
			f.evidence("it also wakes %s, which is not at fault and uses %.2f cores", victim.Name(), victim.Cores.Min)
		}
	}
	f.noteEchoes(n)
}

func (f *Finding) supportWriter(n *graph.Node) {
	var names []string
	for _, p := range n.Candidates {
		names = append(names, p.Name())
	}
	switch w := n.Writer; {
	case w != nil:
		f.evidence("the %s is the writer: %s", w.Process.Noun(), strings.Join(w.Reasons(), ", and "))
		if len(w.Partners) > 0 {
			f.evidence("the first %d of the candidates also write these changes", len(w.Partners))
		}
	case len(names) > 0:
		f.evidence("%s may be the writer, but the data does not settle it", prose.List(names))
	default:
		f.evidence("nothing links the writer to a captured pod")
	}
}

func (f *Finding) noteEchoes(n *graph.Node) {
	byKind := map[string]int{}
	total := 0
	for _, echo := range n.Echoes {
		byKind[echo.Kind()], total = byKind[echo.Kind()]+echo.Count, total+echo.Count
	}
	if total >= threshold.Repeats {
		f.evidence("%d more changes of %s objects only follow from it", total, prose.List(changes.Commonest(byKind)))
	}
}

// nameAuditedPod names the pod of a loop's only writer, if that was not captured and the audit log tells.
func (f *Finding) nameAuditedPod() {
	n := f.Symptom.Node
	if f.Process != nil || f.Symptom.Kind != account.Looping || len(n.Candidates) > 0 || len(n.Writers()) > 1 {
		return
	}
	client, found := busiestClient(match.Audited(f.books.Audit, n.Flow, n.Sides()[0]))
	if pod, ok := f.books.Inventory.PodOf(client.User, client.Pod); found && ok {
		f.Namespace, f.Pod = pod.Namespace, pod.Name
		f.Evidence = slices.DeleteFunc(f.Evidence, func(line string) bool { return strings.HasPrefix(line, "nothing links") })
		f.evidence("the audit log has these writes under %s, which is the pod's service account", client.User)
	}
}

// busiestClient returns who made most of some successful requests.
func busiestClient(requests []*measure.Requests) (client measure.Client, found bool) {
	counts := map[string]int{}
	for _, r := range requests {
		counts[r.User] += r.Succeeded
	}
	if len(counts) == 0 {
		return client, false
	}
	user := changes.Commonest(counts)[0]
	return requests[slices.IndexFunc(requests, func(r *measure.Requests) bool { return r.User == user })].Client, true
}

// mutators names the webhook configurations that change a flow's objects, and says whether the audit log proves it.
func (f *Finding) mutators(n *graph.Node) (names []string, proven bool) {
	for _, m := range n.Members {
		for _, r := range f.books.Audit.WritesTo(m.Key) {
			names = append(names, r.MutatedBy...)
		}
	}
	if proven = len(names) > 0; !proven {
		for _, hook := range f.books.Inventory.Mutators(n.Kind()) {
			names = append(names, hook.Configuration.Name)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names))), proven
}

// blameWebhook says which mutating webhook changes what the writer sends, or may do. It reports whether one does.
func (f *Finding) blameWebhook(n *graph.Node) (configuration string, proven bool) {
	names, proven := f.mutators(n)
	if len(names) == 0 {
		return "", false
	}
	configuration = "MutatingWebhookConfiguration " + prose.List(names)
	if proven {
		f.evidence("the audit log shows that %s changes each %s as it is written", configuration, n.Kind())
	} else {
		f.evidence("%s is called for each %s, and what it changes is put down to the writer", configuration, n.Kind())
	}
	return configuration, proven
}
