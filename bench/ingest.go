package main

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/churnctl/churnctl/bench/internal/synth"
)

func init() { registerOnInputs("ingest", 40, ingest) }

// ingest has ten agents send the series, a profile a batch. Each round goes to a
// new workload, so the server is never sent a profile that it has the stacks of.
func ingest(ctx context.Context, e *env, in *inputs) ([]result, error) {
	const agents = 10
	rounds, series := scale(e, 3, 1), in.series
	s, err := e.startServer(ctx, "--max-ingest-rate", "0", "--analysis-period", "0")
	if err != nil {
		return nil, err
	}
	before, err := s.Usage()
	if err != nil {
		return nil, err
	}
	since := time.Now().Add(-time.Duration(len(series)) * time.Minute)
	group, groupCtx := errgroup.WithContext(ctx)
	for a := range agents {
		group.Go(func() error {
			agent, err := s.newSender(groupCtx, fmt.Sprint("agent-", a))
			for i := 0; i < rounds*len(series) && err == nil; i++ {
				target, minute := synth.Target(i/len(series)*agents+a, 0), i%len(series)
				err = agent.send(synth.CPURecord(target, since.Add(time.Duration(minute)*time.Minute), series[minute]))
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	after, err := s.Usage()
	if err != nil {
		return nil, err
	}
	count := agents * rounds * len(series)
	perCore := float64(count) / (after.CPU - before.CPU).Seconds()
	return []result{{
		measure: "Durable ingest", target: "300 profiles a second a core, under 256 MiB", met: perCore >= 300 && after.PeakBytes < 256<<20,
		got: fmt.Sprintf("%.0f, %s", perCore, mebibytes(after.PeakBytes)), beside: fmt.Sprintf("%d profiles in %s", count, seconds(after.Wall-before.Wall)),
	}}, s.holds(ctx, since, count, isProfile)
}
