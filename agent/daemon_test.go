package agent

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/churnctl/churnctl/lab/cluster"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// startDaemon runs an agent for node-1 until the test ends. Later flags win.
func startDaemon(t *testing.T, s store, args ...string) {
	cmd := Command()
	cmd.SetErr(t.Output())
	cmd.SetArgs(append([]string{
		"--kubeconfig", lab.Kubeconfig(), "--server", s.address, "--insecure", "--node", "node-1",
		"--metrics-interval", "200ms", "--discovery-interval", "300ms", "--profile-interval", "1h",
	}, args...))
	done := make(chan error, 1)
	go func() { done <- cmd.ExecuteContext(t.Context()) }()
	t.Cleanup(func() { check(t, <-done) })
}

func onNode(node string, w cluster.Workload) cluster.Workload {
	w.Template.Spec.NodeName = node
	return w
}

func TestDaemonFindsItsNodesOperatorsAndBurstsOnce(t *testing.T) {
	t.Parallel()
	const ns = "daemon"
	deploy(t, onNode("node-2", operator(ns, "elsewhere", "--leader-elect")))
	deploy(t, onNode("node-1", operator(ns, "web", "--without-metrics")))
	deploy(t, onNode("node-1", operator(ns, "excluded", "--leader-elect")))
	s := newStore(t)
	probes := net.JoinHostPort(lab.NewIP(), "7081")
	startDaemon(t, s, "--namespaces", ns, "--lease-namespace", ns, "--exclude-selector", "app=excluded", "--listen", probes,
		"--profile-interval", "2s", "--profile-duration", "1s", "--burst-duration", "2s", "--burst-cooldown", "1h", "--context-interval", "1s")
	pod := deploy(t, onNode("node-1", operator(ns, "shop")))[0]
	makeLeader(t, pod)

	var all records
	await := func(what string, holds func() bool) {
		t.Helper()
		eventually(t, what, func() bool { all = s.records(t); return holds() })
	}
	await("a routine profile of the leader", func() bool {
		return len(all.of(pod).profiles(churnv1.Profile_KIND_CPU)) > 0 && all.of(pod).status().GetLeader()
	})
	if len(all.traces()) > 0 {
		t.Error("a quiet target was traced")
	}
	get(t, pod.Address(pprofPort), "/busy")
	await("a burst", func() bool { return len(all.traces()) > 0 && len(all.profiles(churnv1.Profile_KIND_HEAP)) == 2 })
	scrapes := len(all.series("process_cpu_seconds_total"))
	await("more busy readings", func() bool { return len(all.series("process_cpu_seconds_total")) > scrapes+5 })
	await("the Pod to be sent again", func() bool {
		return len(slices.DeleteFunc(all.objects(), func(name string) bool { return name != "Pod/"+pod.Name })) > 1
	})
	wantWords(t, get(t, probes, "/metrics"), "churn_agent_bursts_total 1\n", "churn_agent_targets 1\n", `churn_agent_scrapes_total{result="success",signal="trace"} 1`)
	wantWords(t, get(t, probes, "/metrics"), "churn_agent_spool_limit_bytes ", `churn_agent_records_dropped_total{reason="full"} 0`)
	wantWords(t, get(t, probes, "/readyz")+get(t, probes, "/healthz"), "ok\nok\n")
	if got := all.workloads(); !slices.Equal(got, []string{"Deployment/shop"}) {
		t.Errorf("scraped %v", got)
	}

	eventually(t, "the node without an agent", func() bool {
		list := must(churnv1.NewQueryServiceClient(s.conn).ListTargets(t.Context(), &churnv1.ListTargetsRequest{}))(t)
		return strings.Contains(list.String(), "node-2")
	})
	optOut := []byte(`{"metadata":{"annotations":{"churnctl.io/scrape":"false"}}}`)
	must(lab.Client.CoreV1().Pods(ns).Patch(t.Context(), pod.Name, types.MergePatchType, optOut, metav1.PatchOptions{}))(t)
	eventually(t, "the target to be dropped", func() bool { return strings.Contains(get(t, probes, "/metrics"), "churn_agent_targets 0\n") })
	await("the watch role's changes", func() bool {
		return slices.ContainsFunc(all, func(r *churnv1.Record) bool { return r.GetCoverage() != nil || r.GetChange() != nil })
	})
}

func TestDaemonTellsTheServerOfADeletedPod(t *testing.T) {
	t.Parallel()
	const ns = "deleted"
	pod := deploy(t, onNode("node-1", operator(ns, "shop", "--leader-elect")))[0]
	s := newStore(t)
	startDaemon(t, s, "--namespaces", ns, "--roles", "scrape")
	await := func(what string, gone bool) {
		eventually(t, what, func() bool {
			list := must(churnv1.NewQueryServiceClient(s.conn).ListTargets(t.Context(), &churnv1.ListTargetsRequest{}))(t).GetTargets()
			return len(list) == 1 && list[0].GetStatus() != nil && list[0].GetStatus().GetGone() == gone
		})
	}
	await("the target", false)
	check(t, pod.Delete(t.Context()))
	await("its mark", true)
}

