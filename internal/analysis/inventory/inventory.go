// Package inventory reads the whole objects of a capture: pods and their
// owners, limits and where they come from, leaders and webhooks. Agents send
// only the fields that package sample lists, so a field that is read here must be there.
package inventory

import (
	"cmp"
	"encoding/json"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/churnctl/churnctl/internal/analysis/convention"
	"github.com/churnctl/churnctl/internal/extract/sample"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// Key names an object. Kinds of one name in two groups are too rare to tell apart.
type Key struct{ Kind, Namespace, Name string }

// KeyOf returns a reference's key.
func KeyOf(ref *churnv1.ObjectRef) Key { return Key{ref.GetKind(), ref.GetNamespace(), ref.GetName()} }

// Compare orders keys by kind, namespace and name.
func (k Key) Compare(o Key) int {
	return cmp.Or(cmp.Compare(k.Kind, o.Kind), cmp.Compare(k.Namespace, o.Namespace), cmp.Compare(k.Name, o.Name))
}

// Covers reports whether k names o. Its empty parts match anything.
func (k Key) Covers(o Key) bool {
	return cmp.Or(k.Kind, o.Kind) == o.Kind && cmp.Or(k.Namespace, o.Namespace) == o.Namespace && cmp.Or(k.Name, o.Name) == o.Name
}

func (k Key) String() string {
	return strings.TrimSpace(k.Kind + " " + strings.TrimPrefix(k.Namespace+"/"+k.Name, "/"))
}

// Object is a whole object with its metadata decoded.
type Object struct {
	*churnv1.Object
	Meta metav1.ObjectMeta
}

// Key returns the object's key.
func (o *Object) Key() Key { return KeyOf(o.GetRef()) }

// decode reads as much of an object as fits T. A nil object gives the zero T.
func decode[T any](o *Object) T {
	var v T
	if o != nil {
		// A field of the wrong type is left out, and the rest is still of use.
		_ = json.Unmarshal(o.GetJson(), &v)
	}
	return v
}

// Inventory holds a capture's objects.
type Inventory struct {
	byKey  map[Key]*Object
	byKind map[string][]*Object
}

// New indexes objects.
func New(objects []*churnv1.Object) *Inventory {
	inv := &Inventory{byKey: map[Key]*Object{}, byKind: map[string][]*Object{}}
	for _, raw := range objects {
		o := &Object{Object: raw}
		o.Meta = decode[struct{ Metadata metav1.ObjectMeta }](o).Metadata
		inv.byKey[o.Key()] = o
		inv.byKind[o.Key().Kind] = append(inv.byKind[o.Key().Kind], o)
	}
	return inv
}

// Get returns an object, or nil. An owner's key has its child's namespace even if it has none itself.
func (inv *Inventory) Get(k Key) *Object {
	if o := inv.byKey[k]; o != nil {
		return o
	}
	return inv.byKey[Key{k.Kind, "", k.Name}]
}

// Kinds returns the objects of each kind.
func (inv *Inventory) Kinds() map[string][]*Object { return inv.byKind }

// OwnerKey returns the key of an object's controller, or else of its first owner.
func (o *Object) OwnerKey() (Key, bool) {
	if o == nil || len(o.Meta.OwnerReferences) == 0 {
		return Key{}, false
	}
	ref := metav1.GetControllerOfNoCopy(&o.Meta)
	if ref == nil {
		ref = &o.Meta.OwnerReferences[0]
	}
	return Key{ref.Kind, o.Meta.Namespace, ref.Name}, true
}

// Bound returns the largest number of children that an object's spec asks for, or zero.
func (o *Object) Bound() int {
	return bound(decode[struct{ Spec json.RawMessage }](o).Spec, 3)
}

func bound(spec json.RawMessage, depth int) int {
	var fields map[string]json.RawMessage
	if depth == 0 || json.Unmarshal(spec, &fields) != nil {
		return 0
	}
	most := 0
	for name, value := range fields {
		var n int
		if json.Unmarshal(value, &n) != nil {
			n = bound(value, depth-1)
		} else if !convention.CountsChildren(name) {
			continue
		}
		most = max(most, n)
	}
	return most
}

// TotalBeside returns the largest number that is called a total and stands beside the field
// at a path, or zero. It does not look into lists. The object may be nil.
func (o *Object) TotalBeside(path string) float64 {
	var fields map[string]json.RawMessage
	if o == nil || json.Unmarshal(o.GetJson(), &fields) != nil {
		return 0
	}
	names := strings.Split(path, ".")
	for _, name := range names[:len(names)-1] {
		inner := fields[name]
		if fields = nil; json.Unmarshal(inner, &fields) != nil {
			return 0
		}
	}
	var most float64
	for name, value := range fields {
		var n float64
		if name != names[len(names)-1] && sample.IsTotal(name) && json.Unmarshal(value, &n) == nil {
			most = max(most, n)
		}
	}
	return most
}
