// Package convention is what Kubernetes does by design, as data. Nothing in it names an operator.
package convention

import (
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/extract/sample"
)

// Role is the part that a change plays by design.
type Role int

const (
	// Ordinary changes are judged by how they behave.
	Ordinary Role = iota
	// Heartbeat shows that its writer is alive. It is never a culprit, but an operator may pay for watching it.
	Heartbeat
	// Derived is computed by Kubernetes from other fields or objects, so it only ever follows.
	Derived
	// Report is an Event, which tells of other changes.
	Report
)

// LeaderAnnotation holds the lock of leader election on a ConfigMap or an Endpoints object.
const LeaderAnnotation = "control-plane.alpha.kubernetes.io/leader"

// rule gives a role to the changes of a kind whose path contains some text. Empty matches all.
type rule struct {
	kind, path string
	role       Role
	// byKubernetes limits the rule to changes that only Kubernetes' own components make.
	byKubernetes bool
}

var rules = []rule{
	{kind: "Event", role: Report},
	{kind: "Lease", role: Heartbeat},
	{path: LeaderAnnotation, role: Heartbeat},
	{kind: "Node", path: ".lastHeartbeatTime", role: Heartbeat},

	// Revisions count the changes of a pod template.
	{path: "deployment.kubernetes.io/", role: Derived, byKubernetes: true},
	{path: "deprecated.daemonset.template.generation", role: Derived, byKubernetes: true},
	{kind: "ControllerRevision", role: Derived, byKubernetes: true},
	// A rollout moves Pods between ReplicaSets, and an autoscaler follows a metric through the scale subresource.
	{path: "spec.replicas", role: Derived, byKubernetes: true},
	{kind: "Endpoints", role: Derived, byKubernetes: true},
	{kind: "EndpointSlice", role: Derived, byKubernetes: true},
	{kind: "ClusterRole", path: "rules", role: Derived, byKubernetes: true},
}

// RoleOf returns the role of the changes of one field. writers are its known field managers.
func RoleOf(group, kind, path string, writers []string) Role {
	// Without managedFields, Kubernetes is taken to write its own kinds.
	byKubernetes := !IsCustom(group)
	if len(writers) > 0 {
		byKubernetes = !slices.ContainsFunc(writers, func(w string) bool { return !IsComponent(w) })
	}
	for _, r := range rules {
		isKind := r.kind == "" || r.kind == kind && !IsCustom(group)
		if isKind && strings.Contains(path, r.path) && (byKubernetes || !r.byKubernetes) {
			return r.role
		}
	}
	if byKubernetes && IsStatus(path) {
		return Derived
	}
	return Ordinary
}

// APIServer is the name of the API server's binary and of its field manager.
const APIServer = "kube-apiserver"

var components = []string{
	"kube-controller-manager", "kube-scheduler", APIServer, "kubelet", "clusterrole-aggregation-controller", "k3s",
}

// IsBookkeeping reports whether a resource is written all the time by design.
func IsBookkeeping(resource string) bool { return resource == "leases" || resource == "events" }

// IsComponent reports whether a field manager or a binary is one of Kubernetes' own.
func IsComponent(name string) bool { return slices.Contains(components, name) }

// IsTool reports whether a field manager is a person's command rather than a controller.
func IsTool(manager string) bool {
	return strings.HasPrefix(manager, "kubectl") ||
		slices.Contains([]string{"helm", "oc", "before-first-apply", "Mozilla"}, manager)
}

// builtIn are the API groups under k8s.io that the API server brings. Others there, such as the Gateway API's, are CRDs.
var builtIn = []string{
	"admissionregistration", "apiextensions", "apiregistration", "authentication", "authorization", "certificates",
	"coordination", "discovery", "events", "flowcontrol.apiserver", "internal.apiserver", "metrics", "networking", "node",
	"rbac.authorization", "resource", "scheduling", "storage", "storagemigration",
}

// IsCustom reports whether an API group is not one of Kubernetes' own.
func IsCustom(group string) bool {
	name, underKubernetes := strings.CutSuffix(group, ".k8s.io")
	return strings.Contains(group, ".") && (!underKubernetes || !slices.Contains(builtIn, name))
}

// IsStatus reports whether a path lies in an object's status.
func IsStatus(path string) bool {
	return path == "status" || strings.HasPrefix(path, "status.") || strings.HasPrefix(path, "status[")
}

// IsContent reports whether a path is what an object is for, such as its spec or data, and not a note on it.
func IsContent(path string) bool {
	return !IsStatus(path) && !strings.HasPrefix(path, "metadata.") && !strings.Contains(path, ".metadata.annotations")
}

