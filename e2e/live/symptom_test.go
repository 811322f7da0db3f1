package live

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/lab/cluster"
	"github.com/churnctl/churnctl/lab/scenario"
)

var catalogLoop = finding{cause: "self-changing-value", object: "ConfigMap/catalog", field: "revision", writers: manager, line: "client-go"}

// unnamed runs a command that names no pod. Its capture leaves time to find the writer and then profile it.
func unnamed(t *testing.T, kubeconfig string, args ...string) *command {
	t.Helper()
	return churnctl(t, kubeconfig, append(args, "--duration", (3*duration).String())...)
}

func expectPods(t *testing.T, r *report.Report, want ...string) {
	t.Helper()
	var got []string
	for _, p := range r.Processes {
		got = append(got, p.Pod)
	}
	if !slices.Equal(got, want) {
		t.Errorf("captured %q, want %q:\n%s", got, want, describe(r))
	}
}

func TestManagedCluster(t *testing.T) {
	t.Parallel()
	s := start(t, "managed-cluster", scenario.Options{})
	onCall := s.user(t, "on-call")
	check(t, s.lab.GrantClusterWide(t.Context(), s.Namespace, "on-call", reading("*"), forwarding))

	t.Run("from the whole cluster to the line", func(t *testing.T) {
		r := unnamed(t, s.lab.Kubeconfig(), "analyze", "-A", "-o", "json").report()
		expect(t, r, catalogLoop)
		expectPods(t, r, s.pod().Name)
		expectText(t, "the capture's targets", churnctl(t, "", "targets", r.Capture).output(), "kube-apiserver")
		expectText(t, "the clients", churnctl(t, "", "top", "--by", "client", r.Capture).output(), `\A.*\n.*iB/s +manager\b`, s.pod().Name)
		expectText(t, "the objects", churnctl(t, "", "top", "--by", "object", r.Capture).output(), `\A.*\n.*iB/s +ConfigMap \S+/catalog`)
	})
	t.Run("from the object to the line", func(t *testing.T) {
		r := unnamed(t, onCall, "analyze", "cm/catalog", "--wait", "2h", "-o", "json").report()
		expect(t, r, catalogLoop)
		expectPods(t, r, s.pod().Name)
	})
	t.Run("without the right to the API server's metrics or to roles", func(t *testing.T) {
		tenant := s.user(t, "tenant", reading("pods", "configmaps"), forwarding)
		r := unnamed(t, tenant, "analyze", "-o", "json").report()
		expect(t, r, catalogLoop)
		expectText(t, "the missing right", notes(r), "non-resource URL `/metrics`")
	})
	t.Run("an object that is at rest", func(t *testing.T) {
		r := churnctl(t, onCall, "analyze", "serviceaccount/storefront", "--duration", "2s", "-o", "json").report()
		expectPods(t, r)
		const atRest = "ServiceAccount managed-cluster/storefront was not seen to change"
		expectText(t, "summary", r.Summary, atRest)
		expectText(t, "the kept capture's summary", churnctl(t, "", "analyze", r.Capture, "-o", "json").report().Summary, atRest)
		exported := churnctl(t, "", "export", r.Capture, "--out", filepath.Join(t.TempDir(), "report.md")).output()
		expectText(t, "the export's summary", exported, "ServiceAccount .* was not seen to change")
	})
	t.Run("bad names", func(t *testing.T) {
		expectRefusal(t, churnctl(t, onCall, "analyze", "gadgets/catalog"), `no type "gadgets"`, "api-resources")
		expectRefusal(t, churnctl(t, onCall, "analyze", "cm/katalog", "--duration", "1s"), "no ConfigMap .*katalog", "kubectl get")
	})
}

func TestDeploymentThatIsFoughtOver(t *testing.T) {
	t.Parallel()
	s := start(t, "field-fight", scenario.Options{Namespace: "fought-over"})
	shop, err := s.lab.Client.AppsV1().Deployments(s.Namespace).Get(t.Context(), "shop", metav1.GetOptions{})
	check(t, err)
	for i := range 2 {
		replica := &corev1.Pod{ObjectMeta: shop.Spec.Template.ObjectMeta, Spec: shop.Spec.Template.Spec}
		replica.Name, replica.Spec.NodeName = fmt.Sprint("shop-abc-", i), s.lab.Nodes()[0]
		replica.Labels["pod-template-hash"] = "abc"
		replica.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "shop-abc", UID: "abc", Controller: new(true)}}
		replica.Spec.ServiceAccountName = "default"
		_, err = s.lab.ServiceAccount(t.Context(), s.Namespace, "default")
		check(t, err)
		replica, err = s.lab.Client.CoreV1().Pods(s.Namespace).Create(t.Context(), replica, metav1.CreateOptions{})
		check(t, err)
		_, err = s.lab.RunPod(t.Context(), replica, cluster.Runtime{})
		check(t, err)
	}
	r := unnamed(t, s.lab.Kubeconfig(), "analyze", "-n", s.Namespace, "deploy/shop", "-o", "json").report()
	expect(t, r, faults["field-fight"]...)
	expectPods(t, r, s.pod().Name)
	if strings.Contains(notes(r), "pprof") {
		t.Errorf("advice on pprof for the replicas:\n%s", notes(r))
	}
}

func TestFollowsADeleter(t *testing.T) {
	t.Parallel()
	s := start(t, "recreate-loop", scenario.Options{Namespace: "deleter"})
	expect(t, unnamed(t, s.lab.Kubeconfig(), "analyze", "-n", s.Namespace, "job/shop-migrate", "-o", "json").report(), recreatedJob)
}

func TestListStormWithNoPodNamed(t *testing.T) {
	t.Parallel()
	s := start(t, "list-storm", scenario.Options{Namespace: "listed"})
	expect(t, unnamed(t, s.lab.Kubeconfig(), "analyze", "-A", "-o", "json").report(), faults["list-storm"]...)
}
