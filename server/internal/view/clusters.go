package view

import (
	"maps"
	"slices"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/server/internal/auth"
	"github.com/churnctl/churnctl/server/internal/roster"
)

// Filter narrows a stream of records, which it may modify.
type Filter struct {
	scope    *auth.Scope
	emit     func(*churnv1.Record) error
	clusters map[string]*clusterFilter
}

// NewFilter returns a filter that passes records on to emit.
func NewFilter(scope *auth.Scope, emit func(*churnv1.Record) error) *Filter {
	return &Filter{scope: scope, emit: emit, clusters: map[string]*clusterFilter{}}
}

// Add passes on as much of a record as the reader may see.
func (f *Filter) Add(r *churnv1.Record) error {
	cluster := r.GetCluster()
	// Every reader of a cluster learns of its gaps, so only these need more than a namespace's right.
	if r.GetGap() != nil && !f.scope.Sees(cluster) {
		return nil
	}
	if f.clusters[cluster] == nil {
		f.clusters[cluster] = newClusterFilter(f.scope.In(cluster), f.emit)
	}
	return f.clusters[cluster].add(r)
}

// Close passes on each cluster's narrowed coverage, and a gap that says what was withheld.
func (f *Filter) Close() error {
	for _, cluster := range slices.Sorted(maps.Keys(f.clusters)) {
		if err := f.clusters[cluster].close(); err != nil {
			return err
		}
	}
	return nil
}

// Targets joins what the reader may see of each cluster's list.
func Targets(scope *auth.Scope, lists map[string]*churnv1.ListTargetsResponse) *churnv1.ListTargetsResponse {
	clusters := slices.DeleteFunc(slices.Sorted(maps.Keys(lists)), func(cluster string) bool { return !scope.Sees(cluster) })
	out := &churnv1.ListTargetsResponse{NodesUnknown: roster.NoNodes}
	if !scope.All() && !slices.ContainsFunc(clusters, func(cluster string) bool { return scope.In(cluster).All() }) {
		out.NodesUnknown = "agents and nodes are shown only to those who may read all namespaces"
	}
	for _, cluster := range clusters {
		list, in := lists[cluster], scope.In(cluster)
		for _, t := range list.GetTargets() {
			if in.Allows(t.GetTarget().GetNamespace()) {
				out.Targets = append(out.Targets, t)
			}
		}
		out.UnwatchedGroups = append(out.UnwatchedGroups, list.GetUnwatchedGroups()...)
		if !in.All() {
			continue
		}
		out.Agents = append(out.Agents, list.GetAgents()...)
		if list.GetNodesUnknown() == "" {
			out.NodesUnknown = ""
		}
		for _, node := range list.GetNodesWithoutAgent() {
			if len(clusters) > 1 && cluster != "" {
				node = cluster + "/" + node
			}
			out.NodesWithoutAgent = append(out.NodesWithoutAgent, node)
		}
	}
	return out
}
