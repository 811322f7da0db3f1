package target

import (
	"context"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/churnctl/churnctl/internal/kube"
)

// Hints are what the cluster, outside a pod's spec, says about who is an operator.
type Hints struct {
	Leases []coordinationv1.Lease
	// Webhooks are the Services that admission webhooks call.
	Webhooks []corev1.Service
}

// cached lets the API server answer from its cache and spare etcd.
var cached = metav1.ListOptions{ResourceVersion: "0"}

// abandoned is how long after its last renewal a Lease says nothing. It is
// far above any lease's duration, since the holder's clock is not ours.
const abandoned = 10 * time.Minute

// ReadLeases returns the held Leases of all namespaces if it may, and else those of the given ones.
func ReadLeases(ctx context.Context, c kube.Client, namespaces []string) ([]coordinationv1.Lease, error) {
	options := cached
	options.FieldSelector = "metadata.namespace!=" + corev1.NamespaceNodeLease
	var leases []coordinationv1.Lease
	list, err := c.CoordinationV1().Leases("").List(ctx, options)
	switch {
	case err == nil:
		leases = list.Items
	case apierrors.IsForbidden(err):
		// After any other failure, more requests would only add to the API server's trouble.
		err = nil
		for _, namespace := range namespaces {
			list, listErr := c.CoordinationV1().Leases(namespace).List(ctx, cached)
			if listErr != nil {
				err = listErr
				continue
			}
			leases = append(leases, list.Items...)
		}
	}
	return slices.DeleteFunc(leases, func(l coordinationv1.Lease) bool {
		return l.Spec.HolderIdentity == nil || l.Spec.RenewTime != nil && time.Since(l.Spec.RenewTime.Time) > abandoned
	}), err
}

// ReadWebhooks returns the Services in the given namespaces that webhooks call, as far as it may read them.
// It is incomplete if a request failed that could succeed later.
func ReadWebhooks(ctx context.Context, c kube.Client, namespaces []string) (services []corev1.Service, complete bool) {
	complete = true
	ok := func(err error) bool {
		complete = complete && (err == nil || apierrors.IsForbidden(err) || apierrors.IsNotFound(err))
		return err == nil
	}
	type key struct{ namespace, name string }
	called := map[key]bool{}
	add := func(s *admissionv1.ServiceReference) {
		if s != nil && slices.Contains(namespaces, s.Namespace) {
			called[key{s.Namespace, s.Name}] = true
		}
	}
	if list, err := c.AdmissionregistrationV1().ValidatingWebhookConfigurations().List(ctx, cached); ok(err) {
		for _, config := range list.Items {
			for _, hook := range config.Webhooks {
				add(hook.ClientConfig.Service)
			}
		}
	}
	if list, err := c.AdmissionregistrationV1().MutatingWebhookConfigurations().List(ctx, cached); ok(err) {
		for _, config := range list.Items {
			for _, hook := range config.Webhooks {
				add(hook.ClientConfig.Service)
			}
		}
	}
	for k := range called {
		if s, err := c.CoreV1().Services(k.namespace).Get(ctx, k.name, metav1.GetOptions{ResourceVersion: "0"}); ok(err) {
			services = append(services, *s)
		}
	}
	return services, complete
}

// Namespaces returns those of the pods, each once.
func Namespaces(pods []*corev1.Pod) []string {
	var names []string
	for _, pod := range pods {
		names = append(names, pod.Namespace)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Held returns the Leases that a pod holds.
func (h Hints) Held(pod *corev1.Pod) []*coordinationv1.Lease {
	var held []*coordinationv1.Lease
	for i := range h.Leases {
		if holds(pod, &h.Leases[i]) {
			held = append(held, &h.Leases[i])
		}
	}
	return held
}

// holds follows client-go's convention: a holder is a host name, mostly with "_" and a UUID.
func holds(pod *corev1.Pod, lease *coordinationv1.Lease) bool {
	host, _, _ := strings.Cut(*lease.Spec.HolderIdentity, "_")
	near := lease.Namespace == pod.Namespace
	if pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] != "" {
		// Such a pod's name is random, so it is unmistakable in any namespace and with any suffix.
		if host == pod.Name || strings.HasPrefix(host, pod.Name+"-") {
			return true
		}
	}
	if near && pod.Spec.HostNetwork && host == pod.Spec.NodeName {
		// Its host name is the node's, which all such pods of kube-system share.
		return pod.Namespace != metav1.NamespaceSystem || strings.HasPrefix(pod.Name, lease.Name)
	}
	return near && host == pod.Name
}

// IsOperator reports whether a pod is one by its spec or by the hints.
func (h Hints) IsOperator(pod *corev1.Pod) bool {
	for key, value := range pod.Annotations {
		asked := strings.HasPrefix(key, scrapeAnnotation) && value == "true" ||
			strings.HasPrefix(key, pprofAnnotation) || strings.HasPrefix(key, metricsAnnotation)
		if asked || key == "olm.operatorGroup" {
			return true
		}
	}
	return pod.Labels["olm.owner"] != "" || strings.HasSuffix(pod.Labels["control-plane"], "controller-manager") ||
		slices.ContainsFunc(kube.Containers(pod), elects) ||
		slices.ContainsFunc(h.Leases, func(l coordinationv1.Lease) bool { return holds(pod, &l) || standsBy(pod, &l) }) ||
		slices.ContainsFunc(h.Webhooks, func(s corev1.Service) bool { return serves(pod, &s) })
}

// standsBy reports whether another replica of the pod holds the Lease.
func standsBy(pod *corev1.Pod, lease *coordinationv1.Lease) bool {
	host, _, _ := strings.Cut(*lease.Spec.HolderIdentity, "_")
	suffix, ok := strings.CutPrefix(host, pod.GenerateName)
	return ok && pod.GenerateName != "" && lease.Namespace == pod.Namespace && !strings.Contains(suffix, "-")
}

func serves(pod *corev1.Pod, s *corev1.Service) bool {
	return s.Namespace == pod.Namespace && len(s.Spec.Selector) > 0 && labels.SelectorFromSet(s.Spec.Selector).Matches(labels.Set(pod.Labels))
}

// MayTell reports whether one look at a target's metrics could show it to be
// a controller: it names a metrics port, and has a way to call the API server.
func (t *Target) MayTell() bool {
	mounts := t.Pod.Spec.AutomountServiceAccountToken
	return (mounts == nil || *mounts) && len(t.Metrics) > 0 && !t.Metrics[0].Guess
}
