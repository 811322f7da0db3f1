package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/grpc"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// unwatchedGroups are API groups in which a server's agents cannot see a loop.
type unwatchedGroups struct {
	Cluster string   `json:"cluster,omitempty"`
	Reason  string   `json:"reason"`
	Groups  []string `json:"groups"`
	Advice  string   `json:"advice"`
}

func unwatchedGroupsOf(reply *churnv1.ListTargetsResponse) (list []unwatchedGroups) {
	for _, u := range reply.GetUnwatchedGroups() {
		list = append(list, unwatchedGroups{u.GetCluster(), u.GetReason(), u.GetGroups(), u.GetAdvice()})
	}
	return list
}

func (u unwatchedGroups) lines() []string {
	where := ""
	if u.Cluster != "" {
		where = " of cluster " + u.Cluster
	}
	return []string{
		fmt.Sprintf("Loops can be missed in API groups%s that are not watched (%s): %s",
			where, u.Reason, strings.Join(u.Groups, ", ")),
		"  " + u.Advice,
	}
}

// noWatcher warns of the clusters in which none of the agents watches, or is empty.
func noWatcher(agents []agentState) string {
	watched := map[string]bool{}
	for _, agent := range agents {
		watched[agent.Cluster] = watched[agent.Cluster] || agent.Watching
	}
	blind := slices.DeleteFunc(slices.Sorted(maps.Keys(watched)), func(cluster string) bool { return watched[cluster] })
	if len(blind) == 0 {
		return ""
	}
	var where string
	if len(watched) > 1 {
		where = " of " + someClusters(blind)
	}
	return "No agent is watching the API" + where + ", so changes are not recorded: check the agents that have the watch role."
}

// warnOfUnwatched keeps a short list of incidents from passing for an all-clear.
func (a *app) warnOfUnwatched(ctx context.Context, conn grpc.ClientConnInterface, cluster string) error {
	reply, err := churnv1.NewQueryServiceClient(conn).ListTargets(ctx, &churnv1.ListTargetsRequest{Cluster: cluster})
	if err != nil {
		return err
	}
	if cluster != "" && len(reply.GetAgents())+len(reply.GetTargets()) == 0 {
		a.notice("The server lists no agent or target in the cluster " + cluster + ": check --cluster-name, and that cluster's agents.")
	}
	list := targetListOf(reply)
	if warning := noWatcher(list.Agents); warning != "" {
		a.notice(warning)
	}
	for _, u := range list.UnwatchedGroups {
		for _, line := range u.lines() {
			a.notice(line)
		}
	}
	return nil
}
