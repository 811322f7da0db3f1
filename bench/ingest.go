package main

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/churnctl/churnctl/bench/internal/synth"
)

func init() { registerOnInputs("ingest", 40, ingest) }

// ingest loads the server and, at the same time, any earlier release's, so that the machine's moods touch both.
func ingest(ctx context.Context, e *env, in *inputs) ([]result, error) {
	args := []string{"--max-ingest-rate", "0", "--analysis-period", "0"}
	s, err := e.startServer(ctx, args...)
	if err != nil {
		return nil, err
	}
	rounds := scale(e, 3, 1)
	var got, earlier intake
	var group errgroup.Group
	if e.earlier != "" {
		peer, err := e.startServerOf(ctx, e.earlier, args...)
		if err != nil {
			return nil, err
		}
		group.Go(func() error { return earlier.measure(ctx, peer, in.series, rounds) })
	}
	group.Go(func() error { return got.measure(ctx, s, in.series, rounds) })
	if err := group.Wait(); err != nil {
		return nil, err
	}
	results := []result{{
		measure: "Durable ingest", target: "300 profiles a second a core, under 256 MiB", met: got.perCore >= 300 && got.peakBytes < 256<<20,
		got: got.String(), beside: fmt.Sprintf("%d profiles in %s", got.count, seconds(got.took)),
	}}
	if e.earlier != "" {
		results = append(results, result{
			measure: "The same, beside an earlier release", target: "no fewer", met: got.perCore >= earlier.perCore,
			got: fmt.Sprintf("%.2f times as many", got.perCore/earlier.perCore), beside: earlier.String(),
		})
	}
	return results, nil
}

// intake is what storing some profiles cost a server.
type intake struct {
	count     int
	took      time.Duration
	perCore   float64
	peakBytes int64
}

func (in intake) String() string { return fmt.Sprintf("%.0f, %s", in.perCore, mebibytes(in.peakBytes)) }

// measure has ten agents send the series, a profile a batch. Each round goes to a
// new workload, so the server is never sent a profile that it has the stacks of.
func (in *intake) measure(ctx context.Context, s *server, series [][]byte, rounds int) error {
	const agents = 10
	before, err := s.Usage()
	if err != nil {
		return err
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
		return err
	}
	after, err := s.Usage()
	if err != nil {
		return err
	}
	count := agents * rounds * len(series)
	*in = intake{count, after.Wall - before.Wall, float64(count) / (after.CPU - before.CPU).Seconds(), after.PeakBytes}
	return s.holds(ctx, since, count, isProfile)
}
