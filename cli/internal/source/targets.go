package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/churnctl/churnctl/agent"
	"github.com/churnctl/churnctl/internal/client"
	"github.com/churnctl/churnctl/internal/client/protocol"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// recent is how long a server lists a target after it last heard of it.
const recent = 15 * time.Minute

// Targets tells what is scraped and how that goes. A server knows; a cluster is
// probed; files and periods tell what they hold. For a cluster,
// the chart's server answers if there is one, unless probe is set.
func (s *Source) Targets(ctx context.Context, probe bool) (*churnv1.ListTargetsResponse, error) {
	f := s.flags
	switch {
	case len(s.objects) > 0:
		return nil, fmt.Errorf("%s: no such file or folder, and not a workload either: write deploy/NAME or pod/NAME", s.objects[0])
	case probe && !s.live:
		return nil, errors.New("--live probes a cluster, and does not apply to files or a server: drop it")
	case s.history != nil && s.history.period == (period{}) && s.history.incident == "":
		return s.listTargets(ctx)
	case s.live && !probe && len(s.paths) == 0 && len(f.given(Live)) == 0:
		if _, err := f.Cluster(); err != nil {
			return nil, err
		}
		remote := &Source{flags: f, arguments: s.arguments, history: &history{}}
		reply, err := remote.listTargets(ctx)
		switch {
		case err == nil:
			return reply, nil
		case errors.Is(err, client.ErrNotReady):
			// A probe would look as if those pods were being recorded.
			return nil, fmt.Errorf("%w\nTo probe the operators from here meanwhile, pass --live", err)
		case !errors.Is(err, client.ErrNoServer):
			f.env.Progress(fmt.Sprintf("Probing from here, without the chart's server: %v", err))
		}
	}
	if s.live {
		return targetsIn(ctx, s.probe)
	}
	return targetsIn(ctx, s.Read)
}

// probe stands in for Read, and takes no profile and opens no watch.
func (s *Source) probe(ctx context.Context, emit Emit) error {
	options, err := s.captureOptions()
	if err == nil && len(s.paths) > 0 {
		err = s.readFiles(ctx, emit)
	}
	if err != nil {
		return err
	}
	records, err := agent.Probe(ctx, options)
	if err != nil {
		return err
	}
	return emitAll(records, emit)
}

func (s *Source) listTargets(ctx context.Context) (*churnv1.ListTargetsResponse, error) {
	f := s.flags
	conn, err := f.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	filter := f.filter(s.workloads, period{})
	reply, err := churnv1.NewQueryServiceClient(conn).ListTargets(ctx, &churnv1.ListTargetsRequest{
		Cluster: filter.Cluster, Namespace: filter.Namespace, Workloads: filter.Workloads, Pods: filter.Pods,
	})
	if err != nil || f.selector == "" || len(reply.GetTargets()) == 0 {
		return reply, err
	}
	// Only the history has the pods' labels.
	s.history.since = f.env.Now().Add(-recent)
	matching, err := targetsIn(ctx, s.Read)
	if err != nil {
		return nil, err
	}
	keep := map[targetKey]bool{}
	for _, t := range matching.GetTargets() {
		keep[keyOf(t.GetCluster(), t.GetTarget())] = true
	}
	reply.Targets = slices.DeleteFunc(reply.Targets, func(t *churnv1.TargetState) bool { return !keep[keyOf(t.GetCluster(), t.GetTarget())] })
	return reply, nil
}

type targetKey [4]string

func keyOf(cluster string, t *churnv1.Target) targetKey {
	return targetKey{cluster, t.GetNamespace(), t.GetPod(), t.GetContainer()}
}

