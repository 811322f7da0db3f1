package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"time"

	"github.com/churnctl/churnctl/bench/internal/proc"
	"github.com/churnctl/churnctl/internal/extract/metrics"
	"github.com/churnctl/churnctl/lab/cluster"
	"github.com/churnctl/churnctl/lab/scenario"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

func init() { register(row{"slowdown", 80, slowdown}) }

// The agent's default schedule for a target that is always busy.
const (
	burstShare     = 20.0 / (20 + 600)
	routineShare   = 5.0 / 300
	scrapesASecond = 1.0 / 15
)

// slowdown measures the CPU that a reconcile of the looping lab operator takes
// during a burst, and before and after it. A whole cycle lasts ten minutes and
// its effect would drown in noise, so the parts are measured and then weighted.
func slowdown(ctx context.Context, e *env) ([]result, error) {
	c, run, err := e.startLoop(ctx, 1)
	if err != nil {
		return nil, err
	}
	operator := run.Pods[scenario.Operator][0]
	alone, burst := scale(e, 8*time.Second, 2*time.Second), scale(e, 20*time.Second, 4*time.Second)
	if _, err := e.binary(ctx, agentPackage); err != nil {
		return nil, err
	}
	if _, err := e.binary(ctx, "./cmd/churn-server"); err != nil {
		return nil, err
	}
	before, err := workOver(ctx, operator, alone)
	if err != nil {
		return nil, err
	}
	// A scrape a second brings the burst on sooner. Those scrapes are taken off below.
	s, agent, err := e.startScraper(ctx, c, "--metrics-interval", "1s", "--burst-duration", burst.String(), "--profile-interval", "1000h")
	if err != nil {
		return nil, err
	}
	since := time.Now()
	if err := awaitStored(ctx, s, since, 1, isProfile); err != nil {
		return nil, err
	}
	during, err := workOver(ctx, operator, burst-time.Second)
	if err != nil {
		return nil, err
	}
	if err := awaitStored(ctx, s, since, 1, func(r *churnv1.Record) bool { return r.GetTrace() != nil }); err != nil {
		return nil, fmt.Errorf("the burst took no trace: %w", err)
	}
	agent.Stop()
	after, err := workOver(ctx, operator, alone)
	if err != nil {
		return nil, err
	}
	scrape, err := scrapeCost(ctx, run, operator)
	if err != nil {
		return nil, err
	}

	base := work{before.cpu + after.cpu, before.wall + after.wall, before.reconciles + after.reconciles}
	during.cpu -= math.Floor(during.wall) * scrape
	inBurst := during.cpuPerReconcile()/base.cpuPerReconcile() - 1
	// A routine profile is charged as if it were a burst.
	overall := max(inBurst, 0)*(burstShare+routineShare) + scrape*scrapesASecond/(base.cpu/base.wall)
	return []result{{
		measure: "Slowdown of a busy operator, default settings", target: "under 1%", met: overall < 0.01, got: fmt.Sprintf("%.2f%%", 100*overall),
		beside: fmt.Sprintf(
			"operator at %.2f cores; %+.1f%% CPU per reconcile in a burst (noise %+.1f%%); %.1f ms a scrape",
			base.cpu/base.wall, 100*inBurst, 100*(after.cpuPerReconcile()/before.cpuPerReconcile()-1), 1000*scrape),
	}}, nil
}

func (e *env) startLoop(ctx context.Context, replicas int) (*cluster.Cluster, *scenario.Run, error) {
	dir, err := e.tempDir("operator")
	if err != nil {
		return nil, nil, err
	}
	program, err := scenario.BuildOperator(ctx, dir, "-ldflags=-w")
	if err != nil {
		return nil, nil, err
	}
	c, err := cluster.Start(ctx, cluster.Options{})
	if err != nil {
		return nil, nil, err
	}
	e.onCleanup(c.Stop)
	lab, err := scenario.Install(ctx, c, program)
	if err != nil {
		return nil, nil, err
	}
	// The lab's usual rate limit leaves an operator all but idle.
	run, err := lab.Start(ctx, "self-changing-value", scenario.Options{Replicas: replicas, Args: []string{"--kube-api-qps=10000"}})
	if err != nil {
		return nil, nil, err
	}
	e.onCleanup(func() { _ = run.Stop() })
	// Start-up costs more than the loop.
	return c, run, pause(ctx, 2*time.Second)
}

// work is what an operator has done: seconds of CPU and of time, and reconciles.
type work struct{ cpu, wall, reconciles float64 }

func (w work) cpuPerReconcile() float64 { return w.cpu / w.reconciles }

func workSoFar(pod *cluster.Pod) (w work, err error) {
	resp, err := http.Get("http://" + pod.Address(8080) + "/metrics")
	if err != nil {
		return w, err
	}
	defer resp.Body.Close()
	page, err := metrics.Parse(resp.Body)
	for _, s := range page.GetSeries() {
		if s.GetName() == "controller_runtime_reconcile_total" {
			w.reconciles += s.GetValue()
		}
	}
	used, usageErr := proc.UsageOf(pod.Process().PID())
	w.cpu = used.CPU.Seconds()
	return w, errors.Join(err, usageErr)
}

func workOver(ctx context.Context, pod *cluster.Pod, d time.Duration) (work, error) {
	start := time.Now()
	from, err := workSoFar(pod)
	if err != nil {
		return work{}, err
	}
	if err := pause(ctx, d); err != nil {
		return work{}, err
	}
	to, err := workSoFar(pod)
	if err == nil && to.reconciles == from.reconciles {
		err = errors.New("the lab operator is not looping")
	}
	return work{to.cpu - from.cpu, time.Since(start).Seconds(), to.reconciles - from.reconciles}, err
}

// scrapeCost stops the loop, and returns the seconds of CPU that one scrape of metrics costs the operator.
func scrapeCost(ctx context.Context, run *scenario.Run, pod *cluster.Pod) (float64, error) {
	const scrapes = 100
	if err := errors.Join(run.SetPaused(true), pause(ctx, time.Second)); err != nil {
		return 0, err
	}
	first, err := workSoFar(pod)
	last := first
	for i := 0; i < scrapes && err == nil; i++ {
		last, err = workSoFar(pod)
	}
	return (last.cpu - first.cpu) / scrapes, err
}
