package live

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/lab/cluster"
	"github.com/churnctl/churnctl/lab/operator/api"
	"github.com/churnctl/churnctl/lab/scenario"
)

func TestTwoReplicasBlameTheLeader(t *testing.T) {
	t.Parallel()
	s := start(t, "unstable-order", scenario.Options{Namespace: "replicas", Replicas: 2})
	// With no workload named, the operator has to be found.
	r := churnctl(t, s.lab.Kubeconfig(), "analyze", "-A", "-o", "json", "--duration", duration.String()).report()
	s.expectLeaderBlamed(t, r)
	expect(t, r, unstableOrder)
}

func (s stage) expectLeaderBlamed(t *testing.T, r *report.Report) {
	t.Helper()
	lease, err := s.lab.Client.CoordinationV1().Leases(s.Namespace).Get(t.Context(), api.GroupVersion.Group, metav1.GetOptions{})
	check(t, err)
	leader, _, _ := strings.Cut(*lease.Spec.HolderIdentity, "_")
	if len(r.Processes) != 2 {
		t.Errorf("%d processes, want both replicas", len(r.Processes))
	}
	for _, p := range r.Processes {
		if p.Leader != (p.Pod == leader) || (p.Verdict == report.Unhealthy) != (p.Pod == leader) {
			t.Errorf("%s: leader %t and %s, while %s leads", p.Pod, p.Leader, p.Verdict, leader)
		}
	}
	for _, f := range r.Findings {
		if f.Pod != leader {
			t.Errorf("blames %q, while %s leads", f.Pod, leader)
		}
	}
}

func TestTextReportAndKeptCapture(t *testing.T) {
	t.Parallel()
	s := start(t, "unstable-order", scenario.Options{Namespace: "text"})
	c := churnctl(t, s.lab.Kubeconfig(), "analyze", "-n", s.Namespace, "-l", "app="+scenario.Operator, "--duration", duration.String())
	text := c.output()
	expectText(t, "report", text, s.pod().Name, `App .*shop`, `status\.components`, guilty(t, "unstable-order")[0])
	expectText(t, "progress", c.stderr.String(), s.pod().Name, "recording")
	if strings.Contains(text, "\x1b") {
		t.Error("colour in a pipe")
	}

	kept, err := filepath.Glob(filepath.Join(c.cmd.Dir, ".cache", "churnctl", "captures", "*.churn"))
	if err != nil || len(kept) != 1 {
		t.Fatalf("kept captures %q: %v", kept, err)
	}
	expectText(t, "report", text, filepath.Base(kept[0]))
	expect(t, churnctl(t, "", "analyze", "-o", "json", kept[0]).report(), unstableOrder)
	if code := churnctl(t, "", "analyze", "--exit-code", kept[0]).exitCode(); code != 3 {
		t.Errorf("--exit-code gives %d, want 3", code)
	}
}

// awaitRecorded waits until a capture has had time to see sixty turns of the loop on App shop. It lets
// half a capture's length pass first, in which the watch turns to that App and the first scrapes arrive.
func (s stage) awaitRecorded(t *testing.T, c *command) {
	t.Helper()
	c.awaitProgress("recording")
	time.Sleep(duration / 2)
	apps := s.lab.Dynamic.Resource(api.GroupVersion.WithResource("apps")).Namespace(s.Namespace)
	watch, err := apps.Watch(t.Context(), metav1.ListOptions{})
	check(t, err)
	defer watch.Stop()
	for range 60 {
		select {
		case <-watch.ResultChan():
		case <-time.After(patience):
			t.Fatal("the loop has stopped")
		}
	}
}

// early is the loop as a capture that was cut short must report it: a trace may not have arrived.
var early = finding{cause: lastChecked.cause, object: lastChecked.object, field: lastChecked.field, writers: manager}

