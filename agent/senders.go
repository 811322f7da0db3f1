package agent

import (
	"bytes"
	"cmp"
	"context"
	"encoding/csv"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	"github.com/churnctl/churnctl/agent/internal/pause"
	"github.com/churnctl/churnctl/internal/extract/metrics"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

const (
	// requestsPath lists the requests that priority and fairness has queued or is running, with their users.
	requestsPath = "/debug/api_priority_and_fairness/dump_requests"
	// Each look takes samplesPerLook samples, no closer together than samplePause.
	samplesPerLook = 100
	samplePause    = 40 * time.Millisecond
	// busySender is in how many requests a user must be caught. Chance catches an informer's start in one or two.
	busySender = 3
)

// senders finds the clients that keep the API server busy. No watch shows those whose requests change nothing.
type senders struct {
	client rest.Interface
	caught map[sender]int
	// counted keeps a slow request from counting once for each sample.
	counted map[request]bool
	refused bool
}

type sender struct{ user, verb, resource string }

type request struct {
	sender
	arrived string
}

// sample looks at the API server's requests now and then, until a time or the first failure.
func (s *senders) sample(ctx context.Context, until time.Time) {
	ctx, cancel := context.WithDeadline(ctx, until)
	defer cancel()
	if s.caught == nil {
		s.caught, s.counted = map[sender]int{}, map[request]bool{}
	}
	for gap := max(time.Until(until)/samplesPerLook, samplePause); !s.refused && pause.For(ctx, gap); {
		page, err := s.client.Get().AbsPath(requestsPath).Param("includeRequestDetails", "1").MaxRetries(0).DoRaw(ctx)
		s.refused = err != nil && ctx.Err() == nil
		for _, found := range requestsIn(page) {
			if !s.counted[found] {
				s.counted[found] = true
				s.caught[found.sender]++
			}
		}
	}
}

// requestsIn returns the requests for objects in one reply. Its columns differ between versions.
func requestsIn(page []byte) (found []request) {
	table := csv.NewReader(bytes.NewReader(page))
	table.TrimLeadingSpace, table.LazyQuotes, table.FieldsPerRecord = true, true, -1
	rows, err := table.ReadAll()
	if err != nil || len(rows) == 0 {
		return nil
	}
	for _, row := range rows[1:] {
		cell := func(column string) string {
			if i := slices.Index(rows[0], column); i >= 0 && i < len(row) {
				return row[i]
			}
			return ""
		}
		if from := (sender{cell("UserName"), cell("Verb"), cell("Resource")}); from.user != "" && from.resource != "" && from.resource != "leases" {
			found = append(found, request{from, cell("ArriveTime") + cell("StartTime")})
		}
	}
	return found
}

// byCount returns who was caught, the busiest first.
func (s *senders) byCount() []sender {
	return slices.SortedFunc(maps.Keys(s.caught), func(a, b sender) int {
		return cmp.Or(s.caught[b]-s.caught[a], cmp.Compare(a.user, b.user), cmp.Compare(a.resource, b.resource), cmp.Compare(a.verb, b.verb))
	})
}

// busy returns the clients that were caught again and again, the busiest first.
func (s *senders) busy() (clients []Client) {
	for _, found := range s.byCount() {
		if s.caught[found] >= busySender {
			clients = append(clients, Client{Description: "the " + found.verb + " requests for " + found.resource + " by " + found.user, Users: []string{found.user}})
		}
	}
	return clients
}

// report hands the counts on as a metric of the API server, whose own metrics name no client.
// Users may be people, so it names only the busy ones that the capture is about. The others are added up.
func (s *senders) report(isAbout func(user string) bool, emit func(*churnv1.Record)) {
	named := senders{caught: map[sender]int{}}
	for found, n := range s.caught {
		if n < busySender || !isAbout(found.user) {
			found.user = ""
		}
		named.caught[found] += n
	}
	counts := &churnv1.Metrics{}
	for _, found := range named.byCount() {
		counts.Series = append(counts.Series, &churnv1.Metrics_Series{
			Name: metrics.CaughtRequests, Value: float64(named.caught[found]),
			Labels: map[string]string{"user": found.user, "verb": strings.ToUpper(found.verb), "resource": found.resource},
		})
	}
	if len(counts.Series) > 0 {
		emit(apiServerRecord(time.Now(), counts))
	}
}
