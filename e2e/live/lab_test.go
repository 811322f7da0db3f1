// Package live runs the built programs against the lab. docs/lab.md lists the
// environment variables that it obeys.
package live

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path"
	"path/filepath"
	"sync"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/klog/v2"

	"github.com/churnctl/churnctl/lab/cluster"
	"github.com/churnctl/churnctl/lab/scenario"
)

// patience bounds every wait, generously, for a starved machine.
const patience = 4 * time.Minute

var (
	// duration is the length of a capture.
	duration time.Duration
	// binDir holds the programs under test.
	binDir string
)

func TestMain(m *testing.M) {
	klog.SetSlogLogger(slog.New(slog.DiscardHandler)) // The kubelet logs each port-forward that is cut.
	var err error
	if duration, err = time.ParseDuration(cmp.Or(os.Getenv("LAB_DURATION"), "5s")); err == nil {
		binDir, err = os.MkdirTemp("", "churn-e2e-")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(binDir)
	defer labs.stop()
	m.Run()
}

var builds sync.Map

// program builds a command of this module once, and returns its path.
func program(t *testing.T, name string) string {
	t.Helper()
	build, _ := builds.LoadOrStore(name, sync.OnceValues(func() (string, error) {
		if name == scenario.Operator {
			return scenario.BuildOperator(context.Background(), binDir)
		}
		return scenario.Build(context.Background(), binDir, name, "cmd/"+name)
	}))
	built, err := build.(func() (string, error))()
	check(t, err)
	return built
}

// pool lends control planes. churnctl watches the whole cluster, so tests that
// run side by side cannot share one: there are as many as -parallel allows.
type pool struct {
	mu   sync.Mutex
	idle []*scenario.Lab
}

var labs pool

// take returns a control plane that is the test's alone until it ends.
func (p *pool) take(t *testing.T) *scenario.Lab {
	t.Helper()
	var lab *scenario.Lab
	p.mu.Lock()
	if last := len(p.idle) - 1; last >= 0 {
		lab, p.idle = p.idle[last], p.idle[:last]
	}
	p.mu.Unlock()
	if lab == nil {
		program(t, "churnctl")
		operator := program(t, scenario.Operator)
		c, err := cluster.Start(t.Context(), cluster.Options{Audit: true})
		check(t, err)
		if lab, err = scenario.Install(t.Context(), c, operator); err != nil {
			c.Stop()
			t.Fatal(err)
		}
	}
	t.Cleanup(func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.idle = append(p.idle, lab)
	})
	return lab
}

func (p *pool) stop() {
	for _, lab := range p.idle {
		lab.Stop()
	}
}

// stage is a scenario that runs until its test ends.
type stage struct {
	*scenario.Run
	lab *scenario.Lab
}

func start(t *testing.T, name string, options scenario.Options) stage {
	t.Helper()
	lab := labs.take(t)
	options.Window = duration
	run, err := lab.Start(t.Context(), name, options)
	check(t, err)
	t.Cleanup(func() { check(t, run.Stop()) })
	return stage{run, lab}
}

// pod is the operator's first replica.
func (s stage) pod() *cluster.Pod { return s.Pods[scenario.Operator][0] }

// analyze returns the arguments that analyse the scenario's workloads.
func (s stage) analyze(more ...string) []string {
	args := append([]string{"analyze", "-o", "json", "--duration", duration.String(), "-n", s.Namespace}, s.Workloads()...)
	return append(args, more...)
}

// reading returns a rule that allows reading resources, in every API group.
func reading(resources ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{"*"}, Resources: resources, Verbs: []string{"get", "list", "watch"}}
}

var forwarding = rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"pods/portforward"}, Verbs: []string{"get", "create"}}

// user returns the kubeconfig of an account with rights in the scenario's namespace only.
func (s stage) user(t *testing.T, name string, rules ...rbacv1.PolicyRule) string {
	t.Helper()
	config, err := s.lab.ServiceAccount(t.Context(), s.Namespace, name)
	check(t, err)
	check(t, s.lab.Grant(t.Context(), s.Namespace, name, rules...))
	kubeconfig, err := s.lab.WriteKubeconfig(config, s.Namespace)
	check(t, err)
	return kubeconfig
}

// keep copies a capture to $LAB_BUNDLES, if that is set, under the name of its test or scenario.
func keep(t *testing.T, capture string) {
	t.Helper()
	dir := os.Getenv("LAB_BUNDLES")
	if dir == "" {
		return
	}
	data, err := os.ReadFile(capture)
	check(t, err)
	check(t, os.MkdirAll(dir, 0o755))
	check(t, os.WriteFile(filepath.Join(dir, path.Base(t.Name())+".churn"), data, 0o644))
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eventually polls until done says so.
func eventually(t *testing.T, what string, period time.Duration, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(period) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
