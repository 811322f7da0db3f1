package main

import (
	"context"
	"fmt"
	"time"

	"github.com/churnctl/churnctl/bench/internal/proc"
	"github.com/churnctl/churnctl/bench/internal/synth"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

func init() { register(row{"scale-server", 110, scaleServer}) }

func scaleServer(ctx context.Context, e *env) ([]result, error) {
	const targets = 200
	tenth, err := serveHour(ctx, e, targets/10)
	if err != nil {
		return nil, err
	}
	whole, err := serveHour(ctx, e, targets)
	if err != nil {
		return nil, err
	}
	return []result{growth(fmt.Sprintf("Server storing and reading an hour of %d targets", targets), tenth, whole, proc.Usage{})}, nil
}

// serveHour returns what a server uses to store an hour of that many targets, each
// with its own symbols and a changing object, and to answer a query for all of it.
func serveHour(ctx context.Context, e *env, targets int) (proc.Usage, error) {
	const profiles, changesEach = 12, 10
	defer e.cleanUp()
	s, err := e.startServer(ctx, "--max-ingest-rate", "0", "--analysis-period", "0")
	if err != nil {
		return proc.Usage{}, err
	}
	idle, err := s.Usage()
	if err != nil {
		return proc.Usage{}, err
	}
	agent, err := s.newSender(ctx, "agent")
	if err != nil {
		return proc.Usage{}, err
	}
	programs := make([]*synth.Program, targets)
	for i := range programs {
		programs[i] = synth.NewProgram(i)
	}
	since, version := time.Now().Add(-time.Hour), 0
	for age := time.Duration(0); age < time.Hour; age += time.Hour / profiles {
		at := since.Add(age)
		for i, program := range programs {
			target := synth.Target(i, 0)
			batch := []*churnv1.Record{
				synth.CPURecord(target, at, program.Profile(at)),
				synth.Metrics(target, at, age, synth.ReconcileRate),
			}
			for range changesEach {
				version++
				batch = append(batch, synth.Change(fmt.Sprint("widget-", i), version, at))
			}
			if err := agent.send(batch...); err != nil {
				return proc.Usage{}, err
			}
		}
	}
	if err := s.holds(ctx, since, targets*profiles+version, func(r *churnv1.Record) bool { return isProfile(r) || isChange(r) }); err != nil {
		return proc.Usage{}, err
	}
	used, err := s.Usage()
	used.CPU, used.PeakBytes = used.CPU-idle.CPU, used.PeakBytes-idle.PeakBytes
	return used, err
}
