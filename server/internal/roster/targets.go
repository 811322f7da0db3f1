package roster

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/server/internal/blob"
)

// An agent reports each target every minute, and itself every 30 seconds.
const (
	targetLife = 5 * time.Minute
	agentLife  = 2 * time.Minute
	// nodesLife keeps the nodes of a cluster whose agents are all gone, until it can be taken for retired.
	nodesLife = 24 * time.Hour
)

// NoNodes says why the nodes without an agent cannot be told.
const NoNodes = "no agent has listed the nodes: check that one with the watch role is running, and may list nodes"

type (
	targetKey struct{ namespace, pod, container string }
	agentKey  struct{ node, name string }
)

func keyOfTarget(t *churnv1.Target) targetKey {
	return targetKey{t.GetNamespace(), t.GetPod(), t.GetContainer()}
}

func keyOfAgent(a *churnv1.Agent) agentKey { return agentKey{a.GetNode(), a.GetName()} }

type target struct {
	state *churnv1.TargetState
	// heard is by the server's clock, which an agent's may differ from.
	heard, statusAt int64
}

// sighting is what the roster keeps of a record that has a target.
type sighting struct {
	target *churnv1.Target
	status *churnv1.TargetStatus
	at     int64
}

// sightingsIn returns them by cluster.
func sightingsIn(batch *churnv1.IngestRequest) map[string][]sighting {
	found := map[string][]sighting{}
	for _, r := range batch.GetRecords() {
		if r.GetTarget() != nil {
			found[r.GetCluster()] = append(found[r.GetCluster()], sighting{r.GetTarget(), r.GetStatus(), r.GetTimeUnixNano()})
		}
	}
	return found
}

func (s *state) seeTarget(seen sighting, now time.Time) (news bool) {
	if seen.target.GetPod() == "" {
		return false
	}
	key := keyOfTarget(seen.target)
	t := s.targets[key]
	if news = t == nil; news {
		t = &target{state: &churnv1.TargetState{Cluster: s.cluster, Target: seen.target}}
		s.targets[key] = t
	}
	t.heard = max(t.heard, now.UnixNano())
	if seen.at >= t.state.GetLastSeenUnixNano() {
		t.state.Target, t.state.LastSeenUnixNano = seen.target, seen.at
	}
	if seen.status != nil && seen.at >= t.statusAt {
		t.state.Status, t.statusAt = seen.status, seen.at
	}
	return news
}

func (s *state) hearAgent(beat *churnv1.HeartbeatRequest) (news bool) {
	a := beat.GetAgent()
	before, at := s.agents[keyOfAgent(a)], a.GetLastSeenUnixNano()
	if at < before.GetLastSeenUnixNano() {
		return false
	}
	s.agents[keyOfAgent(a)] = a
	if len(beat.GetNodes()) > 0 && at >= s.watchHeard {
		s.nodes, s.watchHeard = beat.GetNodes(), at
	}
	if beat.GetWatch() != nil && at >= s.watchHeard {
		s.unwatched, s.watchHeard = beat.GetWatch().GetUnwatched(), at
	}
	return before == nil || before.GetWatching() != a.GetWatching() || before.GetClockOffsetNano() != a.GetClockOffsetNano()
}

// forgetSilent reports whether there was anything to forget.
func (s *state) forgetSilent() bool {
	silent := func(heard int64, life time.Duration) bool { return time.Since(time.Unix(0, heard)) > life }
	before, retired := len(s.targets)+len(s.agents), s.watchHeard != 0 && silent(s.watchHeard, nodesLife)
	maps.DeleteFunc(s.targets, func(_ targetKey, t *target) bool { return silent(t.heard, targetLife) })
	maps.DeleteFunc(s.agents, func(_ agentKey, a *churnv1.Agent) bool { return silent(a.GetLastSeenUnixNano(), agentLife) })
	if retired {
		s.nodes, s.unwatched, s.watchHeard = nil, nil, 0
	}
	return retired || len(s.targets)+len(s.agents) < before
}

// Targets returns the selected part of each selected cluster.
func (r *Roster) Targets(req *churnv1.ListTargetsRequest) (map[string]*churnv1.ListTargetsResponse, error) {
	states, err := r.read(blob.Selecting(req.GetCluster()))
	lists := map[string]*churnv1.ListTargetsResponse{}
	for cluster, s := range states {
		lists[cluster] = s.list(req)
	}
	return lists, err
}

func (s *state) list(req *churnv1.ListTargetsRequest) *churnv1.ListTargetsResponse {
	out := &churnv1.ListTargetsResponse{UnwatchedGroups: s.unwatched}
	for key, t := range s.targets {
		named := slices.Contains(req.GetWorkloads(), t.state.GetTarget().GetWorkload()) || slices.Contains(req.GetPods(), key.pod)
		if matches(req.GetNamespace(), key.namespace) && (named || len(req.GetWorkloads())+len(req.GetPods()) == 0) {
			out.Targets = append(out.Targets, t.state)
		}
	}
	slices.SortFunc(out.Targets, func(a, b *churnv1.TargetState) int {
		x, y := keyOfTarget(a.GetTarget()), keyOfTarget(b.GetTarget())
		return cmp.Or(cmp.Compare(x.namespace, y.namespace), cmp.Compare(x.pod, y.pod), cmp.Compare(x.container, y.container))
	})
	out.Agents = slices.SortedFunc(maps.Values(s.agents), func(a, b *churnv1.Agent) int {
		return cmp.Or(cmp.Compare(a.GetNode(), b.GetNode()), cmp.Compare(a.GetName(), b.GetName()))
	})
	scraped := map[string]bool{}
	for _, a := range out.GetAgents() {
		scraped[a.GetNode()] = scraped[a.GetNode()] || a.GetScraping()
	}
	out.NodesWithoutAgent = slices.DeleteFunc(slices.Sorted(slices.Values(s.nodes)), func(node string) bool { return scraped[node] })
	if len(s.nodes) == 0 {
		out.NodesUnknown = NoNodes
	}
	// Unsaved events share their messages with the state.
	return proto.CloneOf(out)
}
