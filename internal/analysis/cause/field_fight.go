package cause

import (
	"fmt"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/account"
	"github.com/churnctl/churnctl/internal/analysis/changes"
	"github.com/churnctl/churnctl/internal/analysis/convention"
	"github.com/churnctl/churnctl/internal/analysis/graph"
	"github.com/churnctl/churnctl/internal/analysis/match"
	"github.com/churnctl/churnctl/internal/analysis/prose"
	"github.com/churnctl/churnctl/internal/report"
)

var fieldFight = label{
	Cause: report.Cause{
		Name:  "field-fight",
		Title: "field fight",
		Explanation: "Two writers, or two desired states inside one, disagree about a field. Each sees the other's value as drift " +
			"and puts its own back.",
		Signature: "A field goes A, B, A, again and again, and no outside change accounts for it. Two managers that take turns on a spec field count at any pace.",
		LookAlike: "Writers on separate fields, one repair of drift, and numbers that rise and fall during a rollout or under an autoscaler.",
		Fix: "Give the field one owner. Leave it out of the desired state or carry the live value over, " +
			"or use server-side apply so that each writer sets only its own fields.",
		Mitigation: "Make one side leave the field alone, by its settings or by scaling it to zero. That side's other work stops too.",
	},
	fits: func(s *account.Symptom) fit { return when(!marksEachTry(s), loopOf(changes.Fight, changes.Flip)(s)) },
	describe: func(f *Finding) {
		n := f.describeLoop()
		field := n.Fields[0]
		inLoop, all := counts(n)
		f.evidence("%d of %d changes take %s back and forth", inLoop, all, field)
		if writers := writersOf(n); len(writers) > 1 {
			f.Summary = fmt.Sprintf("%s keep undoing each other's %s on %s, %s.", managers(writers), field, subject(n), often(n))
			f.adviseOnFight(n, writers)
		} else if installs := installsIn(n); len(installs) > 1 {
			f.Summary = fmt.Sprintf("%s keeps flipping %s of %s, %s. It runs more than once: as %s.", writer(n), field, subject(n), often(n), prose.List(installs))
			f.Fix = "Give each install objects of its own, by its class, label selector or namespaces, so that no two take the same."
			f.Mitigation = "Scale one of the installs to zero. The objects that only it takes then go unmanaged."
		} else {
			f.Summary = fmt.Sprintf("%s keeps flipping %s of %s between desired states, %s.", writer(n), field, subject(n), often(n))
			f.adviseOnFlip(field)
		}
		f.support(n)
	},
}

// installsIn names the installs of one program that write a flow, or may.
func installsIn(n *graph.Node) (names []string) {
	processes := slices.Clone(n.Candidates)
	for _, w := range append([]*match.Writer{n.Writer}, n.CoWriters...) {
		if w != nil {
			processes = append(processes, w.Process)
		}
	}
	for i, p := range processes {
		if i == 0 || match.AreInstalls(processes[0], p) {
			names = append(names, p.Name())
		}
	}
	return names
}

// adviseOnFight speaks to the side that can give way, which Kubernetes cannot.
func (f *Finding) adviseOnFight(n *graph.Node, writers []string) {
	field := n.Fields[0]
	others := slices.DeleteFunc(slices.Clone(writers), convention.IsComponent)
	if len(others) > 0 && len(others) < len(writers) {
		owner := "Kubernetes"
		if field == "spec.replicas" && n.Kind() != "ReplicaSet" {
			owner = "A HorizontalPodAutoscaler"
		} else if n.Kind() == "ClusterRole" {
			owner = "For a ClusterRole with an aggregationRule, Kubernetes"
		}
		f.Fix = fmt.Sprintf("%s sets %s, so leave it out of what %s writes: take it out of the manifest, or carry the live value over.", owner, field, managers(others))
		f.Mitigation = fmt.Sprintf("Have %s ignore the field, or pause it for this object, which then gets none of its other changes.", managers(others))
		return
	}
	side := "one of them"
	if n.Writer != nil && n.Writer.Named() {
		side = managers([]string{n.Writer.Manager})
	}
	f.Fix = fmt.Sprintf("Give %s one owner. In %s, leave it out of the desired state or carry the live value over, unless the other side is wrong to set it.", field, side)
}

func (f *Finding) adviseOnFlip(field string) {
	if f.inKubernetes() {
		return
	}
	f.Fix = fmt.Sprintf("Work out one desired value for %s and write it once in each reconcile. Look for two parts, or two owners, that build the same object.", field)
	f.Mitigation = "Change the owner's settings so that only one of the two states applies, or scale the operator to zero, which leaves its objects unmanaged."
}
