package sampler

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/churnctl/churnctl/internal/testutil"
	"github.com/churnctl/churnctl/lab/cluster"
)

// record runs a server and an agent that samples, and returns the flags that query them.
func record(t *testing.T, s stage) []string {
	address := net.JoinHostPort(plane.NewIP(), "17443")
	launch(t, "churn-server", "--data", t.TempDir(), "--listen", address, "--insecure")
	launch(t, "churn-agent", "--server", address, "--insecure", "--sampler", "--node", s.Node, "--namespaces", s.Namespace, "--lease-namespace", s.Namespace,
		// The busy loop runs no controller, so only a selector makes it a target.
		"--selector", "!unrelated", "--metrics-interval", "500ms", "--profile-interval", "2s", "--profile-duration", "1s", "--burst-duration", "4s", "--burst-cooldown", "0s")
	return []string{"--server", address, "--insecure", "--since", "1h", "-n", s.Namespace}
}

func TestThroughAgentAndServer(t *testing.T) {
	for cause, frame := range map[string]string{
		"self-changing-value": "(*healthReconciler).Reconcile " + guilty(t, "self_changing_value.go", "self-changing-value"),
		"busy-loop":           "(*indexer).consume",
		"costly-reconcile":    "(*policyReconciler).banned " + guilty(t, "costly_reconcile.go", "costly-reconcile"),
	} {
		t.Run(cause, func(t *testing.T) {
			query := record(t, start(t, cause, cause, false))
			testutil.Retry(t, func() error {
				r, err := analyze(t, query...)
				if err != nil {
					return err
				}
				return blames(r, cause, frame)
			})
			testutil.Retry(t, func() error {
				out, err := launch(t, "churnctl", append([]string{"targets"}, query...)...).wait()
				if !strings.Contains(string(out), "the node's sampler") || strings.Contains(string(out), "pprof") {
					return fmt.Errorf("targets does not name the sampler alone (%w):\n%s", err, out)
				}
				return nil
			})
		})
	}
}

func TestOneShotJoinsALiveCapture(t *testing.T) {
	s := start(t, "self-changing-value", "one-shot", false)
	live, sampled := filepath.Join(t.TempDir(), "live.churn"), filepath.Join(t.TempDir(), "sampled.churn")
	sampling := s.sample(t, "--duration", "1h", "--out", sampled)
	launch(t, "churnctl", "record", "-n", s.Namespace, "deploy/lab-operator", "--duration", "5s", "--out", live).output(t)
	sampling.Signal(syscall.SIGINT)
	sampling.output(t)

	alone, err := analyze(t, live)
	check(t, err)
	missing := strings.Join(alone.Missing, "\n")
	for _, want := range []string{"kubectl debug node/" + s.Node + " ", fmt.Sprintf("churn-agent sample -n %s %s -c %s --out -", s.Namespace, s.Name, s.container)} {
		if !strings.Contains(missing, want) {
			t.Errorf("the report does not print %q:\n%s", want, missing)
		}
	}
	joined, err := analyze(t, live, sampled)
	check(t, err)
	check(t, blames(joined, "self-changing-value", guilty(t, "self_changing_value.go", "self-changing-value")))
	if missing := strings.Join(joined.Missing, "\n"); strings.Contains(missing, "kubectl debug") || strings.Contains(missing, "/debug/pprof") {
		t.Errorf("the joined report asks for what it has, or what cannot be had:\n%s", missing)
	}

	for want, args := range map[string][]string{
		"give --out a new file":        {"--out", sampled},
		"give the bundle's file":       {},
		"one of " + s.container:        {"--out", "-", "-c", "absent"},
		"this node has no pod absent/": {"--out", "-", "-n", "absent"},
		"all 64 digits":                {"--out", "-", "-c", "x", "--container-id", "abc"},
	} {
		if _, err := s.sample(t, args...).wait(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %q", args, err, want)
		}
	}
}

func TestAProgramThatIsNotGo(t *testing.T) {
	_, err := sharedLab()
	check(t, err)
	check(t, plane.CreateNamespace(t.Context(), "not-go"))
	pods, err := plane.Deploy(t.Context(), cluster.Workload{
		Namespace: "not-go", Name: "sleeper", Replicas: 1, Annotations: map[string]string{"churnctl.io/scrape": "true"},
		Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Image: "registry.example/sleep:1", Args: []string{"600"}}}}},
		Runtime:  cluster.Runtime{Program: "/bin/sleep"},
	})
	check(t, err)
	s, file := contain(t, pods[0]), filepath.Join(t.TempDir(), "sampled.churn")
	const want = "it is not a Go program"
	if _, err := s.sample(t, "--out", file).wait(); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v", err)
	}
	if _, err := os.Stat(file); err == nil {
		t.Error("a failed run left a file")
	}
	query := record(t, s)
	testutil.Retry(t, func() error {
		if out, err := launch(t, "churnctl", append([]string{"targets", "-o", "json"}, query...)...).wait(); !strings.Contains(string(out), want) {
			return fmt.Errorf("targets does not say why (%w):\n%s", err, out)
		}
		return nil
	})
}
