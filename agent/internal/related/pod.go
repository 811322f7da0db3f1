package related

import (
	"cmp"
	"context"
	"slices"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/churnctl/churnctl/internal/kube"
)

func gvr(group, version, name string) resource {
	return resource{Group: group, Version: version, Resource: name}
}

var (
	pods          = gvr("", "v1", "pods")
	services      = gvr("", "v1", "services")
	limitRanges   = gvr("", "v1", "limitranges")
	deployments   = gvr("apps", "v1", "deployments")
	leases        = gvr("coordination.k8s.io", "v1", "leases")
	autoscalers   = gvr("autoscaling.k8s.io", "v1", "verticalpodautoscalers")
	subscriptions = gvr("operators.coreos.com", "v1alpha1", "subscriptions")
	csvs          = gvr("operators.coreos.com", "v1alpha1", "clusterserviceversions")
	webhooks      = []resource{
		gvr("admissionregistration.k8s.io", "v1", "mutatingwebhookconfigurations"),
		gvr("admissionregistration.k8s.io", "v1", "validatingwebhookconfigurations"),
	}
)

// Pod emits a pod, the Leases that it holds, its owners, the webhooks of its
// namespace, and whatever may have set its limits.
func (r *Round) Pod(ctx context.Context, pod *corev1.Pod, held []*coordinationv1.Lease) {
	top := r.fetch(ctx, pods, pod.Namespace, pod.Name)
	for _, lease := range held {
		r.fetch(ctx, leases, lease.Namespace, lease.Name)
	}
	// Two steps lead from a pod to its Deployment.
	owner := metav1.GetControllerOfNoCopy(pod)
	for range 2 {
		if owner == nil || schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).Group != "apps" {
			break
		}
		o := r.fetch(ctx, gvr("apps", "v1", strings.ToLower(owner.Kind)+"s"), pod.Namespace, owner.Name)
		if o == nil {
			break
		}
		top, owner = o, metav1.GetControllerOf(o)
	}
	if top != nil {
		r.olm(ctx, top)
	}
	r.webhooks(ctx, pod)
	if hasCPULimit(pod) {
		r.sendAll(ctx, limitRanges, pod.Namespace, "")
		r.sendAll(ctx, autoscalers, pod.Namespace, "")
	}
}

func hasCPULimit(pod *corev1.Pod) bool {
	return slices.ContainsFunc(kube.Containers(pod), func(c *corev1.Container) bool { return !c.Resources.Limits.Cpu().IsZero() })
}

// olm follows a workload to its Subscription, whose settings reach every Deployment of the same CSV.
func (r *Round) olm(ctx context.Context, workload *unstructured.Unstructured) {
	csv := workload.GetLabels()["olm.owner"]
	if csv == "" {
		return
	}
	namespace := cmp.Or(workload.GetLabels()["olm.owner.namespace"], workload.GetNamespace())
	for _, s := range r.list(ctx, subscriptions, namespace, "") {
		if text(s.Object, "status", "installedCSV") == csv || text(s.Object, "status", "currentCSV") == csv {
			r.send(subscriptions, &s)
		}
	}
	r.fetch(ctx, csvs, namespace, csv)
	r.sendAll(ctx, deployments, namespace, labels.Set{"olm.owner": csv}.String())
}

func (r *Round) webhooks(ctx context.Context, pod *corev1.Pod) {
	for _, res := range webhooks {
		for _, config := range r.list(ctx, res, "", "") {
			for _, hook := range items(&config, "webhooks") {
				if text(hook, "clientConfig", "service", "namespace") == pod.Namespace {
					r.send(res, &config)
					r.fetch(ctx, services, pod.Namespace, text(hook, "clientConfig", "service", "name"))
				} else if strings.HasPrefix(text(hook, "clientConfig", "url"), "https://"+pod.Status.PodIP+":") {
					r.send(res, &config)
				}
			}
		}
	}
}

// MissedLeases adds the caller's failure to list Leases, if it had one, to the round's gap.
func (r *Round) MissedLeases(ctx context.Context, err error) { r.check(ctx, leases, err) }

// MutatingWebhooks emits them all: any of them may be the writer that managedFields does not show.
func (r *Round) MutatingWebhooks(ctx context.Context) { r.sendAll(ctx, webhooks[0], "", "") }
