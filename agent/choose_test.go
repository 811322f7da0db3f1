package agent

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/churnctl/churnctl/lab/cluster"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// everywhere marks the rows of a table that do not use the test's namespace.
const everywhere = "*"

func scope(o CaptureOptions, namespace string) string {
	if o.Namespace == everywhere {
		return ""
	}
	return cmp.Or(o.Namespace, namespace)
}

func TestWhatIsChosen(t *testing.T) {
	t.Parallel()
	const ns = "choose"
	// Only its metrics show this one to be a controller.
	deploy(t, operator(ns, "by-metrics"))
	makeLeader(t, deploy(t, cluster.Workload{Namespace: ns, Name: "by-lease", Replicas: 2})[0])
	deploy(t, operator(ns, "web", "--without-metrics"))
	deploy(t, cluster.Workload{Kind: "DaemonSet", Namespace: ns, Name: "plain"})
	shy := cluster.Workload{Namespace: ns, Name: "shy"}
	shy.Template.Annotations = map[string]string{"churnctl.io/scrape": "false", "olm.operatorGroup": "all"}
	deploy(t, shy)
	web := must(lab.Client.AppsV1().ReplicaSets(ns).List(t.Context(), metav1.ListOptions{LabelSelector: "app=web"}))(t).Items[0]

	for name, c := range map[string]struct {
		o       CaptureOptions
		want    []string
		targets int
	}{
		"every operator":       {CaptureOptions{}, []string{"Deployment/by-lease", "Deployment/by-metrics"}, 3},
		"a selector":           {CaptureOptions{Selector: "app in (web,plain)"}, []string{"DaemonSet/plain", "Deployment/web"}, 3},
		"named and selected":   {CaptureOptions{Workloads: []string{"ds/plain", "deploy/web"}, Selector: "app=web"}, []string{"Deployment/web"}, 1},
		"one pod named twice":  {CaptureOptions{Workloads: []string{"rs/" + web.Name, "deployments.apps/web"}}, []string{"Deployment/web"}, 1},
		"named despite a wish": {CaptureOptions{Workloads: []string{"deploy/shy"}}, []string{"Deployment/shy"}, 1},
		"in any namespace":     {CaptureOptions{Workloads: []string{"deploy/by-metrics"}, Namespace: everywhere}, []string{"Deployment/by-metrics"}, 1},
	} {
		c.o.Config, c.o.Namespace = lab.Config(), scope(c.o, ns)
		got := records(must(Probe(t.Context(), c.o))(t))
		if !slices.Equal(got.workloads(), c.want) || len(got) != c.targets {
			t.Errorf("%s: %d targets of %v, want %d of %v", name, len(got), got.workloads(), c.targets, c.want)
		}
	}
}

func TestAPortIsTakenFromTheLog(t *testing.T) {
	t.Parallel()
	w := operator("announced", "shop")
	w.Template.Spec.Containers[0].Args = []string{"--announce"}
	deploy(t, w)
	o := CaptureOptions{Config: lab.Config(), Namespace: "announced", Workloads: []string{"deploy/shop"}}
	cpu := records(must(Probe(t.Context(), o))(t)).scrape(churnv1.TargetStatus_SIGNAL_CPU)
	if cpu.GetError() != "" {
		t.Errorf("the announced port fails: %v", cpu)
	}
	wantWords(t, cpu.GetSource(), "pprof on port 7060")
}

func TestPortsAreGivenOrExplained(t *testing.T) {
	t.Parallel()
	w := operator("ports", "shop")
	w.Template.Spec.Containers[0].Args = nil
	deploy(t, w)
	o := CaptureOptions{Config: lab.Config(), Namespace: "ports", Workloads: []string{"deploy/shop"}}
	cpu := func() *churnv1.TargetStatus_Scrape {
		return records(must(Probe(t.Context(), o))(t)).scrape(churnv1.TargetStatus_SIGNAL_CPU)
	}
	wantWords(t, cpu().String(), "no pprof found: tried port 6060", "--pprof-port")
	o.PprofPort = pprofPort + 1
	wantWords(t, cpu().String(), "no pprof on port 7061: nothing listens there")
	if o.PprofPort = pprofPort; cpu().GetError() != "" {
		t.Errorf("the given port fails: %v", cpu())
	}
	o.Config = must(lab.ServiceAccount(t.Context(), "ports", "viewer"))(t)
	check(t, lab.Grant(t.Context(), "ports", "viewer", rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"list"}}))
	wantWords(t, cpu().String(), "forbidden", "pods/portforward")

	deploy(t, operator("ports", "unasked"))
	o.Workloads = nil
	_, err := Probe(t.Context(), o)
	wantWords(t, fmt.Sprint(err), "cannot tell which pods", "Deployment/unasked in ports", "pods/portforward")
}

