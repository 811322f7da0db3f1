package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/churnctl/churnctl/bench/internal/proc"
	"github.com/churnctl/churnctl/internal/extract/stacks"
)

func init() {
	registerOnInputs("day-flame", 20, flameOfADay)
	registerOnInputs("day-analyze", 21, analyzeADay)
}

// day lays a series out as one pod's files, one a minute, ending a minute
// ago. It returns the folder and the files. Only each profile's time changes.
func (e *env) day(series [][]byte) (dir string, paths []string, err error) {
	if dir, err = e.tempDir("day"); err != nil {
		return "", nil, err
	}
	pod := filepath.Join(dir, "olm-operator-777f7658b5-mkxq8")
	if err := os.Mkdir(pod, 0o700); err != nil {
		return "", nil, err
	}
	count := scale(e, 1440, 150)
	first := time.Now().Add(-time.Duration(count) * time.Minute).Truncate(time.Second).UTC()
	for i := range count {
		at := first.Add(time.Duration(i) * time.Minute)
		paths = append(paths, filepath.Join(pod, at.Format("cpu-20060102T150405Z.pb.gz")))
		profile, err := gunzip(series[i%len(series)])
		if err == nil {
			err = os.WriteFile(paths[i], gzipped(withTime(profile, at)), 0o600)
		}
		if err != nil {
			return "", nil, err
		}
	}
	return dir, paths, nil
}

func withTime(profile []byte, at time.Time) []byte {
	const timeField = 9
	field := protowire.AppendVarint(protowire.AppendTag(nil, timeField, protowire.VarintType), uint64(at.UnixNano()))
	for offset := 0; ; {
		number, _, n := protowire.ConsumeField(profile[offset:])
		if n < 0 {
			return slices.Concat(profile, field)
		}
		if number == timeField {
			return slices.Concat(profile[:offset], field, profile[offset+n:])
		}
		offset += n
	}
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

func flameOfADay(ctx context.Context, e *env, in *inputs) ([]result, error) {
	dir, paths, err := e.day(in.series)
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
		measure: fmt.Sprintf("Flame graph of %d profiles from the server", len(paths)), target: "30 times as fast as pprof, equal totals",
		got:    fmt.Sprintf("%s (%s of CPU with the server's), %.1f times, %s", seconds(ours.Wall), seconds(ours.CPU), speed, totals),
		beside: fmt.Sprintf("pprof -proto: %s (%s of CPU)", seconds(theirs.Wall), seconds(theirs.CPU)), met: speed >= 30 && equal,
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

func analyzeADay(ctx context.Context, e *env, in *inputs) ([]result, error) {
	dir, paths, err := e.day(in.series)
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
