package sampler

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/churnctl/churnctl/internal/extract/stacks"
	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/lab/cluster"
	"github.com/churnctl/churnctl/lab/scenario"
)

// patience bounds every wait, generously, for a starved machine.
const patience = 3 * time.Minute

var (
	binDir string
	plane  *cluster.Cluster
)

func TestMain(m *testing.M) {
	klog.SetSlogLogger(slog.New(slog.DiscardHandler))
	var err error
	if binDir, err = os.MkdirTemp("", "churn-e2e-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(binDir)
	m.Run()
	if plane != nil {
		plane.Stop()
	}
}

// sharedLab serves the tests one after another: an agent watches the whole cluster.
var sharedLab = sync.OnceValues(func() (*scenario.Lab, error) {
	ctx := context.Background()
	operator, err := scenario.BuildOperator(ctx, binDir, "-ldflags=-s -w")
	for _, name := range []string{"churn-agent", "churn-server", "churnctl"} {
		if err == nil {
			_, err = scenario.Build(ctx, binDir, name, "cmd/"+name)
		}
	}
	if err != nil {
		return nil, err
	}
	if plane, err = cluster.Start(ctx, cluster.Options{}); err != nil {
		return nil, err
	}
	return scenario.Install(ctx, plane, operator)
})

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func unable(t *testing.T, why error) {
	t.Helper()
	if os.Getenv("CI") == "" {
		t.Skip(why)
	}
	t.Fatal(why)
}

// stage is a scenario whose operator can be found and sampled as on a node.
type stage struct {
	*cluster.Pod
	container string
	// hostRoot holds the kubelet's log link for the container.
	hostRoot string
}

func start(t *testing.T, name, namespace string, pprof bool) stage {
	t.Helper()
	lab, err := sharedLab()
	check(t, err)
	run, err := lab.Start(t.Context(), name, scenario.Options{Namespace: namespace, NoPprof: !pprof, Window: patience})
	check(t, err)
	t.Cleanup(func() { check(t, run.Stop()) })
	return contain(t, run.Pods[scenario.Operator][0])
}

func contain(t *testing.T, pod *cluster.Pod) stage {
	t.Helper()
	release, err := pod.Contain()
	if err != nil {
		unable(t, err)
	}
	t.Cleanup(release)
	// This stands for a CPU request, where it is allowed: samples cannot tell a starved spin from light work.
	_ = syscall.Setpriority(syscall.PRIO_PGRP, pod.Process().PID(), -10)
	object, err := plane.Client.CoreV1().Pods(pod.Namespace).Get(t.Context(), pod.Name, metav1.GetOptions{})
	check(t, err)
	status := object.Status.ContainerStatuses[0]
	s := stage{pod, status.Name, t.TempDir()}
	logs := filepath.Join(s.hostRoot, "var/log/containers")
	link := fmt.Sprintf("%s_%s_%s-%s.log", pod.Name, pod.Namespace, status.Name, filepath.Base(status.ContainerID))
	check(t, errors.Join(os.MkdirAll(logs, 0o755), os.WriteFile(filepath.Join(logs, link), nil, 0o644)))
	// The sampler's own word on whether this machine allows it.
	if _, err := s.sample(t, "--duration", "1s", "--out", "-").wait(); err != nil && strings.Contains(err.Error(), "the kernel refuses") {
		unable(t, err)
	}
	return s
}

func (s stage) sample(t *testing.T, args ...string) *command {
	return launch(t, "churn-agent", append([]string{"sample", "--host-root", s.hostRoot, "-n", s.Namespace, s.Name}, args...)...)
}

type command struct {
	*cluster.Process
	stdout, stderr bytes.Buffer
}

func launch(t *testing.T, name string, args ...string) *command {
	t.Helper()
	c, cmd := &command{}, exec.Command(filepath.Join(binDir, name), args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{"HOME=" + binDir, "KUBECONFIG=" + plane.Kubeconfig()}, &c.stdout, &c.stderr
	var err error
	c.Process, err = cluster.StartProcess(cmd)
	check(t, err)
	t.Cleanup(c.Kill)
	return c
}

func (c *command) wait() ([]byte, error) {
	defer time.AfterFunc(patience, c.Kill).Stop()
	if err := c.Wait(); err != nil {
		return nil, fmt.Errorf("%w: %s", err, &c.stderr)
	}
	return c.stdout.Bytes(), nil
}

func (c *command) output(t *testing.T) []byte {
	t.Helper()
	out, err := c.wait()
	check(t, err)
	return out
}

func analyze(t *testing.T, args ...string) (r report.Report, err error) {
	out, err := launch(t, "churnctl", append([]string{"analyze", "-o", "json"}, args...)...).wait()
	if err == nil {
		err = json.Unmarshal(out, &r)
	}
	return r, err
}

// guilty returns the place of a marked line in the lab operator's source.
func guilty(t *testing.T, file, mark string) string {
	source, err := os.ReadFile("../../lab/operator/controllers/" + file)
	check(t, err)
	return fmt.Sprint(file, ":", 1+slices.IndexFunc(strings.Split(string(source), "\n"), func(line string) bool { return strings.HasSuffix(line, "// guilty: "+mark) }))
}

func spell(frames []stacks.Frame) (s string) {
	for _, f := range frames {
		s += fmt.Sprintf("%s %s:%d\n", f.Function, filepath.Base(f.File), f.Line)
	}
	return s
}

// blames checks that a report is of one sampled process, and that its first finding's path holds a frame.
func blames(r report.Report, cause, frame string) error {
	if len(r.Processes) != 1 || !strings.Contains(strings.Join(r.Processes[0].Signals, ", "), "from the node's sampler") {
		return fmt.Errorf("want one sampled process, got %+v\n%s", r.Processes, strings.Join(r.Missing, "\n"))
	}
	if len(r.Findings) == 0 {
		return fmt.Errorf("no finding: %s", r.Summary)
	}
	if f := r.Findings[0]; f.Cause != cause || f.Pod != r.Processes[0].Pod || !strings.Contains(spell(f.RootCause), frame) {
		return fmt.Errorf("want %s at %s, got %s in %q (%s):\n%s", cause, frame, f.Cause, f.Pod, f.Basis, spell(f.RootCause))
	}
	return nil
}
