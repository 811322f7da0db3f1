// Package view narrows what a reader gets to the clusters and namespaces that they may see.
package view

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// Scope is where in one cluster a reader may look. The empty namespace stands for what is
// cluster-scoped or of unknown origin, and is allowed only with All.
type Scope interface {
	All() bool
	Allows(namespace string) bool
}

// maxHeld bounds the coverage that waits. What leaves early may claim too little, never too much.
const maxHeld = 1000

type kind struct{ group, resource, kind string }

// clusterFilter narrows one cluster's records, which it may modify. It also narrows
// their coverage, or the analysis would take a hidden loop's absence for
// evidence and accuse the operator of waking for no reason.
type clusterFilter struct {
	scope Scope
	emit  func(*churnv1.Record) error

	// Coverage waits for the end, when it is known what was shown.
	coverage   []*churnv1.Record
	namespaces map[string]bool
	kinds      map[kind]bool
	last       *churnv1.Record
}

func newClusterFilter(scope Scope, emit func(*churnv1.Record) error) *clusterFilter {
	return &clusterFilter{scope: scope, emit: emit, namespaces: map[string]bool{}, kinds: map[kind]bool{}}
}

func (f *clusterFilter) add(r *churnv1.Record) error {
	if f.scope.All() || f.narrow(r) {
		return f.emit(r)
	}
	if len(f.coverage) >= maxHeld {
		return f.flushCoverage()
	}
	return nil
}

func (f *clusterFilter) sees(namespace string) bool {
	if !f.scope.Allows(namespace) {
		return false
	}
	f.namespaces[namespace] = true
	return true
}

func (f *clusterFilter) seesChanges(ref *churnv1.ObjectRef) bool {
	if !f.sees(ref.GetNamespace()) {
		return false
	}
	f.kinds[kind{ref.GetGroup(), ref.GetResource(), ref.GetKind()}] = true
	return true
}

// narrow lists the signals one by one, so that a new one stays hidden until it is thought about.
func (f *clusterFilter) narrow(r *churnv1.Record) bool {
	if f.last == nil || r.GetTimeUnixNano() > f.last.GetTimeUnixNano() {
		f.last = &churnv1.Record{Cluster: r.GetCluster(), TimeUnixNano: r.GetTimeUnixNano()}
	}
	if r.GetTarget() != nil && !f.sees(r.GetTarget().GetNamespace()) {
		return false
	}
	switch s := r.GetSignal().(type) {
	case *churnv1.Record_Profile, *churnv1.Record_Trace, *churnv1.Record_Metrics, *churnv1.Record_Status:
		return r.GetTarget() != nil
	case *churnv1.Record_Logs:
		// An operator's log names objects anywhere.
		s.Logs.Lines = slices.DeleteFunc(s.Logs.GetLines(), func(l *churnv1.LogLine) bool {
			return (l.GetNamespace() != "" || l.GetName() != "") && !f.scope.Allows(l.GetNamespace())
		})
		return r.GetTarget() != nil && len(s.Logs.GetLines()) > 0
	case *churnv1.Record_Change:
		return f.seesChanges(s.Change.GetObject())
	case *churnv1.Record_Summary:
		s.Summary.Objects = slices.DeleteFunc(s.Summary.GetObjects(), func(o *churnv1.Summary_Object) bool { return !f.seesChanges(o.GetRef()) })
		return f.sees(s.Summary.GetNamespace())
	case *churnv1.Record_Stretch:
		// Stretches are chosen by what the reader may see.
		return true
	case *churnv1.Record_Object:
		return f.sees(s.Object.GetRef().GetNamespace())
	case *churnv1.Record_Subject:
		return f.sees(s.Subject.GetNamespace())
	case *churnv1.Record_Audit:
		return f.sees(s.Audit.GetObject().GetNamespace())
	case *churnv1.Record_Gap:
		if namespace := s.Gap.GetNamespace(); namespace != "" && !f.scope.Allows(namespace) {
			return false
		}
		if r.GetTarget() == nil {
			// The loss matters to everyone, but its text may name anything.
			s.Gap.Reason, s.Gap.Advice = "some of the cluster's data was lost or not collected", "someone who may read all namespaces can see why"
		}
		return true
	case *churnv1.Record_Coverage:
		f.coverage = append(f.coverage, r)
	}
	return false
}

