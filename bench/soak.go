package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/churnctl/churnctl/bench/internal/synth"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/storage/bolt"
)

func init() { register(row{"soak", 200, soak}) }

const (
	soakCap       = 4 << 20
	soakWorkloads = 3
	week          = 7 * 24 * time.Hour
)

// soak sends weeks of history that end now. Every pod is replaced each six
// hours, and every day brings a build with other symbols, and a query.
func soak(ctx context.Context, e *env) ([]result, error) {
	const weeks = 6
	step := scale(e, time.Hour, 6*time.Hour)
	s, err := e.startServer(ctx, "--retention", "1200h", "--retention-size", fmt.Sprint(soakCap), "--max-ingest-rate", "0", "--max-request-rate", "0", "--analysis-period", "0")
	if err != nil {
		return nil, err
	}
	agent, err := s.newSender(ctx, "agent")
	if err != nil {
		return nil, err
	}
	start := time.Now().Add(-weeks * week)
	var memory [weeks]int64
	var largest int64
	var programs [soakWorkloads]*synth.Program
	for age, version := time.Duration(0), 0; age < weeks*week; age += step {
		at, day := start.Add(age), int(age/(24*time.Hour))
		if age%(24*time.Hour) == 0 {
			for w := range programs {
				programs[w] = synth.NewProgram(day*soakWorkloads + w)
			}
			if err := s.holds(ctx, at.Add(-24*time.Hour), min(day, 1)*soakWorkloads*int(24*time.Hour/step), isProfile); err != nil {
				return nil, fmt.Errorf("day %d: %w", day, err)
			}
		}
		var batch []*churnv1.Record
		for w, program := range programs {
			target := synth.Target(w, int(age/(6*time.Hour)))
			target.Image += fmt.Sprint(".", day)
			batch = append(batch,
				synth.CPURecord(target, at, program.Profile(at)),
				synth.Metrics(target, at, age%(6*time.Hour), synth.ReconcileRate))
		}
		for range 30 {
			version++
			batch = append(batch, synth.Change(fmt.Sprint("widget-", version/100), version, at))
		}
		if err := agent.send(batch...); err != nil {
			return nil, err
		}
		u, err := s.Usage()
		if err != nil {
			return nil, err
		}
		info, err := os.Stat(filepath.Join(s.dir, bolt.FileName))
		if err != nil {
			return nil, err
		}
		memory[age/week], largest = max(memory[age/week], u.HeapBytes), max(largest, info.Size())
	}
	left, err := s.count(ctx, start, start.Add(week), isProfile)
	if err != nil {
		return nil, err
	}
	if left > 0 && !e.quick {
		return nil, fmt.Errorf("the database never reached its cap: %d profiles of the first week are left", left)
	}
	s.Stop()
	// The first week warms up.
	early, late := max(memory[1], memory[2]), max(memory[weeks-2], memory[weeks-1])
	return []result{{
		measure: fmt.Sprintf("Server's memory over %d simulated weeks", weeks), target: "flat, within 10%", met: late <= early+early/10,
		got: mebibytes(late) + " in the last two", beside: mebibytes(early) + " in weeks 2 and 3",
	}, {
		measure: "Its database", target: "under its cap", met: largest <= soakCap,
		got: fmt.Sprintf("%.1f MiB at most", float64(largest)/(1<<20)), beside: "the cap: " + mebibytes(soakCap),
	}}, bolt.Check(s.dir)
}
