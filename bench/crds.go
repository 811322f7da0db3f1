package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/churnctl/churnctl/bench/internal/proc"
	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/lab/cluster"
	"github.com/churnctl/churnctl/lab/scenario"
)

func init() { register(row{"crds", 70, manyCRDs}) }

// manyCRDs analyses the lab's loop on a real API server. Nothing has read the
// CRDs before, so each watch also makes the API server start a cache.
func manyCRDs(ctx context.Context, e *env) ([]result, error) {
	count := scale(e, 2000, 100)
	churnctl, err := e.binary(ctx, "./cmd/churnctl")
	if err != nil {
		return nil, err
	}
	dir, err := e.tempDir("crds")
	if err != nil {
		return nil, err
	}
	operator, err := scenario.BuildOperator(ctx, dir)
	if err != nil {
		return nil, err
	}
	c, err := cluster.Start(ctx, cluster.Options{})
	if err != nil {
		return nil, err
	}
	e.onCleanup(c.Stop)
	if err := defineCRDs(ctx, c, count); err != nil {
		return nil, err
	}
	lab, err := scenario.Install(ctx, c, operator)
	if err != nil {
		return nil, err
	}
	loop, err := lab.Start(ctx, "self-changing-value", scenario.Options{})
	if err != nil {
		return nil, err
	}
	usual, before, err := settledCores(ctx, c.APIServer().PID())
	if err != nil {
		return nil, err
	}

	run, out, err := e.measure(ctx, "/usr/bin/env", "XDG_CACHE_HOME="+dir, churnctl, "analyze", "--kubeconfig", c.Kubeconfig(),
		"-n", loop.Namespace, "deploy/"+scenario.Operator, "-o", "json", "--duration", scale(e, 30*time.Second, 5*time.Second).String())
	if err != nil {
		return nil, err
	}
	after, err := proc.UsageOf(c.APIServer().PID())
	if err != nil {
		return nil, err
	}
	var answer report.Report
	if err := json.Unmarshal(out, &answer); err != nil {
		return nil, err
	}
	if len(answer.Findings) == 0 || answer.Findings[0].Cause != "self-changing-value" {
		err = fmt.Errorf("the answer after %s is wrong: %s", seconds(run.Wall), out)
	}
	return []result{{
		measure: fmt.Sprintf("Live analyze on a cluster with %d CRDs", count), target: "an answer in under 60 s",
		got: seconds(run.Wall), met: run.Wall < time.Minute,
		beside: fmt.Sprintf("the API server spent %.1f s of CPU beyond its usual %.2f core, and grew from %s to %s",
			(after.CPU-before.CPU).Seconds()-usual*run.Wall.Seconds(), usual, mebibytes(before.HeapBytes), mebibytes(after.HeapBytes)),
	}}, err
}

// defineCRDs makes groups of twenty kinds, and waits until discovery has them all.
func defineCRDs(ctx context.Context, c *cluster.Cluster, count int) error {
	api := c.Client.Discovery().RESTClient()
	for i := range count {
		crd := fmt.Appendf(nil, `{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition","metadata":{"name":"thing%[1]ds.g%[2]d.bench.example"},
			"spec":{"group":"g%[2]d.bench.example","scope":"Namespaced","names":{"plural":"thing%[1]ds","kind":"Thing%[1]d"},
			"versions":[{"name":"v1","served":true,"storage":true,"schema":{"openAPIV3Schema":{"type":"object"}}}]}}`, i, i/20)
		request := api.Post().AbsPath("/apis/apiextensions.k8s.io/v1/customresourcedefinitions").SetHeader("Content-Type", "application/json")
		if err := request.Body(crd).Do(ctx).Error(); err != nil {
			return err
		}
	}
	for served := 0; served < count; time.Sleep(time.Second) {
		// A group that is not ready is counted on a later round.
		_, lists, _ := c.Client.Discovery().ServerGroupsAndResources()
		served = 0
		for _, list := range lists {
			if strings.Contains(list.GroupVersion, ".bench.example") {
				served += len(list.APIResources)
			}
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return nil
}

// settledCores waits, for up to two minutes, until a process's use of CPU is steady.
func settledCores(ctx context.Context, pid int) (cores float64, last proc.Usage, err error) {
	const period = 4 * time.Second
	last, err = proc.UsageOf(pid)
	for range 30 {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			break
		}
		time.Sleep(period)
		previous, earlier := last, cores
		last, err = proc.UsageOf(pid)
		if cores = float64(last.CPU-previous.CPU) / float64(period); math.Abs(cores-earlier) < 0.03 && cores < 0.5 {
			break
		}
	}
	return cores, last, err
}
