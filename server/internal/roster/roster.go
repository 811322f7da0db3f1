// Package roster knows the present without a query: targets, agents, nodes,
// and which image ran when.
package roster

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// An agent reports each target every minute, and itself every 30 seconds.
const (
	targetLife = 5 * time.Minute
	agentLife  = 2 * time.Minute
)

// NoNodes says why the nodes without an agent cannot be told.
const NoNodes = "no agent has listed the nodes: check that one with the watch role is running, and may list nodes"

type (
	targetKey struct{ cluster, namespace, pod, container string }
	agentKey  struct{ cluster, node, name string }
)

type target struct {
	state *churnv1.TargetState
	// heard is by the server's clock, which an agent's may differ from.
	heard    time.Time
	statusAt int64
}

// Roster is kept in memory: after a restart the agents fill it again. It is safe for concurrent use.
type Roster struct {
	mu       sync.Mutex
	clusters map[string]bool
	targets  map[targetKey]*target
	agents   map[agentKey]*churnv1.Agent
	// nodes and unwatched are by cluster.
	nodes     map[string][]string
	unwatched map[string][]*churnv1.UnwatchedGroups
}

// New returns an empty roster.
func New() *Roster {
	return &Roster{
		clusters: map[string]bool{}, targets: map[targetKey]*target{}, agents: map[agentKey]*churnv1.Agent{},
		nodes: map[string][]string{}, unwatched: map[string][]*churnv1.UnwatchedGroups{},
	}
}

// Observe notes the targets of a batch.
func (v *Roster) Observe(batch *churnv1.IngestRequest) {
	if batch.GetImported() {
		return
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	now := time.Now()
	for _, r := range batch.GetRecords() {
		who, at := r.GetTarget(), r.GetTimeUnixNano()
		if v.clusters[r.GetCluster()] = true; who.GetPod() == "" {
			continue
		}
		key := targetKey{r.GetCluster(), who.GetNamespace(), who.GetPod(), who.GetContainer()}
		t := v.targets[key]
		if t == nil {
			t = &target{state: &churnv1.TargetState{Cluster: key.cluster, Target: who}}
			v.targets[key] = t
		}
		t.heard = now
		if at >= t.state.GetLastSeenUnixNano() {
			t.state.Target, t.state.LastSeenUnixNano = who, at
		}
		if r.GetStatus() != nil && at >= t.statusAt {
			t.state.Status, t.statusAt = r.GetStatus(), at
		}
	}
}

// Heartbeat notes an agent, and the nodes and unwatched API groups that it knows of.
func (v *Roster) Heartbeat(beat *churnv1.HeartbeatRequest) {
	v.mu.Lock()
	defer v.mu.Unlock()
	a := beat.GetAgent()
	v.clusters[a.GetCluster()] = true
	a.LastSeenUnixNano = time.Now().UnixNano()
	v.agents[agentKey{a.GetCluster(), a.GetNode(), a.GetName()}] = a
	if len(beat.GetNodes()) > 0 {
		v.nodes[a.GetCluster()] = beat.GetNodes()
	}
	if beat.GetWatch() != nil {
		v.unwatched[a.GetCluster()] = beat.GetWatch().GetUnwatched()
	}
}

// Expire forgets what has fallen silent.
func (v *Roster) Expire() {
	v.mu.Lock()
	defer v.mu.Unlock()
	maps.DeleteFunc(v.targets, func(_ targetKey, t *target) bool { return time.Since(t.heard) > targetLife })
	maps.DeleteFunc(v.agents, func(_ agentKey, a *churnv1.Agent) bool {
		return time.Since(time.Unix(0, a.GetLastSeenUnixNano())) > agentLife
	})
}

// List returns a copy of the selected part.
func (v *Roster) List(req *churnv1.ListTargetsRequest) *churnv1.ListTargetsResponse {
	return v.list(req, func(cluster string) bool { return matches(req.GetCluster(), cluster) })
}

func (v *Roster) list(req *churnv1.ListTargetsRequest, wanted func(cluster string) bool) *churnv1.ListTargetsResponse {
	v.Expire()
	v.mu.Lock()
	defer v.mu.Unlock()
	out := &churnv1.ListTargetsResponse{}
	for key, t := range v.targets {
		named := slices.Contains(req.GetWorkloads(), t.state.GetTarget().GetWorkload()) || slices.Contains(req.GetPods(), key.pod)
		if wanted(key.cluster) && matches(req.GetNamespace(), key.namespace) && (named || len(req.GetWorkloads())+len(req.GetPods()) == 0) {
			out.Targets = append(out.Targets, t.state)
		}
	}
	slices.SortFunc(out.Targets, func(a, b *churnv1.TargetState) int {
		x, y := a.GetTarget(), b.GetTarget()
		return cmp.Or(cmp.Compare(a.GetCluster(), b.GetCluster()), cmp.Compare(x.GetNamespace(), y.GetNamespace()), cmp.Compare(x.GetPod(), y.GetPod()), cmp.Compare(x.GetContainer(), y.GetContainer()))
	})
	v.listAgents(wanted, out)
	for _, cluster := range slices.Sorted(maps.Keys(v.unwatched)) {
		if wanted(cluster) {
			out.UnwatchedGroups = append(out.UnwatchedGroups, v.unwatched[cluster]...)
		}
	}
	return proto.CloneOf(out)
}

func (v *Roster) listAgents(wanted func(cluster string) bool, out *churnv1.ListTargetsResponse) {
	scraped := map[agentKey]bool{}
	for key, a := range v.agents {
		if wanted(key.cluster) {
			out.Agents = append(out.Agents, a)
		}
		if a.GetScraping() {
			scraped[agentKey{cluster: key.cluster, node: key.node}] = true
		}
	}
	slices.SortFunc(out.Agents, func(a, b *churnv1.Agent) int {
		return cmp.Or(cmp.Compare(a.GetCluster(), b.GetCluster()), cmp.Compare(a.GetNode(), b.GetNode()), cmp.Compare(a.GetName(), b.GetName()))
	})
	out.NodesUnknown = NoNodes
	for cluster, nodes := range v.nodes {
		if !wanted(cluster) {
			continue
		}
		out.NodesUnknown = ""
		for _, node := range nodes {
			if !scraped[agentKey{cluster: cluster, node: node}] {
				out.NodesWithoutAgent = append(out.NodesWithoutAgent, node)
			}
		}
	}
	slices.Sort(out.NodesWithoutAgent)
}

// Clusters lists those that have been heard of.
func (v *Roster) Clusters() ([]string, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.Sorted(maps.Keys(v.clusters)), nil
}

// ByCluster returns the selected part of each selected cluster.
func (v *Roster) ByCluster(req *churnv1.ListTargetsRequest) (map[string]*churnv1.ListTargetsResponse, error) {
	clusters, err := v.Clusters()
	lists := map[string]*churnv1.ListTargetsResponse{}
	for _, cluster := range clusters {
		if matches(req.GetCluster(), cluster) {
			lists[cluster] = v.list(req, func(name string) bool { return name == cluster })
		}
	}
	return lists, err
}

func matches(wanted, value string) bool { return wanted == "" || wanted == value }
