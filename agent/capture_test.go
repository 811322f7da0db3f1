package agent

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/pprof/profile"
	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/churnctl/churnctl/lab/cluster"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// capture runs Capture as the administrator unless told otherwise. during, if set, runs once recording has begun.
func capture(ctx context.Context, t *testing.T, o CaptureOptions, during func()) (all records, progress string) {
	t.Helper()
	s := newStore(t)
	if o.Conn = s.conn; o.Config == nil {
		o.Config = lab.Config()
	}
	begun, done := make(chan struct{}), make(chan error, 1)
	also := o.Progress
	o.Progress = func(line string) {
		if progress += line + "\n"; strings.HasPrefix(line, "recording") {
			close(begun)
		}
		if also != nil {
			also(line)
		}
	}
	go func() { done <- Capture(ctx, o) }()
	select {
	case err := <-done:
		t.Fatalf("Capture ended before recording: %v", err)
	case <-begun:
	}
	if during != nil {
		during()
	}
	check(t, <-done)
	return s.records(t), progress
}

func awaitProfiles(t *testing.T, pod *cluster.Pod, n int) {
	t.Helper()
	eventually(t, "CPU profile requests", func() bool {
		var seen int
		_, _ = fmt.Sscan(get(t, pod.Address(pprofPort), "/profiles"), &seen)
		return seen >= n
	})
}

func TestCaptureTakesEverySignalOfEveryReplica(t *testing.T) {
	t.Parallel()
	w := operator("full", "shop", "--busy")
	w.Replicas = 2
	w.Template.Spec.Containers[0].Resources.Limits = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}
	pods := deploy(t, w)
	// Scaffolded operators share their labels.
	other := operator("full", "other")
	other.Template.Labels = map[string]string{"app": "shop"}
	deploy(t, other)
	makeLeader(t, pods[1])
	check(t, lab.Grant(t.Context(), "full", "shop", rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: []string{"get"}}))
	config := must(lab.ServiceAccount(t.Context(), "full", "on-call"))(t)
	check(t, lab.GrantClusterWide(t.Context(), "full", "on-call", cluster.Everything))

	o := CaptureOptions{Config: config, Cluster: "lab", Namespace: "full", Workloads: []string{"deploy/shop"}, Duration: 4 * time.Second}
	all, progress := capture(t.Context(), t, o, func() {
		must(lab.Client.CoreV1().ConfigMaps("full").Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "first"}}, metav1.CreateOptions{}))(t)
	})

	if got := all.workloads(); !slices.Equal(got, []string{"Deployment/shop"}) {
		t.Errorf("captured %v", got)
	}
	wantWords(t, progress, pods[1].Name+" (leader)")
	for i, pod := range pods {
		own := all.of(pod)
		if own.status().GetLeader() != (i == 1) {
			t.Errorf("replica %d: leader is %v", i, own.status().GetLeader())
		}
		for _, s := range own.status().GetScrapes() {
			if s.GetError() != "" {
				t.Errorf("replica %d: %v", i, s)
			}
		}
		for name, enough := range map[string]bool{
			"CPU profiles":       len(own.profiles(churnv1.Profile_KIND_CPU)) > 0,
			"goroutine profiles": len(own.profiles(churnv1.Profile_KIND_GOROUTINE)) >= 2,
			"heap profiles":      len(own.profiles(churnv1.Profile_KIND_HEAP)) == 2,
			"metrics":            len(own.series("controller_runtime_reconcile_total")) >= 2,
			"cAdvisor counters":  len(own.series("container_cpu_cfs_periods_total")) >= 2,
			"logs":               slices.ContainsFunc(own, func(r *churnv1.Record) bool { return len(r.GetLogs().GetLines()) > 0 }),
			"traced samples":     slices.ContainsFunc(own, func(r *churnv1.Record) bool { return len(r.GetTrace().GetSamples()) > 0 }),
		} {
			if !enough {
				t.Errorf("replica %d lacks %s", i, name)
			}
		}
	}
	cpu := all.profiles(churnv1.Profile_KIND_CPU)
	wantWords(t, must(profile.ParseData(cpu[len(cpu)-1].GetProfile().GetPprof()))(t).String(), "reconcileWidget")
	wantWords(t, fmt.Sprint(all.objects()), "Pod/"+pods[0].Name, "ReplicaSet/shop-", "Deployment/shop", "Lease/lock", "Role/", "RoleBinding/")
	if !slices.ContainsFunc(all, func(r *churnv1.Record) bool { return r.GetChange().GetObject().GetName() == "first" }) {
		t.Error("a change made as recording began is missing")
	}
	for _, r := range all {
		if r.GetCluster() != "lab" || r.GetTimeUnixNano() == 0 || bytes.Contains(must(proto.Marshal(r))(t), []byte("hunter2secret")) {
			t.Fatalf("a record lacks its cluster or time, or holds a password: %.300v", r)
		}
	}
	wantOnlyReads(t, "system:serviceaccount:full:on-call")
}

