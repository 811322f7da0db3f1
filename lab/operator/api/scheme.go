package api

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is where the lab's kinds are served.
var GroupVersion = schema.GroupVersion{Group: "lab.churnctl.example", Version: "v1"}

// AddToScheme registers the lab's kinds.
func AddToScheme(s *runtime.Scheme) {
	s.AddKnownTypes(GroupVersion, &App{}, &Artifact{}, &Database{}, &Fleet{})
	s.AddKnownTypeWithName(GroupVersion.WithKind("AppList"), &List[App]{})
	s.AddKnownTypeWithName(GroupVersion.WithKind("ArtifactList"), &List[Artifact]{})
	s.AddKnownTypeWithName(GroupVersion.WithKind("DatabaseList"), &List[Database]{})
	s.AddKnownTypeWithName(GroupVersion.WithKind("FleetList"), &List[Fleet]{})
	metav1.AddToGroupVersion(s, GroupVersion)
}

// Definitions returns the CustomResourceDefinitions, as YAML.
func Definitions() string {
	return Definition(GroupVersion.WithKind("App"), "Namespaced") +
		Definition(GroupVersion.WithKind("Artifact"), "Namespaced") +
		Definition(GroupVersion.WithKind("Database"), "Namespaced") +
		Definition(GroupVersion.WithKind("Fleet"), "Cluster")
}

// Definition returns a CustomResourceDefinition that accepts any fields.
func Definition(kind schema.GroupVersionKind, scope string) string {
	return fmt.Sprintf(`---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: %[1]s.%[2]s
spec:
  group: %[2]s
  names: {plural: %[1]s, kind: %[3]s}
  scope: %[4]s
  versions:
  - name: %[5]s
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
`, strings.ToLower(kind.Kind)+"s", kind.Group, kind.Kind, scope, kind.Version)
}

// List is a list of one of the lab's kinds.
type List[T App | Artifact | Database | Fleet] struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []T `json:"items"`
}

// DeepCopyObject implements runtime.Object.
func (l *List[T]) DeepCopyObject() runtime.Object {
	out := &List[T]{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for i := range l.Items {
		item := any(&l.Items[i]).(runtime.Object).DeepCopyObject()
		out.Items = append(out.Items, *any(item).(*T))
	}
	return out
}

// DeepCopyObject implements runtime.Object.
func (a *App) DeepCopyObject() runtime.Object {
	out := *a
	a.DeepCopyInto(&out.ObjectMeta)
	if a.Spec.Components != nil {
		out.Spec.Components = make(map[string]string, len(a.Spec.Components))
		maps.Copy(out.Spec.Components, a.Spec.Components)
	}
	out.Status.Components = slices.Clone(a.Status.Components)
	out.Status.LastChecked = a.Status.LastChecked.DeepCopy()
	return &out
}

// DeepCopyObject implements runtime.Object.
func (a *Artifact) DeepCopyObject() runtime.Object {
	out := *a
	a.DeepCopyInto(&out.ObjectMeta)
	return &out
}

// DeepCopyObject implements runtime.Object.
func (d *Database) DeepCopyObject() runtime.Object {
	out := *d
	d.DeepCopyInto(&out.ObjectMeta)
	return &out
}

// DeepCopyObject implements runtime.Object.
func (f *Fleet) DeepCopyObject() runtime.Object {
	out := *f
	f.DeepCopyInto(&out.ObjectMeta)
	return &out
}
