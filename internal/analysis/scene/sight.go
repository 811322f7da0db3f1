package scene

import (
	"cmp"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/analysis/capture"
	"github.com/churnctl/churnctl/internal/analysis/process"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// Sight is where the watch was looking. The absence of changes is evidence only there.
type Sight struct {
	// Watched says that there was a watch at all, from Start to End.
	Watched    bool
	Start, End int64
	// Everything says that all resources but Unwatched were watched. If not, only Kinds were.
	Everything bool
	Kinds      []string
	Unwatched  []*churnv1.Coverage_Resource
	// Namespaces is empty when all were watched.
	Namespaces []string
	Assumed    bool
	// Census counts each kind's objects, where the watcher could.
	// MostCustom is the largest count of a kind that is not Kubernetes' own.
	Census     map[string]int
	MostCustom int
}

func sightOf(coverage []capture.Timed[*churnv1.Coverage]) Sight {
	s := Sight{Watched: len(coverage) > 0, Census: map[string]int{}}
	type name struct{ group, resource string }
	nameOf := func(r *churnv1.Coverage_Resource) name { return name{r.GetGroup(), r.GetResource()} }
	// A resource was in sight if any record has it: each record is true by itself.
	misses, seen, complete, wide := map[name]int{}, map[name]bool{}, 0, false
	for _, c := range coverage {
		s.Start, s.End = min(cmp.Or(s.Start, c.At), c.At), max(s.End, c.V.GetEndUnixNano())
		s.Assumed = s.Assumed || c.V.GetAssumed()
		s.Namespaces = append(s.Namespaces, c.V.GetNamespaces()...)
		for _, r := range c.V.GetWatched() {
			seen[nameOf(r)] = true
			s.Kinds = append(s.Kinds, r.GetKind())
			if n := int(r.GetObjectCount()); n > s.Census[r.GetKind()] {
				s.Census[r.GetKind()] = n
			}
			if IsCustom(r.GetGroup()) {
				s.MostCustom = max(s.MostCustom, int(r.GetObjectCount()))
			}
		}
		if !c.V.GetEverything() {
			continue
		}
		complete, wide = complete+1, wide || len(c.V.GetNamespaces()) == 0
		for _, r := range c.V.GetUnwatched() {
			if misses[nameOf(r)]++; misses[nameOf(r)] == 1 {
				s.Unwatched = append(s.Unwatched, r)
			}
		}
	}
	s.Everything = complete > 0
	s.Unwatched = slices.DeleteFunc(s.Unwatched, func(r *churnv1.Coverage_Resource) bool { return seen[nameOf(r)] || misses[nameOf(r)] < complete })
	slices.SortFunc(s.Unwatched, func(a, b *churnv1.Coverage_Resource) int {
		return cmp.Or(cmp.Compare(a.GetGroup(), b.GetGroup()), cmp.Compare(a.GetResource(), b.GetResource()))
	})
	s.Kinds, s.Namespaces = slices.Compact(slices.Sorted(slices.Values(s.Kinds))), slices.Compact(slices.Sorted(slices.Values(s.Namespaces)))
	if wide {
		s.Namespaces = nil
	}
	return s
}

// IsSecrets reports whether a resource is the core group's Secrets.
func IsSecrets(r *churnv1.Coverage_Resource) bool {
	return r.GetGroup() == "" && r.GetResource() == "secrets"
}

// IsCustom reports whether an API group is not one of Kubernetes' own.
func IsCustom(group string) bool {
	return strings.Contains(group, ".") && !strings.HasSuffix(group, ".k8s.io")
}

// Wide reports whether everything was in sight, except perhaps Secrets.
func (s Sight) Wide() bool {
	return s.Everything && len(s.Namespaces) == 0 && !slices.ContainsFunc(s.Unwatched, func(r *churnv1.Coverage_Resource) bool { return !IsSecrets(r) })
}

// Unseen reports whether changes out of sight may be what brings a process that
// many passes a second. Its trace rules that out if it hears far fewer events.
func (s *Scene) Unseen(p *process.Process, passes float64) bool {
	heard, known := p.Heard()
	return s.Blind() && (!known || heard > Unprompted*passes)
}

// Blind reports whether something out of sight may have changed. An audit log
// without writes to the unwatched resources rules that out.
func (s *Scene) Blind() bool {
	if !s.Sight.Everything || len(s.Sight.Namespaces) > 0 {
		return true
	}
	return slices.ContainsFunc(s.Sight.Unwatched, func(r *churnv1.Coverage_Resource) bool {
		return !s.Audit.Known() || s.Audit.WriteRate(r.GetResource()) > 0.2
	})
}