func wantOnlyReads(t *testing.T, user string) {
	t.Helper()
	lines := bufio.NewScanner(bytes.NewReader(must(os.ReadFile(lab.AuditLog()))(t)))
	requests := 0
	for lines.Scan() {
		var e struct {
			Verb, RequestURI string
			User             struct{ Username string }
		}
		if json.Unmarshal(lines.Bytes(), &e) != nil || e.User.Username != user {
			continue
		}
		requests++
		if !slices.Contains([]string{"get", "list", "watch"}, e.Verb) && !strings.Contains(e.RequestURI, "/portforward") {
			t.Errorf("the capture made the request %s %s", e.Verb, e.RequestURI)
		}
	}
	if requests == 0 {
		t.Error("the audit log has no request of " + user)
	}
}

func TestCaptureWithRightsInOneNamespaceAndNoPprof(t *testing.T) {
	t.Parallel()
	pod := deploy(t, operator("narrow", "shop", "--without-pprof", "--leader-elect"))[0]
	config := must(lab.ServiceAccount(t.Context(), "narrow", "on-call"))(t)
	check(t, lab.Grant(t.Context(), "narrow", "on-call",
		rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"pods", "configmaps"}, Verbs: []string{"get", "list", "watch"}},
		rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"pods/portforward"}, Verbs: []string{"create"}}))

	all, _ := capture(t.Context(), t, CaptureOptions{Config: config, Namespace: "narrow", Workloads: []string{"deploy/shop"}, Duration: time.Second}, nil)
	own := all.of(pod)
	wantWords(t, own.scrape(churnv1.TargetStatus_SIGNAL_CPU).String(), "no pprof on port 7060", "restarts the pod", "--pprof-port")
	wantWords(t, own.scrape(churnv1.TargetStatus_SIGNAL_LOGS).String(), "forbidden", "pods/log")
	if len(own.series("process_cpu_seconds_total")) < 2 {
		t.Error("no metrics came through SPDY, which is all that the verb create allows")
	}
	if len(all.gaps("leases, mutatingwebhookconfigurations, replicasets")) != 1 || !slices.ContainsFunc(all, func(r *churnv1.Record) bool { return slices.Contains(r.GetCoverage().GetNamespaces(), "narrow") }) {
		t.Error("the capture does not say what it could and could not see")
	}
}

func TestInterruptedCaptureDeliversWhatItHas(t *testing.T) {
	t.Parallel()
	w := operator("interrupt", "shop", "--busy")
	w.Kind = "StatefulSet"
	pod := deploy(t, w)[0]
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	all, _ := capture(ctx, t, CaptureOptions{Namespace: "interrupt", Workloads: []string{"sts/shop"}, Duration: time.Hour}, func() {
		awaitProfiles(t, pod, 2)
		interrupt()
	})
	own := all.of(pod)
	if len(own.profiles(churnv1.Profile_KIND_CPU)) == 0 || len(own.series("process_cpu_seconds_total")) == 0 {
		t.Errorf("an interrupt lost the first profile or the metrics: %v", own.status())
	}
	if s := own.scrape(churnv1.TargetStatus_SIGNAL_CPU); s == nil || s.GetError() != "" {
		t.Errorf("an interrupt is not the target's failure: %v", s)
	}
}

func TestPodThatDiesIsReportedOnceAndKeepsItsSignals(t *testing.T) {
	t.Parallel()
	pod := deploy(t, operator("dies", "shop", "--busy"))[0]
	ctx, interrupt := context.WithTimeout(t.Context(), 3*time.Minute)
	defer interrupt()
	o := CaptureOptions{Namespace: "dies", Selector: "app=shop", Duration: time.Hour, Progress: func(line string) {
		if strings.Contains(line, "stopped during the capture") {
			interrupt()
		}
	}}
	all, progress := capture(ctx, t, o, func() {
		awaitProfiles(t, pod, 2)
		check(t, pod.Kill(t.Context()))
	})
	if !errors.Is(ctx.Err(), context.Canceled) {
		t.Error("the death was not told when it happened")
	}
	own := all.of(pod)
	gaps := own.gaps("during the capture")
	if len(gaps) != 1 || len(own.profiles(churnv1.Profile_KIND_CPU)) == 0 {
		t.Fatalf("%d gaps and %d profiles; progress:\n%s", len(gaps), len(own.profiles(churnv1.Profile_KIND_CPU)), progress)
	}
	for _, s := range own.status().GetScrapes() {
		if s.GetError() != "" && s.GetError() != gaps[0].GetGap().GetReason() {
			t.Errorf("a failure is not put down to the death: %v", s)
		}
	}
}

