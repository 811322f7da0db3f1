// Package scenario stages the lab operator's faults, and the healthy cases
// that look like them, each in a namespace of its own.
package scenario

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/churnctl/churnctl/lab/cluster"
	"github.com/churnctl/churnctl/lab/operator/api"
)

// Scenario is an operator, its objects, and whoever else writes to them.
type Scenario struct {
	Name  string
	About string
	// LooksLike is the fault that a healthy scenario resembles. A fault has none.
	LooksLike string
	setUp     func(*Run)
}

// All lists the scenarios, each fault before its look-alikes.
func All() []Scenario { return slices.Concat(loops, waste, undone, costs, limits, hardCases) }

// Find returns the scenario of that name.
func Find(name string) (Scenario, bool) {
	for _, s := range All() {
		if s.Name == name {
			return s, true
		}
	}
	return Scenario{}, false
}

// The workloads' names. Every scenario has the Operator, and some a second workload.
const (
	Operator  = "lab-operator"
	Bystander = "bystander"
	Webhook   = "policy-webhook"
)

// Build compiles a main package of this module into dir, and returns the program's path.
//
// Unlike go build, go run keeps what it links in the build cache. So it is run here, with
// install in place of the program itself, and the tests of all packages link each program once.
func Build(ctx context.Context, dir, name, pkg string, flags ...string) (string, error) {
	path, err := filepath.Abs(filepath.Join(dir, name))
	if err != nil {
		return "", err
	}
	args := slices.Concat([]string{"run", "-exec=install -D"}, flags, []string{"github.com/churnctl/churnctl/" + pkg, path})
	if out, err := exec.CommandContext(ctx, "go", args...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("build %s (run this inside the repository): %w\n%s", pkg, err, out)
	}
	return path, nil
}

// BuildOperator builds the lab operator. It is called "manager", as kubebuilder
// calls every operator, and that is the field manager of its writes.
func BuildOperator(ctx context.Context, dir string, flags ...string) (string, error) {
	return Build(ctx, dir, "manager", "lab/operator", flags...)
}

// Lab is a cluster that is ready for scenarios.
type Lab struct {
	*cluster.Cluster
	operator string
}

// Install defines the operator's kinds in c. operator is what BuildOperator returned.
func Install(ctx context.Context, c *cluster.Cluster, operator string) (*Lab, error) {
	return &Lab{Cluster: c, operator: operator}, c.Apply(ctx, "", api.Definitions()+olmDefinitions)
}

// Options adjusts a scenario.
type Options struct {
	// Namespace is the scenario's name by default.
	Namespace string
	// Replicas of the operator. More than one elect a leader.
	Replicas int
	// Window is how long a scenario that runs out of work must last: 30 s by default.
	Window time.Duration
	// Patience, if set, ends the wait for the operator's work without an error,
	// so that a scenario still starts after its bug is fixed.
	Patience time.Duration
	// NoPprof starts the operators without their pprof endpoint.
	NoPprof bool
	// Args are further flags for the operators.
	Args []string
}

// Run is a scenario in progress.
type Run struct {
	Namespace string
	// Pods holds the pods of each workload.
	Pods map[string][]*cluster.Pod

	lab     *Lab
	options Options
	// ctx lasts until Stop or the first error, which is its cause. After that
	// the steps of a set-up do nothing, so they need no checks in between.
	ctx      context.Context
	cancel   context.CancelCauseFunc
	actors   sync.WaitGroup
	cleanups []func(context.Context) error
}

// Start sets a scenario up and returns once it is under way. It goes on until Stop or the end of ctx.
func (l *Lab) Start(ctx context.Context, name string, options Options) (*Run, error) {
	s, ok := Find(name)
	if !ok {
		return nil, fmt.Errorf("no scenario %q", name)
	}
	options.Window = cmp.Or(options.Window, 30*time.Second)
	r := &Run{Namespace: cmp.Or(options.Namespace, name), Pods: map[string][]*cluster.Pod{}, lab: l, options: options}
	r.ctx, r.cancel = context.WithCancelCause(ctx)
	r.check(l.CreateNamespace(ctx, r.Namespace))
	s.setUp(r)
	if r.ctx.Err() != nil {
		return nil, fmt.Errorf("set up %s: %w", name, cmp.Or(r.Stop(), r.ctx.Err()))
	}
	return r, nil
}

// Stop removes all that the scenario made. It reports what went wrong while it ran.
func (r *Run) Stop() error {
	r.cancel(nil)
	r.actors.Wait()
	var errs []error
	if cause := context.Cause(r.ctx); !errors.Is(cause, context.Canceled) {
		errs = append(errs, cause)
	}
	ctx := context.WithoutCancel(r.ctx)
	for _, cleanup := range r.cleanups {
		errs = append(errs, cleanup(ctx))
	}
	return errors.Join(append(errs, r.lab.DeleteNamespace(ctx, r.Namespace))...)
}

// Workloads returns the scenario's workloads, as kubectl spells them.
func (r *Run) Workloads() (workloads []string) {
	for _, name := range slices.Sorted(maps.Keys(r.Pods)) {
		workloads = append(workloads, "deploy/"+name)
	}
	return workloads
}

// SetPaused pauses or resumes every App, which switches a loop on an App off or on.
func (r *Run) SetPaused(paused bool) error {
	list, err := r.client(apps).List(r.ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, app := range list.Items {
		r.patch("kubectl-patch", apps, app.GetName(), `{"spec":{"paused":%t}}`, paused)
	}
	return context.Cause(r.ctx)
}

func (r *Run) check(err error) bool {
	if err != nil {
		r.cancel(err)
	}
	return err == nil
}

func (r *Run) onStop(cleanup func(context.Context) error) { r.cleanups = append(r.cleanups, cleanup) }
