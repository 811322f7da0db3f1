package source

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/grpc"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// WholeNamespace returns the namespace that the user asked a server or a cluster about without choosing pods in it, or "".
// A loop of its objects is then part of the answer whoever writes them, as it is among that namespace's incidents.
func (s *Source) WholeNamespace() string {
	if !s.isServer() && !s.live || s.namesSubjects() || s.flags.selector != "" {
		return ""
	}
	return s.flags.Namespace()
}

// incidentsOfNamespace returns what `churnctl incidents -n` lists, if the user asked about a namespace and no period.
func (s *Source) incidentsOfNamespace(ctx context.Context, conn *grpc.ClientConn) ([]*churnv1.Incident, error) {
	if s.WholeNamespace() == "" || s.history.period != (period{}) {
		return nil, nil
	}
	reply, err := churnv1.NewIncidentServiceClient(conn).ListIncidents(ctx, &churnv1.ListIncidentsRequest{
		Cluster: s.flags.ClusterName(), Namespace: s.WholeNamespace(),
	})
	return reply.GetIncidents(), err
}

// pointToEarlier names the incidents that ended before the period, so that a healthy hour does not seem to deny them.
func (s *Source) pointToEarlier(incidents []*churnv1.Incident) {
	var earlier []string
	for _, in := range incidents {
		if seen := time.Unix(0, in.GetLastSeenUnixNano()); seen.Before(s.history.since) {
			earlier = append(earlier, fmt.Sprintf("%s (%s, until %s)", in.GetFingerprint(), in.GetCause(), stamp(seen)))
		}
	}
	if len(earlier) > 0 {
		s.flags.env.Progress("Incidents before this period, which --incident reads: " + list(earlier) + ".")
	}
}