func TestDaemonShowsPodsOnlyTheMetricsToken(t *testing.T) {
	t.Parallel()
	const ns = "guarded"
	var users sync.Map
	guarded := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
		review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}}
		if review, err := lab.Client.AuthenticationV1().TokenReviews().Create(context.Background(), review, metav1.CreateOptions{}); ok && err == nil {
			users.Store(review.Status.User.Username, true)
			_, _ = io.WriteString(w, "process_cpu_seconds_total 1\n")
			return
		}
		w.WriteHeader(http.StatusUnauthorized)
	}))
	ip := lab.NewIP()
	guarded.Listener.Close()
	guarded.Listener, guarded.TLS = must(net.Listen("tcp", ip+":8443"))(t), &tls.Config{}
	guarded.StartTLS()
	t.Cleanup(guarded.Close)
	// Port 6060 is reachable by port-forward alone, like one bound to localhost.
	w := operator(ns, "shop")
	w.IP, w.Forward = ip, map[int]string{6060: fmt.Sprint(ip, ":", pprofPort)}
	w.Template.Spec.Containers = []corev1.Container{{
		Name: "manager", Image: "example.com/operator:1", Args: []string{"--metrics-bind-address=:8443", "--pprof-bind-address=localhost:6060"},
		Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}},
	}}
	deploy(t, onNode("node-1", w))
	must(lab.ServiceAccount(t.Context(), ns, "metrics"))(t)
	must(lab.ServiceAccount(t.Context(), ns, "kubelet"))(t)
	check(t, lab.GrantClusterWide(t.Context(), ns, "kubelet", rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"nodes/metrics"}, Verbs: []string{"get"}}))

	plain, able := newStore(t), newStore(t)
	common := []string{"--roles", "scrape", "--namespace-selector", "kubernetes.io/metadata.name=" + ns, "--selector", "app"}
	startDaemon(t, plain, common...)
	startDaemon(t, able, append(common, "--port-forward",
		"--metrics-service-account", ns+"/metrics", "--kubelet-service-account", ns+"/kubelet")...)

	var all records
	eventually(t, "both failures", func() bool { all = plain.records(t); return len(all.status().GetScrapes()) == 3 })
	wantWords(t, all.scrape(churnv1.TargetStatus_SIGNAL_CPU).String(), "only inside the pod", "--port-forward")
	wantWords(t, all.scrape(churnv1.TargetStatus_SIGNAL_METRICS).String(), "401", "--metrics-service-account")
	eventually(t, "the token to be withheld", func() bool {
		return strings.Contains(able.records(t).scrape(churnv1.TargetStatus_SIGNAL_METRICS).GetAdvice(), "tokenreviews")
	})
	for user := range users.Range {
		t.Errorf("a pod that cannot check tokens was shown one of %q", user)
	}
	check(t, lab.GrantClusterWide(t.Context(), ns, w.Name,
		rbacv1.PolicyRule{APIGroups: []string{authenticationv1.GroupName}, Resources: []string{"tokenreviews"}, Verbs: []string{"create"}}))
	eventually(t, "metrics, cAdvisor and pprof", func() bool {
		all = able.records(t)
		return len(all.series("process_cpu_seconds_total")) > 0 && len(all.series("container_cpu_usage_seconds_total")) > 0 &&
			all.scrape(churnv1.TargetStatus_SIGNAL_CPU).GetSource() == "pprof on port 6060 by port-forward"
	})
	if got := all.workloads(); !slices.Equal(got, []string{"Deployment/shop"}) {
		t.Errorf("scraped %v", got)
	}
	for user := range users.Range {
		if user != "system:serviceaccount:guarded:metrics" {
			t.Errorf("the pod was shown a token of %q", user)
		}
	}
}

func TestDaemonRefusesBadFlags(t *testing.T) {
	t.Parallel()
	config := must(lab.ServiceAccount(t.Context(), "flags", "agent"))(t)
	check(t, lab.Grant(t.Context(), "flags", "agent", cluster.Everything))
	own := must(lab.WriteKubeconfig(config, "flags"))(t)
	base := fmt.Sprintf("--kubeconfig %s --server %s --insecure --node node-1 --lease-namespace flags ", lab.Kubeconfig(), newStore(t).address)
	for args, want := range map[string]string{
		"--server=":                     "--server HOST:PORT",
		"--node=":                       "NODE_NAME",
		"--node node-9":                 `no node "node-9"`,
		"--lease-namespace=":            "POD_NAMESPACE",
		"--cluster-name caf\xe9":        "UTF-8",
		"--roles scrap":                 `no role "scrap"`,
		"--metrics-interval 0":          "--metrics-interval 0s is too short",
		"--selector ==":                 "--selector",
		"--selector a=b --selector c=d": "once",
		"--exclude-namespaces kube-*":   "exact names",
		"--spool-size 0":                "--spool-size",
		"--metrics-service-account x":   "NAMESPACE/NAME",
		"--metrics-token-file absent":   "--metrics-token-file",
		"--scrape-ca-file doc.go":       "no PEM certificate",
		"--hash-key-file absent":        "--hash-key-file",
		"--kubeconfig absent":           "kubeconfig absent",

		"--metrics-service-account flags/agent --kubeconfig " + own: "own identity",
	} {
		cmd := Command()
		cmd.SetArgs(strings.Fields(base + args))
		if err := cmd.ExecuteContext(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
}
