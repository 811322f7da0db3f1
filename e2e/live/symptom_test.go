package live

import (
	"context"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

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
		expectText(t, "summary", r.Summary, "ServiceAccount managed-cluster/storefront was not seen to change")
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

// The client runs in another namespace than its object, beside a pod in the same language that has no rights.
func TestFollowsAClientInAnotherLanguage(t *testing.T) {
	t.Parallel()
	lab, ctx := labs.take(t), t.Context()
	for _, namespace := range []string{"tools", "data"} {
		check(t, lab.CreateNamespace(ctx, namespace))
		t.Cleanup(func() { check(t, lab.DeleteNamespace(context.WithoutCancel(ctx), namespace)) })
	}
	python := func(name string) *cluster.Pod {
		spec := corev1.PodSpec{Containers: []corev1.Container{{Command: []string{"/usr/bin/python3", "main.py"}}}}
		pods, err := lab.Deploy(ctx, cluster.Workload{Namespace: "tools", Name: name, Template: corev1.PodTemplateSpec{Spec: spec}})
		check(t, err)
		return pods[0]
	}
	python("reports")
	writer := python("syncer")
	check(t, lab.GrantClusterWide(ctx, "tools", "syncer", rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: []string{"patch"}}))
	_, err := lab.Client.CoreV1().ConfigMaps("data").Create(ctx, &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: "hosts"}, Data: map[string]string{"hosts": "a"},
	}, metav1.CreateOptions{})
	check(t, err)

	config := rest.CopyConfig(writer.Config)
	config.UserAgent, config.QPS = "OpenAPI-Generator/31.0.0/python", -1
	client, err := kubernetes.NewForConfig(config)
	check(t, err)
	go func() {
		for hosts := strings.Fields("a b c d e f g h"); ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
			rand.Shuffle(len(hosts), reflect.Swapper(hosts))
			patch := fmt.Appendf(nil, `{"data":{"hosts":%q}}`, strings.Join(hosts, "\n"))
			_, _ = client.CoreV1().ConfigMaps("data").Patch(ctx, "hosts", types.MergePatchType, patch, metav1.PatchOptions{})
		}
	}()
	r := unnamed(t, lab.Kubeconfig(), "analyze", "-n", "data", "configmap/hosts", "-o", "json").report()
	expect(t, r, finding{cause: "unstable-order", in: "syncer", object: "ConfigMap/hosts", field: "hosts", writers: []string{"OpenAPI-Generator"}})
	expectPods(t, r, writer.Name)
	if strings.Contains(notes(r), "pprof") {
		t.Errorf("advice on pprof for Python:\n%s", notes(r))
	}
}

func TestListStormWithNoPodNamed(t *testing.T) {
	t.Parallel()
	s := start(t, "list-storm", scenario.Options{Namespace: "listed"})
	expect(t, unnamed(t, s.lab.Kubeconfig(), "analyze", "-A", "-o", "json").report(), faults["list-storm"]...)
}
