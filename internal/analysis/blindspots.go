package analysis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/analysis/convention"
	"github.com/churnctl/churnctl/internal/analysis/inventory"
	"github.com/churnctl/churnctl/internal/analysis/measure"
	"github.com/churnctl/churnctl/internal/analysis/prose"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// blindSpots says where the watch was not looking, and which right would let it.
func (a *analysis) blindSpots() []string {
	s := a.Coverage
	blind := !s.AllButSecrets() || len(s.Unwatched) > 0 && len(a.Processes) == 0
	for _, p := range slices.Backward(a.Processes) {
		// What counts is where the watch was while the processes were observed.
		if a.Blind(p) {
			s, blind = p.Coverage, true
		}
	}
	const loose = "`churnctl record`, or `kubectl get KIND -A --watch --output-watch-events --show-managed-fields -o json`"
	switch {
	case !s.Watched && len(a.capture.Coverage) > 0:
		return []string{"A watch at the time of the other signals: the one given ran at another. Capture them together."}
	case !s.Watched:
		return []string{"Watch events, which tell what wakes an operator and who writes it. Get them with " + loose + "."}
	case !s.Everything && len(s.Kinds) == 0:
		return []string{"Watch events for the whole period: the watch has a gap, or ran for only a part of it. Capture again."}
	case !s.Everything:
		return []string{fmt.Sprintf("Changes of other kinds than %s. Get them with %s.", strings.Join(s.Kinds, ", "), loose)}
	case !blind || s.Assumed && len(a.findings) > 0:
		return nil
	}
	var lines []string
	unwatched := slices.Clone(s.Unwatched)
	// The kinds that a controller is named after, and custom ones, are the likeliest to matter.
	slices.SortStableFunc(unwatched, func(x, y *churnv1.Coverage_Resource) int { return cmp.Compare(a.interest(y), a.interest(x)) })
	for _, reason := range distinct(mapped(unwatched, (*churnv1.Coverage_Resource).GetReason)) {
		group := slices.DeleteFunc(slices.Clone(unwatched), func(r *churnv1.Coverage_Resource) bool { return r.GetReason() != reason })
		if s.Assumed && reason != measure.ReasonGap || reason == "forbidden" {
			lines = append(lines, a.rules(group, s.Assumed)...)
		} else {
			lines = append(lines, fmt.Sprintf("Changes of %s, which were not watched: %s.", prose.List(mapped(group, (*churnv1.Coverage_Resource).GetResource)), reason))
		}
	}
	if len(s.Namespaces) > 0 {
		lines = append(lines, fmt.Sprintf("Changes outside %s. Bind the right to list and watch with a ClusterRoleBinding.", prose.List(s.Namespaces)))
	}
	return lines
}

// worksOn is the greatest interest in a resource.
const worksOn = 3

func (a *analysis) interest(r *churnv1.Coverage_Resource) int {
	for _, p := range a.Processes {
		for _, c := range p.Controllers {
			if c.Rate() > 0 && c.Serves(r.GetKind()) {
				return worksOn
			}
		}
		if slices.ContainsFunc(p.Sites, func(s *measure.Site) bool { return inventory.IsResourceOf(s.Resource, r.GetKind()) }) {
			return worksOn
		}
	}
	switch group := r.GetGroup(); {
	case convention.IsCustom(group):
		return 2
	case group == "rbac.authorization.k8s.io" || group == "admissionregistration.k8s.io":
		return 1
	}
	return 0
}

// rules spells the RBAC rules that would let the watch see some resources.
func (a *analysis) rules(resources []*churnv1.Coverage_Resource, assumed bool) []string {
	var lines []string
	rest := slices.DeleteFunc(slices.Clone(resources), measure.IsSecrets)
	if groups := distinct(mapped(rest, func(r *churnv1.Coverage_Resource) string { return `"` + r.GetGroup() + `"` })); len(groups) > 0 {
		// The group of a kind that the operator is seen to work on is enough.
		shownGroups := 2
		if a.interest(rest[0]) == worksOn {
			shownGroups = 1
		}
		var spelled []string
		for _, group := range groups[:min(len(groups), shownGroups)] {
			in := slices.DeleteFunc(slices.Clone(rest), func(r *churnv1.Coverage_Resource) bool { return `"`+r.GetGroup()+`"` != group })
			spelled = append(spelled, fmt.Sprintf("`{apiGroups: [%s], resources: [%s], verbs: [list, watch]}`", group, strings.Join(mapped(in, (*churnv1.Coverage_Resource).GetResource), ", ")))
		}
		line := fmt.Sprintf("Changes of %d resources that the watch had no right to. A ClusterRole needs %s", len(rest), strings.Join(spelled, " and "))
		if len(groups) > shownGroups {
			line += fmt.Sprintf(", and the same for %d more groups", len(groups)-shownGroups)
		}
		lines = append(lines, line+".")
	}
	if len(rest) < len(resources) {
		why := "which the watch had no right to"
		if assumed {
			why = "as the watch file is taken to cover everything else"
		}
		lines = append(lines, "Changes of Secrets, "+why+". Watching them takes `{apiGroups: [\"\"], resources: [secrets], verbs: [list, watch]}`; their data is hashed at once.")
	}
	return lines
}
