package main

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/bench/internal/proc"
	"github.com/churnctl/churnctl/bench/internal/synth"
	"github.com/churnctl/churnctl/internal/report"
)

// dimension is one way in which an input can grow.
type dimension struct {
	name, unit string
	usual      int
	// write makes an input of that size.
	write func(path string, size int) error
	// finds reports whether the analysis of an input of that size did the work that is being measured.
	finds func(r *report.Report, size int) bool
}

func init() {
	loop := func(r *report.Report, _ int) bool { return len(r.Findings) > 0 }
	line := func(r *report.Report, size int) bool { return loop(r, size) && len(r.Findings[0].RootCause) > 0 }
	read := func(signal string) func(*report.Report, int) bool {
		return func(r *report.Report, _ int) bool {
			return len(r.Processes) > 0 && !slices.ContainsFunc(r.Processes, func(p report.Process) bool {
				return !strings.Contains(strings.Join(p.Signals, ", "), signal)
			})
		}
	}
	for i, d := range []dimension{
		{"targets", "targets", 20, func(path string, n int) error { return synth.WriteProfiles(path, n, 4) }, read("4 CPU profiles")},
		{"profiles", "profiles", 144, func(path string, n int) error { return synth.WriteProfiles(path, 1, n) }, read("144")},
		{"changes", "changes", 3000, func(path string, n int) error { return synth.WriteWatch(path, n, 10, 10) }, loop},
		{"object", "fields in an object", 1000, func(path string, n int) error { return synth.WriteWatch(path, 100, n, 10) }, loop},
		{"list", "items in a list", 1000, func(path string, n int) error { return synth.WriteWatch(path, 60, 10, n) }, loop},
		{"trace", "wake-ups in a trace", 50_000, synth.WriteTrace, read("execution trace")},
		{"log", "log lines", 30_000, synth.WriteLog, read("0000 log lines")},
		{"join", "calls joined to as many changes", 10_000, synth.WriteJoin, line},
		{"installs", "installs of one looping operator", 10, synth.WriteInstalls, blamesEachInstall},
	} {
		register(row{"scale-" + d.name, 100 + i, d.run})
	}
}

// blamesEachInstall reports whether there is one finding for each install, with that install's own pod and object.
func blamesEachInstall(r *report.Report, installs int) bool {
	for n := range installs {
		target := synth.Install(n)
		isOwn := func(f report.Finding) bool {
			hasPod := f.Namespace == target.GetNamespace() && f.Pod == target.GetPod()
			hasObject := len(f.Objects) == 1 && f.Objects[0].Namespace == target.GetNamespace()
			return f.Cause == "self-changing-value" && hasPod && hasObject
		}
		if !slices.ContainsFunc(r.Findings, isOwn) {
			return false
		}
	}
	return len(r.Findings) == installs
}

// A fifth above ten leaves room for noise, caches and a sort. Quadratic work would give a hundred.
const linear = 12

func (d dimension) run(ctx context.Context, e *env) ([]result, error) {
	idle, _, err := e.churnctl(ctx, "version")
	if err != nil {
		return nil, err
	}
	small, err := d.analyze(ctx, e, d.usual)
	if err != nil {
		return nil, err
	}
	large, err := d.analyze(ctx, e, 10*d.usual)
	if err != nil {
		return nil, err
	}
	return []result{growth(fmt.Sprintf("analyze of %d %s", 10*d.usual, d.unit), small, large, idle)}, nil
}

// growth compares the cost of an input with that of a tenth of it, less what no input costs.
func growth(measure string, small, large, idle proc.Usage) result {
	time := float64(large.CPU-idle.CPU) / float64(small.CPU-idle.CPU)
	memory := float64(large.PeakBytes-idle.PeakBytes) / float64(small.PeakBytes-idle.PeakBytes)
	return result{
		measure: measure, target: fmt.Sprintf("linear: at most %d times a tenth's", linear),
		got:    fmt.Sprintf("%s of CPU, %.1f times; %s, %.1f times", seconds(large.CPU), time, mebibytes(large.PeakBytes), memory),
		beside: fmt.Sprintf("a tenth: %s of CPU, %s", seconds(small.CPU), mebibytes(small.PeakBytes)),
		met:    time > 0 && time <= linear && memory <= linear,
	}
}

func (d dimension) analyze(ctx context.Context, e *env, size int) (proc.Usage, error) {
	dir, err := e.tempDir(fmt.Sprint(d.name, "-", size))
	if err != nil {
		return proc.Usage{}, err
	}
	path := filepath.Join(dir, "input")
	if err := d.write(path, size); err != nil {
		return proc.Usage{}, err
	}
	u, out, err := e.churnctl(ctx, "analyze", "-o", "json", path)
	if err != nil {
		return proc.Usage{}, err
	}
	var r report.Report
	if err := json.Unmarshal(out, &r); err != nil {
		return proc.Usage{}, err
	}
	if !d.finds(&r, size) {
		return proc.Usage{}, fmt.Errorf("with %d %s, the report lacks what the input holds: %s", size, d.unit, r.Summary)
	}
	return u, nil
}
