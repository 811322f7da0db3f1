package main

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	"github.com/churnctl/churnctl/bench/internal/proc"
	"github.com/churnctl/churnctl/bench/internal/replay"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

func init() {
	register(row{"watch-many", 60, func(ctx context.Context, e *env) ([]result, error) {
		return watching(ctx, e, "100,000 objects", replay.Load{Objects: 100_000, Resources: 1, Changes: scale(e, 50_000, 3000)})
	}})
	// The most expensive case: every object is hot.
	register(row{"watch-hot", 61, func(ctx context.Context, e *env) ([]result, error) {
		return watching(ctx, e, "2,000 objects that all churn", replay.Load{Objects: 2000, Resources: 10, Changes: scale(e, 50_000, 3000)})
	}})
}

// startWatcher runs a replaying API server and an agent, and returns when that watches it.
func (e *env) startWatcher(ctx context.Context, s *server, load replay.Load, args ...string) (*replay.Server, *proc.Process, error) {
	dir, err := e.tempDir("watch")
	if err != nil {
		return nil, nil, err
	}
	api, kubeconfig := replay.Start(load), filepath.Join(dir, "kubeconfig")
	e.onCleanup(api.Close)
	if err := api.WriteKubeconfig(kubeconfig); err != nil {
		return nil, nil, err
	}
	agent, err := e.start(ctx, agentPackage, append(args, "--roles", "watch", "--kubeconfig", kubeconfig, "--lease-namespace", "default",
		"--server", s.address, "--insecure", "--spool-dir", filepath.Join(dir, "spool"))...)
	if err != nil {
		return nil, nil, err
	}
	select {
	case <-api.Watched():
	case <-agent.Done():
		return nil, nil, fmt.Errorf("the agent ended: %s", agent.Output())
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	}
	return api, agent, nil
}

func watching(ctx context.Context, e *env, what string, load replay.Load) ([]result, error) {
	s, err := e.startServer(ctx, "--analysis-period", "0")
	if err != nil {
		return nil, err
	}
	api, agent, err := e.startWatcher(ctx, s, load)
	if err != nil {
		return nil, err
	}
	before, err := agent.Usage()
	if err != nil {
		return nil, err
	}
	since, length := time.Now(), api.Play()
	// The agent is charged for all of its work, however late it finishes.
	for wait := length; ; wait = time.Second {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		if err = s.holds(ctx, since, load.Changes, isChange); err == nil {
			break
		} else if time.Since(since) > length+time.Minute {
			return nil, err
		}
	}
	after, err := agent.Usage()
	if err != nil {
		return nil, err
	}
	whole, err := s.count(ctx, since, time.Now(), func(r *churnv1.Record) bool { return r.GetChange().GetDetail() == churnv1.Change_DETAIL_FULL })
	cores := float64(after.CPU-before.CPU) / float64(length)
	metadataBytes, wholeBytes := api.Sizes()
	return []result{{
		measure: "Watching agent, " + what + ", 1,000 changes a second", target: "under 0.3 core and 128 MiB",
		got: fmt.Sprintf("%.2f core, %s", cores, mebibytes(after.PeakBytes)), met: cores < 0.3 && after.PeakBytes < 128<<20,
		beside: fmt.Sprintf("from a replaying server; %d changes, %d compared whole; objects of %d bytes, %d of them metadata", load.Changes, whole, wholeBytes, metadataBytes),
	}}, err
}
