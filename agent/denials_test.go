package agent

import (
	"fmt"
	"testing"
	"time"

	"github.com/churnctl/churnctl/internal/extract/metrics"
	"github.com/churnctl/churnctl/lab/cluster"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

func TestARefusedClientIsFoundByItsLog(t *testing.T) {
	t.Parallel()
	const ns, refusal = "denied", `secrets is forbidden: User "system:serviceaccount:denied:asker" cannot watch resource "secrets"`
	asker := deploy(t, cluster.Workload{Namespace: ns, Name: "asker"})[0]
	collector := deploy(t, cluster.Workload{Namespace: ns, Name: "collector"})[0]

	var counted denials
	scrape := func(second int64, denied float64) []Client {
		counted.note(apiServerRecord(time.Unix(second, 0), &churnv1.Metrics{Series: []*churnv1.Metrics_Series{
			{Name: metrics.Authorizations, Labels: map[string]string{"result": "allowed"}, Value: 1000 * float64(second)},
			{Name: metrics.Authorizations, Labels: map[string]string{"result": "no-opinion"}, Value: denied},
		}}))
		return counted.clients()
	}
	if first, calm := scrape(1, 9000), scrape(16, 9005); len(first)+len(calm) > 0 {
		t.Fatalf("a few refusals gave the clients %v and %v", first, calm)
	}
	clients := scrape(31, 9500)
	if len(clients) != 1 {
		t.Fatalf("many refusals gave the clients %v", clients)
	}

	l := must(newLive(t.Context(), CaptureOptions{Config: lab.Config(), Namespace: ns, Workloads: []string{"deploy/collector"}}))(t)
	for range 10 {
		fmt.Fprintln(asker.LogWriter(), refusal)
		fmt.Fprintln(collector.LogWriter(), "forwarded:", refusal)
	}
	if found := newPodSearch(l, &choice{}).podsOf(t.Context(), clients[0]); len(found) != 1 || found[0].pod.Name != asker.Name {
		t.Errorf("found %v, want %s alone", found, asker.Name)
	}
}
