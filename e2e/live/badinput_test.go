package live

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/lab/scenario"
)

// expectRefusal checks for exit code 1, no report, and one short message that matches the patterns.
func expectRefusal(t *testing.T, c *command, patterns ...string) {
	t.Helper()
	if code := c.exitCode(); code != 1 {
		t.Errorf("exit code %d, want 1", code)
	}
	message := c.stderr.String()
	if c.stdout.String() != "" || strings.Count(message, "\n") > 3 {
		t.Errorf("want one short message, not:\n%s%s", &c.stdout, message)
	}
	expectText(t, "message", message, patterns...)
}

func TestBadInput(t *testing.T) {
	t.Parallel()
	s := start(t, "self-changing-value", scenario.Options{Namespace: "bad-input"})
	nowhere := s.lab.Config()
	nowhere.Host = "https://" + s.lab.NewIP() + ":16443"
	unreachable, err := s.lab.WriteKubeconfig(nowhere, s.Namespace)
	check(t, err)
	empty := filepath.Join(t.TempDir(), "empty.churn")
	check(t, os.WriteFile(empty, nil, 0o600))

	admin := s.lab.Kubeconfig()
	for _, c := range []struct {
		name, kubeconfig string
		args             []string
		// cause and next are what the message must say went wrong, and what to do.
		cause, next string
	}{
		{"no kubeconfig", "", s.analyze(), `(?i)no .*(kubeconfig|cluster)`, `KUBECONFIG|--kubeconfig`},
		{"unreachable cluster", unreachable, s.analyze(), `127\.[\d.]+:16443`, `kubectl|--context`},
		{"no such workload", admin, []string{"analyze", "-n", s.Namespace, "deploy/ghost"}, `ghost`, `kubectl get|lab-operator`},
		{"no such namespace", admin, []string{"analyze", "-n", "ghost", "deploy/lab-operator"}, `ghost`, `kubectl get|-A|bad-input`},
		{"no such namespace, and no workload", admin, []string{"analyze", "-n", "ghost"}, `no namespace "ghost"`, `kubectl get`},
		{"selector matches nothing", admin, []string{"analyze", "-n", s.Namespace, "-l", "app=ghost"}, `app=ghost`, `--show-labels`},
		{"no rights", s.user(t, "nobody"), s.analyze(), `(?i)forbidden|may not|not allowed`, `(get|list) on (pods|deployments)`},
		{"missing file", "", []string{"analyze", "./ghost.churn"}, `ghost\.churn`, `(?i)no such|not exist`},
		{"empty file", "", []string{"analyze", empty}, `empty\.churn`, `is empty|: empty`},
	} {
		t.Run(c.name, func(t *testing.T) { expectRefusal(t, churnctl(t, c.kubeconfig, c.args...), c.cause, c.next) })
	}

	t.Run("cut file", func(t *testing.T) {
		bundle := filepath.Join(t.TempDir(), "cut.churn")
		churnctl(t, admin, "record", "--out", bundle, "--duration", duration.String(), "-n", s.Namespace, s.Workloads()[0]).output()
		info, err := os.Stat(bundle)
		check(t, err)
		check(t, os.Truncate(bundle, info.Size()*9/10))
		expectRefusal(t, churnctl(t, "", "analyze", bundle), `cut\.churn.*cut short`, `bsdtar`)
	})
}

func TestPodDiesMidCapture(t *testing.T) {
	t.Parallel()
	s := start(t, "self-changing-value", scenario.Options{Namespace: "pod-dies"})
	c := churnctl(t, s.lab.Kubeconfig(), s.analyze("--duration", (3*duration).String())...)
	s.awaitRecorded(t, c)
	check(t, s.pod().Kill(t.Context()))
	r := c.report()
	expectText(t, "report", notes(r), `(?i)died|exited|terminated|stopped|restarted`)
	// On a starved machine it may have died too soon to tell. It is never healthy.
	if r.Verdict != report.Inconclusive {
		expect(t, r, early)
	}
}
