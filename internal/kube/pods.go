package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
)

// Scope is a namespace, or all of them if it is empty.
type Scope string

// String returns the scope as it reads in a sentence.
func (s Scope) String() string {
	if s == "" {
		return "in any namespace"
	}
	return fmt.Sprintf("in namespace %q", string(s))
}

// Flag returns the scope as kubectl takes it.
func (s Scope) Flag() string {
	if s == "" {
		return "-A"
	}
	return "-n " + string(s)
}

// ListPods returns the pods that match the selector and that keep accepts. It
// reads a page at a time, so memory follows the answer and not the cluster.
func ListPods(ctx context.Context, c Client, scope Scope, selector labels.Selector, keep func(*corev1.Pod) bool) ([]*corev1.Pod, error) {
	var pods []*corev1.Pod
	options := metav1.ListOptions{LabelSelector: selector.String(), Limit: 500}
	for {
		page, err := c.CoreV1().Pods(string(scope)).List(ctx, options)
		switch expired, _ := errors.AsType[*apierrors.StatusError](err); {
		case apierrors.IsResourceExpired(err) && expired != nil && !slices.Contains([]string{"", options.Continue}, expired.ErrStatus.Continue):
			// etcd has compacted the first page's snapshot. The refusal has a token for the rest as it is now.
			options.Continue = expired.ErrStatus.Continue
			continue
		case apierrors.IsForbidden(err) && scope == "":
			return nil, fmt.Errorf("you may not list pods in all namespaces: name one with -n (%w)", err)
		case apierrors.IsForbidden(err):
			return nil, fmt.Errorf("you may not list pods %s: choose another with -n, or ask for get and list on pods and get and create on pods/portforward there (%w)", scope, err)
		case err != nil:
			return nil, fmt.Errorf("list pods %s: %w", scope, err)
		}
		for i := range page.Items {
			if keep(&page.Items[i]) {
				pods = append(pods, page.Items[i].DeepCopy())
			}
		}
		if options.Continue = page.Continue; options.Continue == "" {
			return pods, nil
		}
	}
}

// ErrNoPods says that a workload exists, and has no pods.
var ErrNoPods = errors.New("has no pods")

// Pods returns a workload's pods, in any phase. Having none is an error.
func Pods(ctx context.Context, c Client, scope Scope, w Workload) ([]*corev1.Pod, error) {
	if scope == "" {
		return podsByOwner(ctx, c, scope, w)
	}
	pods, err := podsByName(ctx, c, scope, w)
	switch {
	case apierrors.IsNotFound(err):
		return nil, notFound(ctx, c, scope, w)
	case apierrors.IsForbidden(err):
		return podsByOwner(ctx, c, scope, w)
	case err == nil && len(pods) == 0:
		return nil, fmt.Errorf("%s %s %w: see why with kubectl describe %s %s", w, scope, ErrNoPods, scope.Flag(), strings.ToLower(w.String()))
	}
	return pods, err
}

func notFound(ctx context.Context, c Client, scope Scope, w Workload) error {
	for _, other := range []struct{ kind, short string }{{"Deployment", "deploy"}, {"StatefulSet", "sts"}, {"DaemonSet", "ds"}} {
		if _, err := selectorOf(ctx, c, string(scope), Workload{other.kind, w.Name}); err == nil {
			return fmt.Errorf("there is no %s %q %s, but a %s: write %s/%s", w.Kind, w.Name, scope, other.kind, other.short, w.Name)
		}
	}
	if others := namespacesOf(ctx, c, w); len(others) > 0 {
		return fmt.Errorf("there is no %s %q %s, but in another: pass -n %s", w.Kind, w.Name, scope, strings.Join(others, " or -n "))
	}
	return fmt.Errorf("there is no %s %q %s: check the namespace, and the name with kubectl get %s deploy,sts,ds,pods", w.Kind, w.Name, scope, scope.Flag())
}

