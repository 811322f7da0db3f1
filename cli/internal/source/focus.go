package source

import (
	"context"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/capture"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// Focus returns, after Read, what the report is to keep to: the incident whose
// evidence was read, or the workload beside which others were.
func (s *Source) Focus() capture.Focus {
	switch h := s.history; {
	case h == nil:
		return capture.Focus{}
	case len(h.others) > 0:
		return h.operators[0]
	default:
		return capture.Focus{Incident: h.listed}
	}
}

func (h *history) noteOperator(t *churnv1.Target) {
	operator := capture.Focus{Namespace: t.GetNamespace(), Workload: capture.WorkloadOrPod(t.GetWorkload(), t.GetPod())}
	if !slices.Contains(h.operators, operator) {
		h.operators = append(h.operators, operator)
	}
}

// Widen follows a Read of one workload's history. It has later ones take in the other
// culprits that the server knows of in that period, and reports whether there are any.
func (s *Source) Widen(ctx context.Context) (bool, error) {
	h := s.history
	if h == nil || len(h.others) > 0 || len(h.operators) != 1 {
		return false, nil
	}
	// A selector or a version would filter the others out again.
	if s.flags.selector != "" || h.version != "" {
		return false, nil
	}
	conn, err := s.flags.connect(ctx)
	if err != nil {
		return false, err
	}
	defer conn.Close()
	reply, err := churnv1.NewIncidentServiceClient(conn).ListIncidents(ctx, &churnv1.ListIncidentsRequest{
		Cluster: s.flags.cluster, SinceUnixNano: unixNano(h.since), UntilUnixNano: unixNano(h.until),
	})
	h.others = h.operators[0].OtherCulprits(reply.GetIncidents())
	return len(h.others) > 0, err
}
