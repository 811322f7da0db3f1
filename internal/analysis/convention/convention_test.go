package convention_test

import (
	"strings"
	"testing"

	"github.com/churnctl/churnctl/internal/analysis/convention"
)

func TestRoleOf(t *testing.T) {
	const (
		kcm      = "kube-controller-manager"
		lock     = `metadata.annotations["control-plane.alpha.kubernetes.io/leader"]`
		revision = `metadata.annotations["deployment.kubernetes.io/revision"]`
	)
	type change struct{ group, kind, path, writers string }
	for want, changes := range map[convention.Role][]change{
		convention.Heartbeat: {
			{"coordination.k8s.io", "Lease", "spec.renewTime", "op"},
			{"", "ConfigMap", lock, "op"},
			{"", "Endpoints", lock, kcm},
			{"", "Node", "status.conditions[type=Ready].lastHeartbeatTime", "kubelet"},
		},
		convention.Report: {{"", "Event", "count", "op"}, {"events.k8s.io", "Event", "series.count", kcm}},
		convention.Derived: {
			{"apps", "Deployment", revision, kcm},
			{"apps", "Deployment", "status.readyReplicas", kcm},
			{"apps", "Deployment", "status.readyReplicas", ""},
			{"apps", "Deployment", "spec.replicas", kcm},
			{"", "Pod", "status.phase", "kubelet"},
			{"discovery.k8s.io", "EndpointSlice", "endpoints", kcm},
			{"rbac.authorization.k8s.io", "ClusterRole", "rules", "clusterrole-aggregation-controller"},
		},
		convention.Ordinary: {
			// An operator that writes what Kubernetes derives may be fighting it.
			{"apps", "Deployment", revision, kcm + " op"},
			{"apps", "Deployment", "spec.replicas", kcm + " op"},
			{"rbac.authorization.k8s.io", "ClusterRole", "rules", "op"},
			{"", "Service", "status.loadBalancer", "op"},
			// A custom kind may have any name.
			{"example.com", "Lease", "spec.renewTime", "op"},
			{"example.com", "Event", "spec.when", "op"},
			{"example.com", "Widget", "status.conditions[type=Ready].lastHeartbeatTime", "op"},
			{"cluster.x-k8s.io", "Machine", "status.phase", ""},
			{"", "ConfigMap", "data.leader", "op"},
		},
	} {
		for _, c := range changes {
			if got := convention.RoleOf(c.group, c.kind, c.path, strings.Fields(c.writers)); got != want {
				t.Errorf("%v has role %d, want %d", c, got, want)
			}
		}
	}
}

func TestNames(t *testing.T) {
	for _, c := range []struct {
		name    string
		is      func(string) bool
		yes, no string
	}{
		{"IsStatus", convention.IsStatus, `status status.phase status["a.b"]`, "statusText spec.status data.status"},
		{
			"IsContent", convention.IsContent, "spec.replicas data.key rules spec.template.spec.containers",
			"status.phase metadata.labels.app spec.template.metadata.annotations.restartedAt",
		},
		{
			"IsLifecycle", convention.IsLifecycle, "metadata.deletionTimestamp metadata.finalizers spec.nodeName",
			"spec.containers metadata.labels.app",
		},
		{"IsCustom", convention.IsCustom, "example.com cluster.x-k8s.io gateway.networking.k8s.io", "apps batch networking.k8s.io"},
		{"IsTool", convention.IsTool, "kubectl-edit kubectl-client-side-apply helm", "helm-controller kubelet manager"},
		{"IsComponent", convention.IsComponent, "kubelet kube-scheduler kube-apiserver", "kubectl kube-state-metrics"},
		{"KeepsPodsRunning", convention.KeepsPodsRunning, "ReplicaSet StatefulSet DaemonSet", "Job CronJob Widget"},
		{"CountsChildren", convention.CountsChildren, "replicas minReplicas shardCount", "port timeoutSeconds"},
		{
			"SeesEverything", convention.SeesEverything, "garbage_collector_graph_changes resource_quota_primary",
			"deployment endpoint_slice",
		},
	} {
		for want, names := range map[bool]string{true: c.yes, false: c.no} {
			for name := range strings.FieldsSeq(names) {
				if c.is(name) != want {
					t.Errorf("%s(%q) = %t", c.name, name, !want)
				}
			}
		}
	}
}