// namespacesOf returns a few of the namespaces that have a workload, or none if the user may not look.
func namespacesOf(ctx context.Context, c Client, w Workload) (namespaces []string) {
	const most = 3
	group := c.AppsV1().RESTClient()
	if w.Kind == "Pod" {
		group = c.CoreV1().RESTClient()
	}
	// Version 0 is served from the API server's cache, so a busy etcd is spared the search.
	options := &metav1.ListOptions{FieldSelector: "metadata.name=" + w.Name, ResourceVersion: "0"}
	list, err := group.Get().Resource(strings.ToLower(w.Kind)+"s").VersionedParams(options, scheme.ParameterCodec).Do(ctx).Get()
	if err != nil {
		return nil
	}
	_ = meta.EachListItem(list, func(item runtime.Object) error {
		namespaces = append(namespaces, item.(metav1.Object).GetNamespace())
		return nil
	})
	slices.Sort(namespaces)
	return namespaces[:min(most, len(namespaces))]
}

// podsByOwner needs no right on the workload itself.
func podsByOwner(ctx context.Context, c Client, scope Scope, w Workload) ([]*corev1.Pod, error) {
	pods, err := ListPods(ctx, c, scope, labels.Everything(), w.owns)
	if err == nil && len(pods) == 0 {
		return nil, fmt.Errorf("no pod %s belongs to %s: check the name with kubectl get %s pods", scope, w, scope.Flag())
	}
	return pods, err
}

func podsByName(ctx context.Context, c Client, scope Scope, w Workload) ([]*corev1.Pod, error) {
	if w.Kind == "Pod" {
		pod, err := c.CoreV1().Pods(string(scope)).Get(ctx, w.Name, metav1.GetOptions{})
		return []*corev1.Pod{pod}, err
	}
	spec, err := selectorOf(ctx, c, string(scope), w)
	if err != nil {
		return nil, fmt.Errorf("get %s: %w", w, err)
	}
	selector, err := metav1.LabelSelectorAsSelector(spec)
	if err != nil {
		return nil, fmt.Errorf("read the selector of %s: %w", w, err)
	}
	// Scaffolded operators share one selector, so a match is not enough.
	return ListPods(ctx, c, scope, selector, func(pod *corev1.Pod) bool {
		return w.owns(pod) || metav1.GetControllerOfNoCopy(pod) == nil
	})
}

func selectorOf(ctx context.Context, c Client, namespace string, w Workload) (*metav1.LabelSelector, error) {
	// A typed client returns an empty object, not nil, with its error.
	switch apps := c.AppsV1(); w.Kind {
	case "Deployment":
		o, err := apps.Deployments(namespace).Get(ctx, w.Name, metav1.GetOptions{})
		return o.Spec.Selector, err
	case "StatefulSet":
		o, err := apps.StatefulSets(namespace).Get(ctx, w.Name, metav1.GetOptions{})
		return o.Spec.Selector, err
	case "DaemonSet":
		o, err := apps.DaemonSets(namespace).Get(ctx, w.Name, metav1.GetOptions{})
		return o.Spec.Selector, err
	default:
		o, err := apps.ReplicaSets(namespace).Get(ctx, w.Name, metav1.GetOptions{})
		return o.Spec.Selector, err
	}
}

// UserOf returns a pod's service account as the API server names it.
func UserOf(pod *corev1.Pod) string {
	return "system:serviceaccount:" + pod.Namespace + ":" + cmp.Or(pod.Spec.ServiceAccountName, "default")
}

// Containers returns those that run for a pod's whole life. A sidecar is an init container that is always restarted.
func Containers(pod *corev1.Pod) (all []*corev1.Container) {
	for i := range pod.Spec.Containers {
		all = append(all, &pod.Spec.Containers[i])
	}
	for i, c := range pod.Spec.InitContainers {
		if c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways {
			all = append(all, &pod.Spec.InitContainers[i])
		}
	}
	return all
}
