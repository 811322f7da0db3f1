package cause

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/analysis/churn"
	"github.com/churnctl/churnctl/internal/analysis/inventory"
	"github.com/churnctl/churnctl/internal/analysis/process"
	"github.com/churnctl/churnctl/internal/analysis/scene"
	"github.com/churnctl/churnctl/internal/report"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// Changed describes an object by the fields and writers of most of its changes.
func Changed(o *churn.Object, audit *scene.Audit) report.Object {
	const shown = 4
	fields, writers := map[string]int{}, map[string]int{}
	for _, e := range o.Events {
		for _, f := range e.GetFields() {
			fields[f.GetPath()]++
		}
		// Whoever made the object is not who keeps changing it, unless it is made again and again.
		if e == o.Events[0] && len(o.Events) > 1 {
			continue
		}
		for _, w := range e.Writers() {
			writers[w]++
		}
	}
	out := changedObject(o)
	for _, path := range commonest(fields) {
		if path = churn.General(path); len(out.Fields) < shown && !slices.Contains(out.Fields, path) {
			out.Fields = append(out.Fields, path)
		}
	}
	out.Writers, out.Users, out.Changes = commonest(writers), audit.Users(o), len(o.Events)
	return out
}

func commonest(counts map[string]int) []string {
	return slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b)) })
}

// loggedKeys returns the keys that a log names often. kind stands in where the log gives none.
func loggedKeys(tallies []process.Tally, kind string) []report.Object {
	var objects []report.Object
	for _, t := range tallies {
		if t.Key.Name != "" && 10*len(t.Lines) >= len(tallies[0].Lines) && len(objects) < maxObjects {
			t.Key.Kind = cmp.Or(t.Key.Kind, kind)
			objects = append(objects, objectOf(t.Key))
		}
	}
	return objects
}

// reconciled returns the objects that a controller keeps passing over: those its log names, else those of its kind at hand.
func (q *inquiry) reconciled(p *process.Process, c *process.Controller, tallies []process.Tally) []report.Object {
	kind := q.KindOf(c)
	objects := loggedKeys(tallies, kind)
	for i, o := range objects {
		objects[i].Kind = cmp.Or(o.Kind, q.kindOfName(o))
	}
	if len(objects) == 0 && kind != "" {
		for _, o := range q.Inventory.Kinds()[kind] {
			if o.Key() != p.Pod.Workload && o.Key().Name != p.Target.GetPod() && len(objects) < maxObjects {
				objects = append(objects, objectOf(o.Key()))
			}
		}
	}
	return objects
}

// kindOfName returns the kind of the only ownerless object at hand that has a key's name.
func (q *inquiry) kindOfName(o report.Object) string {
	var found []string
	for kind := range q.Inventory.Kinds() {
		if object := q.Inventory.Get(inventory.Key{Kind: kind, Namespace: o.Namespace, Name: o.Name}); object != nil && len(object.Meta.OwnerReferences) == 0 {
			found = append(found, kind)
		}
	}
	if len(found) != 1 {
		return ""
	}
	return found[0]
}

// kindOfResource spells an audit log's resource as a kind, if the capture has one for it.
func (q *inquiry) kindOfResource(resource string) string {
	kinds := slices.Concat(slices.Sorted(maps.Keys(q.Inventory.Kinds())), q.Sight.Kinds, builtinKinds)
	if i := slices.IndexFunc(kinds, func(kind string) bool { return inventory.IsResourceOf(resource, kind) }); i >= 0 {
		return kinds[i]
	}
	return resource
}

// builtinKinds are those that operators commonly manage.
var builtinKinds = []string{
	"ClusterRole", "ClusterRoleBinding", "ConfigMap", "CronJob", "DaemonSet", "Deployment", "Ingress", "Job", "Namespace", "NetworkPolicy",
	"Node", "Pod", "PodDisruptionBudget", "Role", "RoleBinding", "Secret", "Service", "ServiceAccount", "StatefulSet",
}

func objectOf(k inventory.Key) report.Object {
	return report.Object{Kind: k.Kind, Namespace: k.Namespace, Name: k.Name}
}

// changedObject names a changed object for a report.
func changedObject(o *churn.Object) report.Object {
	out := objectOf(o.Key)
	out.APIVersion = apiVersion(o.Ref)
	if o.Owner != nil {
		out.Owner = o.Owner.Kind + "/" + o.Owner.Name
	}
	return out
}

// maxObjects bounds the objects that a finding lists.
const maxObjects = 100

func kindsOf(objects []report.Object) []string {
	var kinds []string
	for _, o := range objects {
		if !slices.Contains(kinds, o.Kind) {
			kinds = append(kinds, o.Kind)
		}
	}
	return kinds
}

// KeyOf returns the key of a report's object.
func KeyOf(o report.Object) inventory.Key {
	return inventory.Key{Kind: o.Kind, Namespace: o.Namespace, Name: o.Name}
}

// Lists reports whether an object is among the finding's.
func (f *Finding) Lists(k inventory.Key) bool {
	return slices.ContainsFunc(f.Objects, func(o report.Object) bool { return KeyOf(o) == k })
}

func apiVersion(ref *churnv1.ObjectRef) string {
	return strings.TrimPrefix(ref.GetGroup()+"/"+ref.GetVersion(), "/")
}
