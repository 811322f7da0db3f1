package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/churnctl/churnctl/bench/internal/proc"
)

// env is what the rows share.
type env struct {
	// quick asks for small counts.
	quick      bool
	keep       bool
	recordings string
	// capture shows a fault of the operator whose source is in checkout.
	capture, checkout string
	// earlier is an earlier release's churn-server, or empty.
	earlier  string
	dir      string
	binaries map[string]string
	cleanups []func()
}

// scale returns quick in a quick run, and else full.
func scale[T ~int | ~int64](e *env, full, quick T) T {
	if e.quick {
		return quick
	}
	return full
}

// onCleanup runs fn when the row ends, the last one first.
func (e *env) onCleanup(fn func()) { e.cleanups = append(e.cleanups, fn) }

func (e *env) cleanUp() {
	for _, fn := range slices.Backward(e.cleanups) {
		fn()
	}
	e.cleanups = nil
}

// tempDir returns an empty folder that lasts as long as the row.
func (e *env) tempDir(name string) (string, error) {
	dir, err := os.MkdirTemp(e.dir, name+"-")
	if err == nil && !e.keep {
		e.onCleanup(func() { os.RemoveAll(dir) })
	}
	return dir, err
}

// binary builds a package, such as "./cmd/churnctl", once a run.
func (e *env) binary(ctx context.Context, pkg string) (string, error) {
	if path, ok := e.binaries[pkg]; ok {
		return path, nil
	}
	path := filepath.Join(e.dir, "bin", filepath.Base(pkg))
	args := []string{"build", "-ldflags=-w", "-o", path}
	if pkg == agentPackage {
		// As in the image. gRPC's debug pages use html/template, which keeps the
		// linker from dropping unused methods: more than a third of the binary.
		args = append(args, "-tags", "grpcnotrace")
	}
	if out, err := exec.CommandContext(ctx, "go", append(args, pkg)...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("build %s: %w\n%s", pkg, err, out)
	}
	e.binaries[pkg] = path
	return path, nil
}

// measure runs a command to its end, and returns what it used and printed.
func (e *env) measure(ctx context.Context, command ...string) (proc.Usage, []byte, error) {
	launcher, err := e.binary(ctx, "./bench/internal/launch")
	if err != nil {
		return proc.Usage{}, nil, err
	}
	return proc.Run(ctx, launcher, command...)
}

const runsOfMedian = 3

// median measures a command several times, and returns the middle of each figure.
func (e *env) median(ctx context.Context, command ...string) (proc.Usage, []byte, error) {
	var runs []proc.Usage
	var out []byte
	for range scale(e, runsOfMedian, 1) {
		u, printed, err := e.measure(ctx, command...)
		if err != nil {
			return proc.Usage{}, nil, err
		}
		runs, out = append(runs, u), printed
	}
	return proc.Median(runs), out, nil
}

// churnctl is median for the CLI.
func (e *env) churnctl(ctx context.Context, args ...string) (proc.Usage, []byte, error) {
	path, err := e.binary(ctx, "./cmd/churnctl")
	if err != nil {
		return proc.Usage{}, nil, err
	}
	return e.median(ctx, append([]string{path}, args...)...)
}

// start builds a package and runs it until the row ends.
func (e *env) start(ctx context.Context, pkg string, args ...string) (*proc.Process, error) {
	path, err := e.binary(ctx, pkg)
	if err != nil {
		return nil, err
	}
	return e.launch(path, args...)
}

// launch runs a program until the row ends.
func (e *env) launch(path string, args ...string) (*proc.Process, error) {
	p, err := proc.Start(path, args...)
	if err == nil {
		e.onCleanup(p.Stop)
	}
	return p, err
}
