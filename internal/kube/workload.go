// Package kube turns what people type for kubectl into pods, and reaches those
// pods through the API server.
package kube

import (
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Workload is a pod, or a controller of pods.
type Workload struct{ Kind, Name string }

// String returns the form that records carry, such as "Deployment/olm-operator".
func (w Workload) String() string { return w.Kind + "/" + w.Name }

var kinds = map[string]string{
	"po": "Pod", "pod": "Pod", "pods": "Pod",
	"deploy": "Deployment", "deployment": "Deployment", "deployments": "Deployment",
	"sts": "StatefulSet", "statefulset": "StatefulSet", "statefulsets": "StatefulSet",
	"ds": "DaemonSet", "daemonset": "DaemonSet", "daemonsets": "DaemonSet",
	"rs": "ReplicaSet", "replicaset": "ReplicaSet", "replicasets": "ReplicaSet",
}

// ParseWorkload reads kubectl's spellings, such as "deploy/NAME" and
// "statefulsets.apps/NAME". A bare name is a pod's, as for kubectl logs.
func ParseWorkload(s string) (Workload, error) {
	typed, name, ok := strings.Cut(s, "/")
	if !ok {
		typed, name = "pod", s
	}
	resource, group, _ := strings.Cut(strings.ToLower(typed), ".")
	kind := kinds[resource]
	wrongGroup := group != "" && (kind == "Pod" || strings.TrimPrefix(group, "v1.") != appsv1.GroupName)
	if kind == "" || wrongGroup {
		return Workload{}, fmt.Errorf("%q is not a workload: write deploy/NAME, sts/NAME, ds/NAME, rs/NAME or pod/NAME", s)
	}
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return Workload{}, fmt.Errorf("%q is not a workload: a name is made of lower-case letters, digits, '-' and '.'", s)
	}
	return Workload{kind, name}, nil
}

// WorkloadOf returns a pod's top controller, as far as the pod itself tells,
// or the pod if it has none.
func WorkloadOf(pod *corev1.Pod) Workload {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil || owner.Kind == "Node" {
		return Workload{"Pod", pod.Name}
	}
	hash := pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
	if name, ok := strings.CutSuffix(owner.Name, "-"+hash); ok && owner.Kind == "ReplicaSet" {
		return Workload{"Deployment", name}
	}
	return Workload{owner.Kind, owner.Name}
}

// owns reports whether the pod names w as itself or as one of its controllers.
func (w Workload) owns(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return w == Workload{"Pod", pod.Name} || w == WorkloadOf(pod) || owner != nil && w == Workload{owner.Kind, owner.Name}
}
