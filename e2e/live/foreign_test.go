package live

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	typedv1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/churnctl/churnctl/lab/cluster"
	"github.com/churnctl/churnctl/lab/scenario"
)

// foreign is a cluster with no operator. Its pods run Python in the namespace tools, and serve neither metrics nor pprof.
type foreign struct{ *scenario.Lab }

func startForeign(t *testing.T) foreign {
	t.Helper()
	lab, ctx := labs.take(t), t.Context()
	for _, namespace := range []string{"tools", "data"} {
		check(t, lab.CreateNamespace(ctx, namespace))
		t.Cleanup(func() { check(t, lab.DeleteNamespace(context.WithoutCancel(ctx), namespace)) })
	}
	return foreign{lab}
}

// python starts a pod that may use some verbs on ConfigMaps.
func (f foreign) python(t *testing.T, name string, verbs ...string) *cluster.Pod {
	t.Helper()
	spec := corev1.PodSpec{Containers: []corev1.Container{{Command: []string{"/usr/bin/python3", "main.py"}}}}
	pods, err := f.Deploy(t.Context(), cluster.Workload{Namespace: "tools", Name: name, Template: corev1.PodTemplateSpec{Spec: spec}})
	check(t, err)
	if len(verbs) > 0 {
		check(t, f.GrantClusterWide(t.Context(), "tools", name, rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: verbs}))
	}
	return pods[0]
}

// act creates the ConfigMap data/hosts, and has a pod do something to it again and again.
func (f foreign) act(t *testing.T, pod *cluster.Pod, userAgent, hosts string, do func(typedv1.ConfigMapInterface)) {
	t.Helper()
	_, err := f.Client.CoreV1().ConfigMaps("data").Create(t.Context(), &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: "hosts"}, Data: map[string]string{"hosts": hosts},
	}, metav1.CreateOptions{})
	check(t, err)
	config := rest.CopyConfig(pod.Config)
	config.UserAgent, config.QPS = userAgent, -1
	client, err := typedv1.NewForConfig(config)
	check(t, err)
	go func() {
		for t.Context().Err() == nil {
			do(client.ConfigMaps("data"))
		}
	}()
}

func (f foreign) shuffle(t *testing.T, pod *cluster.Pod, userAgent string) {
	t.Helper()
	hosts := strings.Fields("a b c d e f g h")
	f.act(t, pod, userAgent, "a", func(client typedv1.ConfigMapInterface) {
		rand.Shuffle(len(hosts), reflect.Swapper(hosts))
		patch := fmt.Appendf(nil, `{"data":{"hosts":%q}}`, strings.Join(hosts, "\n"))
		_, _ = client.Patch(t.Context(), "hosts", types.MergePatchType, patch, metav1.PatchOptions{})
		time.Sleep(50 * time.Millisecond)
	})
}

const pythonAgent = "OpenAPI-Generator/31.0.0/python"

// The client runs in another namespace than its object, beside a pod in the same language that has no rights.
func TestFollowsAClientInAnotherLanguage(t *testing.T) {
	t.Parallel()
	f := startForeign(t)
	f.python(t, "reports")
	writer := f.python(t, "syncer", "patch")
	f.shuffle(t, writer, pythonAgent)
	top := launch(t, "churnctl", f.Kubeconfig(), "top", "-A", "--by", "object", "--duration", duration.String())

	r := unnamed(t, f.Kubeconfig(), "analyze", "-n", "data", "configmap/hosts", "-o", "json").report()
	expect(t, r, finding{cause: "unstable-order", in: "syncer", object: "ConfigMap/hosts", field: "hosts", writers: []string{"OpenAPI-Generator"}})
	expectPods(t, r, writer.Name)
	if strings.Contains(notes(r), "pprof") {
		t.Errorf("advice on pprof for Python:\n%s", notes(r))
	}
	expectText(t, "the objects", top.output(), `\A.*\n.*ConfigMap data/hosts`)
}

// Two pods have the right, and the manager's name fits neither.
func TestFollowsTheUserOfAnAuditLog(t *testing.T) {
	t.Parallel()
	f := startForeign(t)
	f.python(t, "reports", "patch")
	writer := f.python(t, "syncer", "patch")
	f.shuffle(t, writer, "mystery/1.0")
	const event = `{"kind":"Event","apiVersion":"audit.k8s.io/v1","auditID":"%d","stage":"ResponseComplete","verb":"patch",` +
		`"user":{"username":"system:serviceaccount:tools:syncer"},"userAgent":"mystery/1.0","responseStatus":{"code":200},` +
		`"objectRef":{"resource":"configmaps","namespace":"data","name":"hosts"},"requestReceivedTimestamp":%q,"stageTimestamp":%[2]q}` + "\n"
	var events []byte
	for i := range 10 {
		events = fmt.Appendf(events, event, i, time.Now().Add(time.Duration(i-10)*50*time.Millisecond).UTC().Format(metav1.RFC3339Micro))
	}
	log := filepath.Join(t.TempDir(), "audit.jsonl")
	check(t, os.WriteFile(log, events, 0o600))

	r := unnamed(t, f.Kubeconfig(), "analyze", "-n", "data", "configmap/hosts", log, "-o", "json").report()
	expect(t, r, finding{cause: "unstable-order", in: "syncer", object: "ConfigMap/hosts"})
	expectPods(t, r, writer.Name)
}

func TestFollowsAListerThatHasNoMetrics(t *testing.T) {
	t.Parallel()
	f := startForeign(t)
	f.python(t, "reports", "list")
	lister := f.python(t, "poller", "list")
	f.act(t, lister, pythonAgent, strings.Repeat("host\n", 100_000), func(client typedv1.ConfigMapInterface) {
		_, _ = client.List(t.Context(), metav1.ListOptions{})
		time.Sleep(10 * time.Millisecond)
	})
	r := churnctl(t, f.Kubeconfig(), "analyze", "-A", "--duration", (4 * duration).String(), "-o", "json").report()
	expect(t, r, finding{cause: "list-storm", in: "poller", says: "system:serviceaccount:tools:poller lists configmaps"})
	expectPods(t, r, lister.Name)
}
