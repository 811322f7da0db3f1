package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/churnctl/churnctl/lab/cluster"
	"github.com/churnctl/churnctl/lab/scenario"
)

func init() { register(row{"sampler", 85, samplerSlowdown}) }

// samplerSlowdown measures the CPU that a pass of the looping lab operator takes while it is
// sampled. The machine drifts by more than that costs, so short spans with and without take turns.
func samplerSlowdown(ctx context.Context, e *env) ([]result, error) {
	if _, err := e.binary(ctx, agentPackage); err != nil {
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
	status := object.Status.ContainerStatuses[0]
	var routine, burst []float64
	samples := map[bool]int{}
	before, err := settledWork(ctx, pod)
	if err != nil {
		return nil, err
	}
	for i := range scale(e, 200, 8) {
		costs, isRoutine := &routine, i%10 != 0
		if !isRoutine {
			costs = &burst
		}
		agent, err := e.start(ctx, agentPackage, "sample", "-n", pod.Namespace, pod.Name, "-c", status.Name, "--container-id", status.ContainerID,
			"--duration", "1h", fmt.Sprint("--routine=", isRoutine), "--out", filepath.Join(dir, fmt.Sprint(i, ".churn")))
		if err != nil {
			return nil, err
		}
		during, err := workWhileSampled(ctx, pod, agent.PID())
		if agent.Stop(); err != nil {
			return nil, err
		}
		// One round may take no sample, but the agent has to say how many it took.
		var n int
		_, wrote, _ := strings.Cut(agent.Output(), "Wrote ")
		if _, err := fmt.Sscan(wrote, &n); err != nil {
			return nil, fmt.Errorf("churn-agent sample failed: %s", agent.Output())
		}
		samples[isRoutine] += n
		after, err := settledWork(ctx, pod)
		if err != nil {
			return nil, err
		}
		// Logarithms, since the mean of noisy ratios is above the ratio of their means.
		*costs, before = append(*costs, math.Log(during.perPass())-(math.Log(before.perPass())+math.Log(after.perPass()))/2), after
	}
	if samples[true] == 0 || samples[false] == 0 {
		return nil, errors.New("churn-agent sample took no samples")
	}
	cost, doubt := meanAndError(routine)
	burstCost, burstDoubt := meanAndError(burst)
	return []result{{
		measure: "Slowdown of a looping operator while it is sampled at the routine rate", target: "under 2%", met: math.Expm1(cost+doubt) < 0.02,
		got:    fmt.Sprintf("%+.1f%% ± %.1f", 100*math.Expm1(cost), 100*doubt),
		beside: fmt.Sprintf("at a burst's rate: %+.1f%% ± %.1f; %d and %d samples", 100*math.Expm1(burstCost), 100*burstDoubt, samples[true], samples[false]),
	}}, nil
}

// settledWork first lets the agent's start or exit pass, which a daemon does not pay for each profile.
func settledWork(ctx context.Context, pod *cluster.Pod) (work, error) {
	if err := pause(ctx, 150*time.Millisecond); err != nil {
		return work{}, err
	}
	return workOver(ctx, pod, 500*time.Millisecond)
}

// workWhileSampled starts once the agent holds a perf event.
func workWhileSampled(ctx context.Context, pod *cluster.Pod, agent int) (work, error) {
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
			return settledWork(ctx, pod)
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