// IsLifecycle reports whether Kubernetes sets a field on every object that is born or dies.
func IsLifecycle(path string) bool {
	dying := strings.HasPrefix(path, "metadata.deletion") || path == "metadata.finalizers"
	return IsStatus(path) || dying || slices.ContainsFunc(assigned, func(part string) bool { return strings.Contains(path, part) })
}

// assigned are the parts of paths whose values Kubernetes gives to each new object.
var assigned = []string{"kubernetes.io/", "spec.nodeName", "controller-uid", "spec.clusterIP", ".nodePort"}

// IsTransitionTime reports whether a field is the time at which a condition's status last changed. It is no heartbeat.
func IsTransitionTime(path string) bool { return strings.HasSuffix(path, ".lastTransitionTime") }

// IsPodTemplate reports whether a change at a path makes Kubernetes replace a workload's Pods.
func IsPodTemplate(kind, path string) bool {
	return slices.Contains([]string{"Deployment", "StatefulSet", "DaemonSet"}, kind) && strings.HasPrefix(path, "spec.template.")
}

// KeepsPodsRunning reports whether a kind's Pods are meant to last until it changes.
func KeepsPodsRunning(kind string) bool {
	return slices.Contains([]string{"ReplicaSet", "StatefulSet", "DaemonSet", "ReplicationController"}, kind)
}

// RunsToCompletion reports whether a kind's children come and go by design.
func RunsToCompletion(kind string) bool { return kind == "Job" || kind == "CronJob" }

// LivePods are the fields in which Kubernetes' workloads count the Pods that they have found.
var LivePods = []string{"status.replicas", "status.currentNumberScheduled"}

// CountsChildren reports whether a field's name says that it asks for a number of children.
func CountsChildren(field string) bool { return sample.CountWord(field) != "" }

// watches holds what Kubernetes' own work queues watch, beyond the kind that they are named after.
var watches = map[string][]string{
	"endpoint":                    {"Pod", "Service"},
	"endpoint_slice":              {"Pod", "Service", "Node"},
	"endpoint_slice_mirroring":    {"Endpoints"},
	"disruption":                  {"Pod", "PodDisruptionBudget"},
	"disruption_recheck":          {"Pod"},
	"daemonset":                   {"Node"},
	"horizontalpodautoscaler":     {"Deployment", "StatefulSet"},
	"pvcprotection":               {"Pod", "PersistentVolumeClaim"},
	"resource_claim":              {"Pod"},
	"ephemeral_volume":            {"Pod"},
	"claims":                      {"PersistentVolumeClaim"},
	"volumes":                     {"PersistentVolume"},
	"ttl_jobs_to_delete":          {"Job"},
	"root_ca_cert_publisher":      {"Namespace"},
	"serviceaccount":              {"Namespace"},
	"ClusterRoleAggregator":       {"ClusterRole"},
	"scheduler_schedule_attempts": {"Pod", "Node"},
}

// Watches reports whether one of Kubernetes' own work queues takes the events of a kind.
// A controller with several queues ends each one's name with what it holds.
func Watches(queue, kind string) bool {
	holds := strings.HasSuffix(strings.TrimSuffix(queue, "s"), "_"+strings.ToLower(kind))
	return holds || slices.Contains(watches[queue], kind)
}

// SeesEverything reports whether one of Kubernetes' own work queues takes every object's events by
// design, as the garbage collector and the quota controller do.
func SeesEverything(queue string) bool {
	return strings.HasPrefix(queue, "garbage_collector_") || strings.HasPrefix(queue, "resource_quota_")
}

// CommonKinds are the built-in kinds that operators mostly manage.
var CommonKinds = []string{
	"ClusterRole", "ClusterRoleBinding", "ConfigMap", "CronJob", "DaemonSet", "Deployment", "Ingress", "Job",
	"Namespace", "NetworkPolicy", "Node", "Pod", "PodDisruptionBudget", "ReplicaSet", "Role", "RoleBinding",
	"Secret", "Service", "ServiceAccount", "StatefulSet",
}

// Disruptions are the reasons of the DisruptionTarget condition, which Kubernetes gives a Pod that it is about to remove.
var Disruptions = []struct{ Reason, Why, Cure string }{
	{
		"DeletionByTaintManager", "its node has a NoExecute taint that it does not tolerate",
		"Take the nodeName out of the pod template so that the scheduler picks a node, tolerate the taint, or remove it.",
	},
	{
		"PreemptionByScheduler", "a Pod of higher priority needs its place",
		"Add capacity, or change the priority classes so that the two workloads do not displace each other.",
	},
	{
		"DeletionByPodGC", "its node no longer exists",
		"Take the nodeName out of the pod template, or name a node that exists.",
	},
}