func (f *clusterFilter) flushCoverage() error {
	for _, r := range f.coverage {
		if !f.narrowCoverage(r.GetCoverage()) {
			continue
		}
		if err := f.emit(r); err != nil {
			return err
		}
	}
	f.coverage = nil
	return nil
}

// close passes on the narrowed coverage, and a gap that says what was withheld.
func (f *clusterFilter) close() error {
	if err := f.flushCoverage(); err != nil || len(f.namespaces) == 0 {
		return err
	}
	f.last.Signal = &churnv1.Record_Gap{Gap: &churnv1.Gap{
		Stage:  churnv1.Gap_STAGE_STORE,
		Reason: "the server withheld cluster-scoped objects and the namespaces that you may not read",
		Advice: "ask for the right to read all namespaces: in Kubernetes, get on records.churnctl.io in a ClusterRoleBinding",
	}}
	return f.emit(f.last)
}

// narrowCoverage reports whether anything of it is left.
func (f *clusterFilter) narrowCoverage(c *churnv1.Coverage) bool {
	if len(c.GetNamespaces()) == 0 {
		c.Namespaces = slices.Sorted(maps.Keys(f.namespaces))
	} else {
		c.Namespaces = slices.DeleteFunc(c.GetNamespaces(), func(namespace string) bool { return !f.scope.Allows(namespace) })
	}
	watched := c.GetWatched()
	if c.GetEverything() {
		// "Everything" would include cluster-scoped kinds that nothing here lists.
		watched = append(watched, f.shownKinds(slices.Concat(watched, c.GetUnwatched()))...)
	}
	// The counts are of every namespace's objects.
	for _, resource := range slices.Concat(watched, c.GetUnwatched()) {
		resource.ObjectCount = 0
	}
	c.Everything, c.Watched = false, nil
	for _, resource := range watched {
		if resource.GetClusterScoped() {
			resource.Reason = "withheld by the server"
			c.Unwatched = append(c.Unwatched, resource)
		} else {
			c.Watched = append(c.Watched, resource)
		}
	}
	return len(c.GetNamespaces()) > 0
}

func (f *clusterFilter) shownKinds(except []*churnv1.Coverage_Resource) []*churnv1.Coverage_Resource {
	var shown []*churnv1.Coverage_Resource
	for k := range f.kinds {
		same := func(r *churnv1.Coverage_Resource) bool {
			sameResource := k.resource != "" && r.GetResource() == k.resource
			return r.GetGroup() == k.group && (r.GetKind() == k.kind || sameResource)
		}
		if !slices.ContainsFunc(except, same) {
			shown = append(shown, &churnv1.Coverage_Resource{Group: k.group, Resource: k.resource, Kind: k.kind})
		}
	}
	slices.SortFunc(shown, func(a, b *churnv1.Coverage_Resource) int {
		return slices.Compare([]string{a.GetGroup(), a.GetKind(), a.GetResource()}, []string{b.GetGroup(), b.GetKind(), b.GetResource()})
	})
	return shown
}

// Incident returns what the reader may see of an incident, or nil.
func Incident(scope Scope, in *churnv1.Incident) *churnv1.Incident {
	if !scope.Allows(in.GetNamespace()) {
		return nil
	}
	out := proto.CloneOf(in)
	out.Objects = slices.DeleteFunc(out.GetObjects(), func(o *churnv1.ObjectRef) bool { return !scope.Allows(o.GetNamespace()) })
	// Without objects there is no telling what the summary names.
	hidesObjects := len(out.GetObjects()) < len(in.GetObjects())
	mayNameOthers := hidesObjects || len(in.GetObjects()) == 0 || in.GetSource() != ""
	if !scope.All() && mayNameOthers {
		out.Summary = "the details may name objects outside the namespaces that you may read"
	}
	return out
}
