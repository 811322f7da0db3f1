package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/churnctl/churnctl/bench/internal/proc"
	"github.com/churnctl/churnctl/internal/extract/stacks"
)

func init() {
	register(row{"day-flame", 20, flameOfADay})
	register(row{"day-analyze", 21, analyzeADay})
}

// pprof measures Go's own pprof. It is run directly, so that the go command's start does not count against it.
func (e *env) pprof(ctx context.Context, args ...string) (proc.Usage, error) {
	path, err := exec.CommandContext(ctx, "go", "tool", "-n", "pprof").Output()
	if err != nil {
		return proc.Usage{}, fmt.Errorf("find pprof: %w", err)
	}
	u, _, err := e.median(ctx, append([]string{strings.TrimSpace(string(path)), "-symbolize=none"}, args...)...)
	return u, err
}

func flameOfADay(ctx context.Context, e *env) ([]result, error) {
	dir, paths, err := e.day()
	if err != nil {
		return nil, err
	}
	out, err := e.tempDir("out")
	if err != nil {
		return nil, err
	}
	s, err := e.startServer(ctx, "--analysis-period", "0")
	if err != nil {
		return nil, err
	}
	cli, err := e.binary(ctx, "./cmd/churnctl")
	if err != nil {
		return nil, err
	}
	if _, _, err := e.measure(ctx, cli, "import", dir, "--server", s.address, "--insecure"); err != nil {
		return nil, err
	}
	export := func(name string) []string {
		return []string{cli, "export", "--server", s.address, "--insecure", "--since", "25h", "--out", filepath.Join(out, name)}
	}
	before, err := s.Usage()
	if err != nil {
		return nil, err
	}
	ours, _, err := e.median(ctx, export("day.svg")...)
	if err != nil {
		return nil, err
	}
	after, err := s.Usage()
	if err != nil {
		return nil, err
	}
	ours.CPU += (after.CPU - before.CPU) / scale[time.Duration](e, runsOfMedian, 1)
	theirs, err := e.pprof(ctx, append([]string{"-proto", "-output", filepath.Join(out, "pprof.pb.gz")}, paths...)...)
	if err != nil {
		return nil, err
	}
	if _, _, err := e.measure(ctx, export("day.pb.gz")...); err != nil {
		return nil, err
	}
	equal, err := equalTotals(filepath.Join(out, "day.pb.gz"), filepath.Join(out, "pprof.pb.gz"))
	totals := map[bool]string{true: "equal totals", false: "OTHER totals"}[equal]
	speed := theirs.Wall.Seconds() / ours.Wall.Seconds()
	return []result{{
		measure: fmt.Sprintf("Flame graph of %d profiles from the server", len(paths)), target: "10 times as fast as pprof, equal totals",
		got:    fmt.Sprintf("%s (%s of CPU with the server's), %.1f times, %s", seconds(ours.Wall), seconds(ours.CPU), speed, totals),
		beside: fmt.Sprintf("pprof -proto: %s (%s of CPU)", seconds(theirs.Wall), seconds(theirs.CPU)), met: speed >= 10 && equal,
	}}, err
}

// equalTotals compares two profiles' CPU time by innermost line.
func equalTotals(a, b string) (bool, error) {
	table := stacks.NewTable()
	totals := []map[stacks.FrameID]int64{{}, {}}
	for i, path := range []string{a, b} {
		data, err := os.ReadFile(path)
		if err != nil {
			return false, err
		}
		p, err := table.AddProfile(data)
		if err != nil {
			return false, err
		}
		for _, s := range p.Samples {
			_, leaf := table.Pop(s.Stack)
			totals[i][leaf] += s.Value
		}
	}
	return len(totals[0]) > 0 && maps.Equal(totals[0], totals[1]), nil
}

func analyzeADay(ctx context.Context, e *env) ([]result, error) {
	dir, paths, err := e.day()
	if err != nil {
		return nil, err
	}
	ours, said, err := e.churnctl(ctx, "analyze", dir)
	if want := fmt.Sprint(len(paths), " CPU profiles"); err == nil && !strings.Contains(string(said), want) {
		err = fmt.Errorf("the report does not name %s: %s", want, said)
	}
	if err != nil {
		return nil, err
	}
	theirs, err := e.pprof(ctx, append([]string{"-top"}, paths...)...)
	if err != nil {
		return nil, err
	}
	speed, share := theirs.Wall.Seconds()/ours.Wall.Seconds(), float64(ours.PeakBytes)/float64(theirs.PeakBytes)
	return []result{{
		measure: fmt.Sprintf("analyze of %d files", len(paths)), target: "twice as fast as pprof", met: speed >= 2,
		got:    fmt.Sprintf("%s (%s of CPU), %.1f times", seconds(ours.Wall), seconds(ours.CPU), speed),
		beside: fmt.Sprintf("pprof -top: %s (%s of CPU)", seconds(theirs.Wall), seconds(theirs.CPU)),
	}, {
		measure: "Its peak memory", target: "half of pprof's", met: share <= 0.5,
		got: fmt.Sprintf("%s, %.0f%%", mebibytes(ours.PeakBytes), 100*share), beside: "pprof -top: " + mebibytes(theirs.PeakBytes),
	}}, nil
}