func TestAnotherCollectorKeepsTheProfiler(t *testing.T) {
	t.Parallel()
	busy := deploy(t, operator("taken", "busy", "--busy", "--profiled"))[0]
	idle := deploy(t, operator("taken", "idle", "--profiled"))[0]
	all, _ := capture(t.Context(), t, CaptureOptions{Namespace: "taken", Workloads: []string{busy.Name, idle.Name}, Duration: 6 * time.Second}, nil)
	for _, pod := range []*cluster.Pod{busy, idle} {
		if asked := get(t, pod.Address(pprofPort), "/profiles"); asked != "1" {
			t.Errorf("asked %s for the profiler %s times", pod.Name, asked)
		}
		wantWords(t, all.of(pod).scrape(churnv1.TargetStatus_SIGNAL_CPU).GetError(), "another collector")
	}
	if !slices.ContainsFunc(all.of(busy), func(r *churnv1.Record) bool { return len(r.GetTrace().GetSamples()) > 0 }) {
		t.Error("no trace holds the other collector's samples")
	}
}

func TestWaitCapturesWhenPassesBegin(t *testing.T) {
	t.Parallel()
	pod := deploy(t, operator("wait", "shop"))[0]
	o := CaptureOptions{Namespace: "wait", Workloads: []string{"deploy/shop"}, Duration: time.Second, Wait: time.Hour, NoTrace: true}
	o.Progress = func(line string) {
		if strings.HasPrefix(line, "waiting") {
			get(t, pod.Address(pprofPort), "/busy")
		}
	}
	all, progress := capture(t.Context(), t, o, nil)
	wantWords(t, progress, "is busy")
	if len(all.profiles(churnv1.Profile_KIND_CPU)) != 1 || len(all.traces()) != 0 {
		t.Errorf("want one profile and no trace: %v", all.status())
	}
}

func TestWaitWatchesChangesWhenThereAreNoMetrics(t *testing.T) {
	t.Parallel()
	deploy(t, operator("blind", "shop", "--without-metrics"))
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	go func() {
		for i := 0; ctx.Err() == nil; i++ {
			_ = lab.Apply(ctx, "blind", fmt.Sprintf(`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"flip"},"data":{"n":"%d"}}`, i%2))
			time.Sleep(100 * time.Millisecond)
		}
	}()
	o := CaptureOptions{Namespace: "blind", Workloads: []string{"deploy/shop"}, Duration: time.Second, Wait: time.Hour}
	_, progress := capture(t.Context(), t, o, stop)
	wantWords(t, progress, "keeps changing")
}

func TestWaitEndsWithACaptureOrAnInterrupt(t *testing.T) {
	t.Parallel()
	deploy(t, operator("quiet", "shop"))
	o := CaptureOptions{Namespace: "quiet", Workloads: []string{"deploy/shop"}, Duration: time.Second, Wait: time.Second}
	_, progress := capture(t.Context(), t, o, nil)
	wantWords(t, progress, "no churn began in 1s")

	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	o.Config, o.Conn, o.Wait, o.Progress = lab.Config(), newStore(t).conn, time.Hour, func(string) { interrupt() }
	if err := Capture(ctx, o); !errors.Is(err, context.Canceled) {
		t.Errorf("an interrupted wait gave %v", err)
	}
}

func TestCaptureFollowsOLMAndWebhooks(t *testing.T) {
	t.Parallel()
	w := operator("olm", "shop")
	w.Labels = map[string]string{"olm.owner": "shop.v1"}
	w.Template.Spec.Containers[0].Resources.Limits = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}
	deploy(t, w)
	deploy(t, cluster.Workload{Namespace: "olm", Name: "sibling", Labels: w.Labels})
	check(t, lab.Apply(t.Context(), "olm", string(must(os.ReadFile("testdata/context.yaml"))(t))))

	all, _ := capture(t.Context(), t, CaptureOptions{Namespace: "olm", Workloads: []string{"deploy/shop"}, Duration: time.Second}, nil)
	objects := fmt.Sprint(all.objects())
	wantWords(t, objects, "Subscription/shop", "ClusterServiceVersion/shop.v1", "Deployment/sibling", "LimitRange/defaults", "ValidatingWebhookConfiguration/shop", "Service/hook")
	if strings.Contains(objects, "Subscription/unrelated") {
		t.Errorf("another operator's Subscription is among %s", objects)
	}
}
