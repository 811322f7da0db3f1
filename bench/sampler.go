package main

import (
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/churnctl/churnctl/lab/cluster"
	"github.com/churnctl/churnctl/lab/scenario"
)

func init() { register(row{"sampler", 85, samplerSlowdown}) }

// samplerSlowdown measures the CPU that a pass of the looping lab operator takes while it is
// sampled. The machine drifts by more than that costs, so short spans with and without take turns.
func samplerSlowdown(ctx context.Context, e *env) ([]result, error) {
	if _, err := e.binary(ctx, "./cmd/churn-agent"); err != nil {
		return nil, err
	}
	c, run, err := e.startLoop(ctx)
	if err != nil {
		return nil, err
	}
	pod := run.Pods[scenario.Operator][0]
	release, err := pod.Contain()
	if err != nil {
		return nil, err
	}
	defer release()
	object, err := c.Client.CoreV1().Pods(pod.Namespace).Get(ctx, pod.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	dir, err := e.tempDir("sampled")
	if err != nil {
		return nil, err
	}
	const span = 500 * time.Millisecond
	status := object.Status.ContainerStatuses[0]
	var routine, burst []float64
	before, err := workOver(ctx, pod, span)
	if err != nil {
		return nil, err
	}
	for i := range scale(e, 160, 8) {
		costs, isRoutine := &routine, i%8 != 0
		if !isRoutine {
			costs = &burst
		}
		agent, err := e.start(ctx, "./cmd/churn-agent", "sample", "-n", pod.Namespace, pod.Name, "-c", status.Name, "--container-id", status.ContainerID,
			"--duration", "1h", fmt.Sprint("--routine=", isRoutine), "--out", filepath.Join(dir, fmt.Sprint(i, ".churn")))
		if err != nil {
			return nil, err
		}
		during, err := workWhileSampled(ctx, pod, agent.PID(), span)
		if agent.Stop(); err != nil {
			return nil, err
		}
		after, err := workOver(ctx, pod, span)
		if err != nil {
			return nil, err
		}
		*costs, before = append(*costs, 2*during.perPass()/(before.perPass()+after.perPass())-1), after
	}
	cost, doubt := meanAndError(routine)
	burstCost, burstDoubt := meanAndError(burst)
	return []result{{
		measure: "Slowdown of a looping operator while it is sampled at the routine rate", target: "under 2%", met: cost+doubt < 0.02,
		got:    fmt.Sprintf("%+.1f%% ± %.1f", 100*cost, 100*doubt),
		beside: fmt.Sprintf("at a burst's rate: %+.1f%% ± %.1f", 100*burstCost, 100*burstDoubt),
	}}, nil
}

// workWhileSampled starts once the agent holds a perf event.
func workWhileSampled(ctx context.Context, pod *cluster.Pod, agent int, d time.Duration) (work, error) {
	isEvent := func(fd string) bool {
		target, _ := os.Readlink(fd)
		return target == "anon_inode:[perf_event]"
	}
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); {
		fds, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", agent))
		// An event that was listed before the pause has the other threads beside it by now.
		if err := pause(ctx, 50*time.Millisecond); err != nil {
			return work{}, err
		}
		if slices.ContainsFunc(fds, isEvent) {
			return workOver(ctx, pod, d)
		}
	}
	return work{}, fmt.Errorf("churn-agent sample never began on %s: the kernel may refuse it", pod.Name)
}

// meanAndError returns the mean and its standard error.
func meanAndError(values []float64) (mean, standardError float64) {
	n := float64(len(values))
	for _, v := range values {
		mean += v / n
	}
	var squares float64
	for _, v := range values {
		squares += (v - mean) * (v - mean)
	}
	return mean, math.Sqrt(squares / (n - 1) / n)
}