func TestBadInputNamesTheNextStep(t *testing.T) {
	t.Parallel()
	const ns = "bad"
	check(t, deploy(t, cluster.Workload{Namespace: ns, Name: "emptied"})[0].Delete(t.Context()))
	deploy(t, cluster.Workload{Namespace: ns, Name: "web"})
	pending := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "stuck"}}
	pending.Spec = corev1.PodSpec{ServiceAccountName: "web", Containers: []corev1.Container{{Name: "c", Image: "example.com/c"}}}
	must(lab.Client.CoreV1().Pods(ns).Create(t.Context(), pending, metav1.CreateOptions{}))(t)
	nobody := must(lab.ServiceAccount(t.Context(), ns, "nobody"))(t)
	stranger := rest.AnonymousClientConfig(nobody)
	stranger.BearerToken = "expired"
	closed := must(net.Listen("tcp", "127.0.0.1:0"))(t)
	closed.Close()
	ownToken := filepath.Join(t.TempDir(), "token")
	check(t, os.WriteFile(ownToken, []byte(must(lab.ServiceAccount(t.Context(), ns, "nobody"))(t).BearerToken), 0o600))
	conn := newStore(t).conn

	for _, c := range []struct {
		o     CaptureOptions
		words []string
	}{
		{CaptureOptions{Config: &rest.Config{Host: "https://" + closed.Addr().String()}}, []string{"cannot reach the cluster", "kubectl cluster-info"}},
		{CaptureOptions{Config: &rest.Config{Host: nobody.Host}}, []string{"cannot trust", "certificate authority"}},
		{CaptureOptions{Config: stranger}, []string{"refused your credentials", "log in again"}},
		{CaptureOptions{Config: nobody, Workloads: []string{"deploy/web"}}, []string{"may not list pods", "pods/portforward"}},
		{CaptureOptions{Config: nobody, Namespace: everywhere}, []string{"all namespaces", "-n"}},
		{CaptureOptions{Config: nobody, MetricsTokenFile: ownToken}, []string{"own identity"}},
		{CaptureOptions{Workloads: []string{"deploy/absent"}}, []string{`no Deployment "absent"`, "kubectl get -n bad"}},
		{CaptureOptions{Workloads: []string{"deploy/emptied"}, Namespace: "default"}, []string{`in namespace "default", but in another: pass -n ` + ns}},
		{CaptureOptions{Workloads: []string{"stuck"}, Namespace: "typo"}, []string{`no Pod "stuck"`, "pass -n " + ns}},
		{CaptureOptions{Workloads: []string{"web"}}, []string{`no Pod "web"`, "write deploy/web"}},
		{CaptureOptions{Workloads: []string{"deploy/emptied"}}, []string{"has no pods", "kubectl describe"}},
		{CaptureOptions{Workloads: []string{"stuck"}}, []string{"stuck is Pending", "kubectl describe"}},
		{CaptureOptions{Workloads: []string{"svc/web"}}, []string{"not a workload", "deploy/NAME"}},
		{CaptureOptions{Workloads: []string{"deploy/web"}, Selector: "app=other"}, []string{"matches -l app=other"}},
		{CaptureOptions{Selector: "app=other"}, []string{"--show-labels"}},
		{CaptureOptions{Selector: "=="}, []string{"not a label selector"}},
		{CaptureOptions{}, []string{"no running operator", "deploy/NAME"}},
		{CaptureOptions{Duration: time.Millisecond}, []string{"--duration"}},
		{CaptureOptions{PprofPort: 70000}, []string{"--pprof-port"}},
		{CaptureOptions{ScrapeCertFile: "alone.crt"}, []string{"--scrape-key-file"}},
	} {
		c.o.Duration = cmp.Or(c.o.Duration, time.Second)
		if c.o.Conn, c.o.Namespace = conn, scope(c.o, ns); c.o.Config == nil {
			c.o.Config = lab.Config()
		}
		if err := Capture(t.Context(), c.o); err == nil {
			t.Errorf("no error where %q was due", c.words)
		} else {
			wantWords(t, err.Error(), c.words...)
		}
	}
}
