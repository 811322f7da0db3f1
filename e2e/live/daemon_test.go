package live

import (
	"encoding/json"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/lab/scenario"
)

func TestSeparateProcesses(t *testing.T) {
	t.Parallel()
	t.Run("daemons-fault", func(t *testing.T) {
		t.Parallel()
		r := throughServer(t, start(t, "unstable-order", scenario.Options{Namespace: "daemon"}), "trace")
		sparesTheInnocent(t, r)
		expect(t, r, unstableOrder)
	})
	t.Run("daemons-fault-off", func(t *testing.T) {
		t.Parallel()
		expect(t, throughServer(t, start(t, "fault-off", scenario.Options{Namespace: "daemon-healthy"}), "CPU profile"))
	})
	t.Run("daemons-two-replicas", func(t *testing.T) {
		t.Parallel()
		s := start(t, "unstable-order", scenario.Options{Namespace: "daemon-replicas", Replicas: 2})
		r := throughServer(t, s, "trace")
		s.expectLeaderBlamed(t, r)
		expect(t, r, unstableOrder)
	})
}

// throughServer has churn-agent record until the server holds a signal of each pod, kills
// both, and returns the report from a new server on the same data.
func throughServer(t *testing.T, s stage, signal string) *report.Report {
	address, data := net.JoinHostPort(s.lab.NewIP(), "17443"), t.TempDir()
	serve := func() *command {
		server := launch(t, "churn-server", "", "--data", data, "--listen", address, "--insecure")
		eventually(t, "the server", 50*time.Millisecond, func() bool {
			if server.ended() {
				t.Fatalf("the server ended:\n%s", &server.stderr)
			}
			conn, err := net.Dial("tcp", address)
			return err == nil && conn.Close() == nil
		})
		return server
	}
	query := func() *command {
		return churnctl(t, "", "analyze", "-o", "json", "--server", address, "--insecure", "--since", "1h", "-n", s.Namespace, s.Workloads()[0])
	}

	server := serve()
	agent := launch(t, "churn-agent", s.lab.Kubeconfig(), "--server", address, "--insecure", "--cluster-name", "lab",
		"--node", s.pod().Node, "--lease-namespace", s.Namespace, "--spool-dir", t.TempDir(),
		"--metrics-interval", "500ms", "--profile-interval", "3s", "--profile-duration", "2s", "--burst-duration", duration.String())
	eventually(t, "a "+signal+" on the server", time.Second, func() bool {
		if agent.ended() {
			t.Fatalf("the agent ended:\n%s", &agent.stderr)
		}
		var r report.Report
		c := query()
		if c.exitCode() != 0 || json.Unmarshal([]byte(c.stdout.String()), &r) != nil {
			return false
		}
		lacking := func(p report.Process) bool {
			signals := strings.Join(p.Signals, "\n")
			return !strings.Contains(signals, signal) || !strings.Contains(signals, "CPU profile")
		}
		// Every scenario here changes objects, so churn shows that the watch has begun.
		return r.Window.End.Sub(r.Window.Start) >= duration && len(r.Churn) > 0 &&
			len(r.Processes) == len(s.Pods[scenario.Operator]) && !slices.ContainsFunc(r.Processes, lacking)
	})
	agent.Signal(syscall.SIGTERM)
	agent.output()
	server.Kill()
	serve()
	bundle := filepath.Join(t.TempDir(), "history.churn")
	churnctl(t, "", "record", "--out", bundle, "--server", address, "--insecure", "--since", "1h").output()
	keep(t, bundle)
	return query().report()
}