func TestInterruptAnalysesWhatItHas(t *testing.T) {
	t.Parallel()
	s := start(t, "self-changing-value", scenario.Options{Namespace: "interrupt"})
	c := churnctl(t, s.lab.Kubeconfig(), s.analyze("--duration", "1h")...)
	s.awaitRecorded(t, c)
	c.Signal(os.Interrupt)
	r := c.report()
	expect(t, r, early)
}

func TestWaitCapturesWhenChurnBegins(t *testing.T) {
	t.Parallel()
	s := start(t, "self-changing-value", scenario.Options{Namespace: "wait"})
	check(t, s.SetPaused(true))
	c := churnctl(t, s.lab.Kubeconfig(), s.analyze("--wait", "2h")...)
	c.awaitProgress("waiting")
	// Starvation can only make this quiet spell prove less, never fail.
	time.Sleep(duration)
	if strings.Contains(c.stderr.String(), "recording") {
		t.Fatalf("recording began while all was quiet:\n%s", &c.stderr)
	}
	resumed := time.Now()
	check(t, s.SetPaused(false))
	r := c.report()
	if r.Window.Start.Before(resumed) {
		t.Errorf("the capture starts at %s, before the churn at %s", r.Window.Start, resumed)
	}
	expect(t, r, lastChecked)
}

func TestOnlyReads(t *testing.T) {
	t.Parallel()
	s := start(t, "self-changing-value", scenario.Options{Namespace: "only-reads"})
	// The account may do anything, so only churnctl's own restraint is tested.
	kubeconfig := s.user(t, "auditee")
	check(t, s.lab.GrantClusterWide(t.Context(), s.Namespace, "auditee", cluster.Everything))
	expect(t, churnctl(t, kubeconfig, s.analyze()...).report(), lastChecked)

	log, err := os.ReadFile(s.lab.AuditLog())
	check(t, err)
	seen := map[string]int{}
	for line := range strings.Lines(string(log)) {
		if !strings.Contains(line, `"user":{"username":"system:serviceaccount:only-reads:auditee"`) || !strings.HasSuffix(line, "\n") {
			continue
		}
		var event struct {
			Verb, RequestURI string
			ObjectRef        struct{ Subresource string }
		}
		check(t, json.Unmarshal([]byte(line), &event))
		seen[event.Verb]++
		if !slices.Contains([]string{"get", "list", "watch"}, event.Verb) && event.ObjectRef.Subresource != "portforward" {
			t.Errorf("%s %s", event.Verb, event.RequestURI)
		}
	}
	if seen["get"] == 0 || seen["watch"] == 0 {
		t.Errorf("the audit log lacks churnctl's requests: %v", seen)
	}
}

func TestDiffNamesTheRender(t *testing.T) {
	t.Parallel()
	var bundles []string
	for _, name := range []string{"render-once", "conflict-render"} {
		bundle := filepath.Join(t.TempDir(), name+".churn")
		bundles = append(bundles, bundle)
		t.Run("diff-"+name, func(t *testing.T) {
			s := start(t, name, scenario.Options{Namespace: "database"})
			churnctl(t, s.lab.Kubeconfig(), "record", "--out", bundle, "--duration", duration.String(), "-n", s.Namespace, s.Workloads()[0]).output()
			keep(t, bundle)
		})
	}
	var diff struct {
		Summary string
		New     []report.Finding
		Grew    []json.RawMessage
	}
	output := churnctl(t, "", "diff", "-o", "json", bundles[0], bundles[1]).output()
	check(t, json.Unmarshal([]byte(output), &diff))
	if len(diff.New) == 0 || diff.New[0].Cause != "conflict-storm" || len(diff.Grew) == 0 {
		t.Fatalf("want a new conflict-storm and a path that grew, not: %s", diff.Summary)
	}
	expectText(t, "the path that grew most", string(diff.Grew[0]), `\(\*upgradePlan\)\.render`)
	expectText(t, "text", churnctl(t, "", "diff", bundles[0], bundles[1]).output(), `\(\*upgradePlan\)\.render`)
	expectText(t, "the versions compared", output, `(?s)v0\.24\.0.*v0\.25\.0`)
}