// targetsIn derives the targets from records.
func targetsIn(ctx context.Context, read func(context.Context, Emit) error) (*churnv1.ListTargetsResponse, error) {
	// A pod has one state for each cluster that holds a pod of its name.
	states := map[targetKey][]*churnv1.TargetState{}
	statusAt := map[*churnv1.TargetState]int64{}
	err := read(ctx, func(r *churnv1.Record) error {
		if r.GetTarget() == nil {
			return nil
		}
		pod, at := keyOf("", r.GetTarget()), r.GetTimeUnixNano()
		// Files and a node's samples don't know their cluster.
		i := slices.IndexFunc(states[pod], func(s *churnv1.TargetState) bool {
			return s.GetCluster() == r.GetCluster() || s.GetCluster() == "" || r.GetCluster() == ""
		})
		if i < 0 {
			i, states[pod] = len(states[pod]), append(states[pod], &churnv1.TargetState{Target: &churnv1.Target{}, Status: &churnv1.TargetStatus{}})
		}
		state := states[pod][i]
		state.Cluster = cmp.Or(state.GetCluster(), r.GetCluster())
		proto.Merge(state.Target, r.GetTarget())
		state.LastSeenUnixNano = max(state.LastSeenUnixNano, at)
		if status := r.GetStatus(); status != nil && at >= statusAt[state] {
			state.Status.Leader, state.Status.Gone, statusAt[state] = status.GetLeader(), status.GetGone(), at
		}
		for _, scrape := range r.GetStatus().GetScrapes() {
			noteScrape(state.Status, scrape)
		}
		if signal := signalOf(r); signal != churnv1.TargetStatus_SIGNAL_UNSPECIFIED {
			scrape := &churnv1.TargetStatus_Scrape{Signal: signal, TimeUnixNano: at}
			if r.GetProfile().GetSource() == churnv1.Profile_SOURCE_PERF {
				scrape.Source = protocol.SamplerSource
			}
			noteScrape(state.Status, scrape)
		}
		return nil
	})
	targets := slices.Concat(slices.Collect(maps.Values(states))...)
	for _, state := range targets {
		dropNeedlessFailures(state.Status)
	}
	slices.SortFunc(targets, func(a, b *churnv1.TargetState) int {
		x, y := keyOf(a.GetCluster(), a.GetTarget()), keyOf(b.GetCluster(), b.GetTarget())
		return slices.Compare(x[:], y[:])
	})
	return &churnv1.ListTargetsResponse{Targets: targets}, err
}

// noteScrape keeps each signal's latest attempt. An agent's own account beats one
// inferred from a record, and the sampler's beats the failure of pprof that called for it.
func noteScrape(status *churnv1.TargetStatus, scrape *churnv1.TargetStatus_Scrape) {
	told := func(s *churnv1.TargetStatus_Scrape) int {
		if s.GetSource() == protocol.SamplerSource {
			return 2
		}
		return min(len(s.GetSource())+len(s.GetError()), 1)
	}
	i, found := slices.BinarySearchFunc(status.Scrapes, scrape, func(a, b *churnv1.TargetStatus_Scrape) int {
		return cmp.Compare(a.GetSignal(), b.GetSignal())
	})
	if !found {
		status.Scrapes = slices.Insert(status.Scrapes, i, scrape)
	} else if old := status.Scrapes[i]; cmp.Or(cmp.Compare(told(scrape), told(old)), cmp.Compare(scrape.GetTimeUnixNano(), old.GetTimeUnixNano())) >= 0 {
		status.Scrapes[i] = scrape
	}
}

// dropNeedlessFailures leaves out the lack of pprof where the sampler has stood in.
func dropNeedlessFailures(status *churnv1.TargetStatus) {
	sampled := func(s *churnv1.TargetStatus_Scrape) bool {
		return s.GetSource() == protocol.SamplerSource && s.GetError() == ""
	}
	if slices.ContainsFunc(status.Scrapes, sampled) {
		status.Scrapes = slices.DeleteFunc(status.Scrapes, func(s *churnv1.TargetStatus_Scrape) bool {
			return s.GetError() != "" && strings.HasPrefix(s.GetSource(), "pprof")
		})
	}
}

func signalOf(r *churnv1.Record) churnv1.TargetStatus_Signal {
	switch kind := r.GetProfile().GetKind(); {
	case kind == churnv1.Profile_KIND_CPU:
		return churnv1.TargetStatus_SIGNAL_CPU
	case kind == churnv1.Profile_KIND_GOROUTINE:
		return churnv1.TargetStatus_SIGNAL_GOROUTINE
	case kind == churnv1.Profile_KIND_HEAP:
		return churnv1.TargetStatus_SIGNAL_HEAP
	case r.GetTrace() != nil:
		return churnv1.TargetStatus_SIGNAL_TRACE
	case r.GetMetrics() != nil:
		return churnv1.TargetStatus_SIGNAL_METRICS
	case r.GetLogs() != nil:
		return churnv1.TargetStatus_SIGNAL_LOGS
	}
	return churnv1.TargetStatus_SIGNAL_UNSPECIFIED
}
