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

// samplerSlowdown measures the CPU that a reconcile of the looping lab operator takes while it is
// sampled. The machine drifts by more than that costs, so short spans with and without take turns.
// An agent's start disturbs the machine too, so in the spans without, one samples the idle standby.
func samplerSlowdown(ctx context.Context, e *env) ([]result, error) {
	if _, err := e.binary(ctx, agentPackage); err != nil {
		return nil, err
	}
	c, run, err := e.startLoop(ctx, 2)
	if err != nil {
		return nil, err
	}
	dir, err := e.tempDir("sampled")
	if err != nil {
		return nil, err
	}
	leader, standby := run.Pods[scenario.Operator][0], run.Pods[scenario.Operator][1]
	if w, err := workSoFar(leader); err != nil {
		return nil, err
	} else if w.reconciles == 0 {
		leader, standby = standby, leader
	}
	ids := map[*cluster.Pod]string{}
	for _, pod := range []*cluster.Pod{leader, standby} {
		release, err := pod.Contain()
		if err != nil {
			return nil, err
		}
		defer release()
		object, err := c.Client.CoreV1().Pods(pod.Namespace).Get(ctx, pod.Name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		ids[pod] = object.Status.ContainerStatuses[0].ContainerID
	}
	// span returns the logarithm of the leader's CPU per reconcile,
	// since the mean of noisy ratios is above the ratio of their means.
	spans := 0
	span := func(sampled *cluster.Pod, routine bool) (cost float64, samples int, err error) {
		spans++
		agent, err := e.start(ctx, agentPackage, "sample", "-n", sampled.Namespace, sampled.Name, "-c", "manager", "--container-id", ids[sampled],
			"--duration", "1h", fmt.Sprint("--routine=", routine), "--out", filepath.Join(dir, fmt.Sprint(spans, ".churn")))
		if err != nil {
			return 0, 0, err
		}
		during, err := workWhileSampled(ctx, leader, agent.PID())
		if agent.Stop(); err != nil {
			return 0, 0, err
		}
		// A span may take no sample, but the agent has to say how many it took.
		_, wrote, _ := strings.Cut(agent.Output(), "Wrote ")
		if _, err := fmt.Sscan(wrote, &samples); err != nil {
			return 0, 0, fmt.Errorf("churn-agent sample failed: %s", agent.Output())
		}
		return math.Log(during.cpuPerReconcile()), samples, nil
	}
	costs, samples := map[bool][]float64{}, map[bool]int{}
	before, _, err := span(standby, true)
	if err != nil {
		return nil, err
	}
	for i := range scale(e, 200, 8) {
		routine := i%10 != 0
		during, n, err := span(leader, routine)
		if err != nil {
			return nil, err
		}
		after, _, err := span(standby, true)
		if err != nil {
			return nil, err
		}
		samples[routine] += n
		costs[routine], before = append(costs[routine], during-(before+after)/2), after
	}
	if samples[true] == 0 || samples[false] == 0 {
		return nil, errors.New("churn-agent sample took no samples")
	}
	cost, margin := meanAndError(costs[true])
	burstCost, burstMargin := meanAndError(costs[false])
	return []result{{
		measure: "Slowdown of a looping operator while it is sampled at the routine rate",
		target:  "under 2%", met: math.Expm1(cost+margin) < 0.02,
		got: fmt.Sprintf("%+.1f%% ± %.1f", 100*math.Expm1(cost), 100*margin),
		beside: fmt.Sprintf("at a burst's rate: %+.1f%% ± %.1f; %d and %d samples",
			100*math.Expm1(burstCost), 100*burstMargin, samples[true], samples[false]),
	}}, nil
}

// workWhileSampled starts a little after the agent holds a perf event.
func workWhileSampled(ctx context.Context, pod *cluster.Pod, agent int) (work, error) {
	isEvent := func(fd string) bool {
		target, _ := os.Readlink(fd)
		return target == "anon_inode:[perf_event]"
	}
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); {
		fds, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", agent))
		if slices.ContainsFunc(fds, isEvent) {
			// From half a rest after the first round on, a span holds one round on average, as any does later.
			if err := pause(ctx, 250*time.Millisecond); err != nil {
				return work{}, err
			}
			return workOver(ctx, pod, 500*time.Millisecond)
		}
		if err := pause(ctx, 5*time.Millisecond); err != nil {
			return work{}, err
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
