package roster

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

func seen(minute int, image string) *churnv1.IngestRequest {
	return &churnv1.IngestRequest{Records: []*churnv1.Record{{
		TimeUnixNano: int64(time.Duration(minute) * time.Minute),
		Target:       &churnv1.Target{Namespace: "shop", Pod: "shop-0", Workload: "StatefulSet/shop", Image: image},
	}}}
}

func TestImagePeriods(t *testing.T) {
	type run struct {
		image    string
		from, to int
	}
	for name, c := range map[string]struct {
		runs []run
		want string
	}{
		"rollout":  {[]run{{"a", 1, 12}, {"b", 10, 20}}, "[a 1-12 b 10-20]"},
		"rollback": {[]run{{"a", 1, 10}, {"b", 10, 20}, {"a", 20, 30}}, "[a 1-10 b 10-20 a 20-30]"},
		"outage":   {[]run{{"a", 1, 10}, {"a", 50, 60}}, "[a 1-60]"},
	} {
		var batches []*churnv1.IngestRequest
		for minute := range 61 {
			for _, r := range c.runs {
				if r.from <= minute && minute <= r.to {
					batches = append(batches, seen(minute, r.image))
				}
			}
		}
		for _, order := range []string{"in order", "backwards"} {
			m := &Images{periods: map[containerKey][]*churnv1.ImagePeriod{}}
			for _, batch := range batches {
				m.Observe(batch)
			}
			var got []string
			for _, p := range m.List(nil).GetPeriods() {
				got = append(got, fmt.Sprintf("%s %g-%g", p.GetImage(), time.Duration(p.GetStartUnixNano()).Minutes(), time.Duration(p.GetEndUnixNano()).Minutes()))
			}
			if fmt.Sprint(got) != c.want {
				t.Errorf("%s, %s: %v, want %s", name, order, got, c.want)
			}
			if m.Expire(time.Unix(3601, 0)); len(m.periods) > 0 {
				t.Errorf("%s: periods outlive their records", name)
			}
			slices.Reverse(batches)
		}
	}
}

func TestWhatFallsSilentIsForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v := New()
		v.Observe(seen(1, "a"))
		v.Heartbeat(&churnv1.HeartbeatRequest{Agent: &churnv1.Agent{Node: "one", Scraping: true}, Nodes: []string{"one"}})
		for _, want := range []string{"1 target, 1 agent, []", "1 target, 0 agent, [one]", "0 target, 0 agent, [one]"} {
			list := v.List(nil)
			if got := fmt.Sprintf("%d target, %d agent, %v", len(list.GetTargets()), len(list.GetAgents()), list.GetNodesWithoutAgent()); got != want {
				t.Errorf("got %s, want %s", got, want)
			}
			time.Sleep(3 * time.Minute)
		}
	})
}
