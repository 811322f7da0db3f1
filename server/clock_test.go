package server

import (
	"fmt"
	"strings"
	"testing"
	"time"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

func TestAnAgentWithAWrongClockStillAlerts(t *testing.T) {
	for side, offset := range map[string]time.Duration{"behind": -12 * time.Minute, "ahead of": 12 * time.Minute} {
		s := start(t, config{Insecure: true, AnalysisPeriod: 50 * time.Millisecond, analyze: blameChanges})
		conn, agent := s.dial(""), &churnv1.Agent{Name: "agent-1", Node: "n1"}
		ingest, clock := churnv1.NewIngestServiceClient(conn), func() time.Time { return time.Now().Add(offset) }
		// The records have waited in the spool for a minute, and must stay that old.
		taken := clock().Add(-time.Minute)
		check(must(ingest.Ingest(t.Context())).Send(&churnv1.IngestRequest{
			Sender: "a", Sequence: 1, Agent: agent, SentUnixNano: clock().UnixNano(),
			Records: []*churnv1.Record{scraped(taken, "shop", "shop:1"), change(taken, "shop", "basket")},
		}))
		if in := s.awaitIncidents("", 1)[0]; in.GetEndUnixNano() != 0 {
			t.Errorf("%s: the incident is not open: %v", side, in)
		}
		for _, r := range must(query(conn, nil)) {
			if wrong := time.Unix(0, r.GetTimeUnixNano()).Sub(taken.Add(-offset)); wrong.Abs() > 30*time.Second {
				t.Errorf("%s: a record is %s off", side, wrong)
			}
		}

		must(ingest.Heartbeat(t.Context(), &churnv1.HeartbeatRequest{Agent: agent, SentUnixNano: clock().UnixNano()}))
		shown := time.Duration(must(churnv1.NewQueryServiceClient(conn).ListTargets(t.Context(), nil)).GetAgents()[0].GetClockOffsetNano())
		if (shown - offset).Abs() > 30*time.Second {
			t.Errorf("%s: the offset is shown as %s", side, shown)
		}
		for path, want := range map[string]string{
			"/metrics": fmt.Sprintf(`churn_clock_offset_seconds{agent="agent-1",cluster="",node="n1"} %g`, shown.Seconds()),
			"/":        fmt.Sprintf("agent-1 on n1 is %s %s the server", shown.Abs().Round(time.Second), side),
		} {
			if !strings.Contains(s.get(path, "").body, want) {
				t.Errorf("%s lacks %s", path, want)
			}
		}
	}
}
