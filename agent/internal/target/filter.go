package target

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Filter holds the daemon's selectors. A nil selector is one that was not given.
type Filter struct {
	Namespaces, ExcludeNamespaces []string
	// NamespaceSelector is matched by the API server: see Admits.
	NamespaceSelector labels.Selector
	// Selector picks the targets, operators or not.
	Selector        labels.Selector
	ExcludeSelector labels.Selector
}

// Admits reports whether every selector lets a pod in. labelled are the
// namespaces that match NamespaceSelector.
func (f Filter) Admits(pod *corev1.Pod, labelled []string) bool {
	set := labels.Set(pod.Labels)
	return !OptedOut(pod) &&
		(len(f.Namespaces) == 0 || slices.Contains(f.Namespaces, pod.Namespace)) &&
		!slices.Contains(f.ExcludeNamespaces, pod.Namespace) &&
		(f.NamespaceSelector == nil || slices.Contains(labelled, pod.Namespace)) &&
		(f.Selector == nil || f.Selector.Matches(set)) &&
		(f.ExcludeSelector == nil || !f.ExcludeSelector.Matches(set))
}
