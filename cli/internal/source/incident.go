package source

import (
	"context"
	"fmt"
	"strings"
	"time"

	"google.golang.org/grpc"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// lookUpIncident follows the query for the evidence, which has refused a fingerprint that fits none or several.
func (s *Source) lookUpIncident(ctx context.Context, conn *grpc.ClientConn) error {
	h := s.history
	reply, err := churnv1.NewIncidentServiceClient(conn).ListIncidents(ctx, &churnv1.ListIncidentsRequest{Cluster: s.flags.ClusterName()})
	if err != nil {
		return err
	}
	for _, in := range reply.GetIncidents() {
		if in.GetFingerprint() == h.incident || h.listed == nil && strings.HasPrefix(in.GetFingerprint(), h.incident) {
			h.listed = in
		}
	}
	if in := h.listed; in != nil {
		state := "is open, and was last seen at"
		if in.GetEndUnixNano() != 0 {
			state = "ended at"
		}
		s.flags.env.Progress(fmt.Sprintf("Incident %s (%s) began at %s. It %s %s. The figures below are those of its evidence.",
			in.GetFingerprint(), in.GetCause(), stamp(time.Unix(0, in.GetStartUnixNano())), state, stamp(time.Unix(0, in.GetLastSeenUnixNano()))))
	}
	return nil
}
