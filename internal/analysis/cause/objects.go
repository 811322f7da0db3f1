package cause

import (
	"cmp"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/analysis/changes"
	"github.com/churnctl/churnctl/internal/analysis/convention"
	"github.com/churnctl/churnctl/internal/analysis/inventory"
	"github.com/churnctl/churnctl/internal/analysis/measure"
	"github.com/churnctl/churnctl/internal/report"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// Changed describes an object by the fields and writers of most of its changes.
func Changed(o *changes.Object, audit *measure.Audit) report.Object {
	const shown = 4
	fields, writers := map[string]int{}, map[string]int{}
	for shape, t := range o.Writes {
		for _, path := range shape.Paths() {
			fields[path] += t.Count
		}
		// Whoever made the object is not who keeps changing it, unless it is made again and again.
		madeOnce := shape.Type == churnv1.Change_TYPE_ADDED && t.Count == 1 && o.Count > 1
		if shape.Writer != "" && !madeOnce {
			writers[shape.Writer] += t.Count
		}
	}
	out := changedObject(o)
	for _, path := range changes.Commonest(fields) {
		if path = changes.General(path); len(out.Fields) < shown && !slices.Contains(out.Fields, path) {
			out.Fields = append(out.Fields, path)
		}
	}
	out.Writers, out.Users, out.Changes = changes.Commonest(writers), audit.Users(o.Key), o.Count
	return out
}

// isRare reports whether an object comes up too seldom to be listed beside the commonest.
func isRare(count, most int) bool { return 10*count < most }

// loggedKeys returns the keys that a log names often. kind stands in where the log gives none.
func loggedKeys(tallies []measure.Tally, kind string) []report.Object {
	var objects []report.Object
	for _, t := range tallies {
		if t.Key.Name != "" && !isRare(len(t.Lines), len(tallies[0].Lines)) && len(objects) < maxObjects {
			t.Key.Kind = cmp.Or(t.Key.Kind, kind)
			objects = append(objects, objectOf(t.Key))
		}
	}
	return objects
}

// reconciled returns the objects that the finding's workers keep reconciling: those that some
// lines of the log name, else those of their kind at hand.
func (f *Finding) reconciled(tallies []measure.Tally) []report.Object {
	objects := loggedKeys(tallies, f.ledger.Kind)
	for i, o := range objects {
		if o.Kind == "" {
			objects[i].Kind = f.kindOfName(o)
		}
	}
	if len(objects) > 0 {
		return objects
	}
	for _, o := range f.books.Inventory.Kinds()[f.ledger.Kind] {
		isItself := o.Key() == f.Process.Pod.Workload || o.Key().Name == f.Process.Target.GetPod()
		if !isItself && len(objects) < maxObjects {
			objects = append(objects, objectOf(o.Key()))
		}
	}
	return objects
}

// kindOfName returns the kind of the only ownerless object at hand that has a key's name.
func (f *Finding) kindOfName(o report.Object) string {
	var found []string
	for kind := range f.books.Inventory.Kinds() {
		object := f.books.Inventory.Get(inventory.Key{Kind: kind, Namespace: o.Namespace, Name: o.Name})
		if object != nil && len(object.Meta.OwnerReferences) == 0 {
			found = append(found, kind)
		}
	}
	if len(found) != 1 {
		return ""
	}
	return found[0]
}

// kindOfResource spells an audit log's resource as a kind, if the capture has one for it.
func (f *Finding) kindOfResource(resource string) string {
	kinds := slices.Concat(f.books.Kinds, convention.CommonKinds)
	if i := slices.IndexFunc(kinds, func(kind string) bool { return inventory.IsResourceOf(resource, kind) }); i >= 0 {
		return kinds[i]
	}
	return resource
}

func objectOf(k inventory.Key) report.Object {
	return report.Object{Kind: k.Kind, Namespace: k.Namespace, Name: k.Name}
}

// changedObject names a changed object for a report.
func changedObject(o *changes.Object) report.Object {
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
