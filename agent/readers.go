package agent

import (
	"bytes"
	"cmp"
	"context"
	"encoding/csv"
	"maps"
	"slices"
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
	samplesPerLook = 50
	samplePause    = 40 * time.Millisecond
	// busyReader is in how many lists a user must be caught. Chance catches an informer's start in one or two.
	busyReader = 3
)

// readers finds the clients that keep listing, which no watch shows.
type readers struct {
	client rest.Interface
	caught map[reader]int
	// counted keeps a slow list from counting once for each sample.
	counted map[listing]bool
	refused bool
}

type reader struct{ user, resource string }

// listing is one request.
type listing struct {
	reader
	arrived string
}

// sample looks at the API server's requests now and then, until a time or the first failure.
func (r *readers) sample(ctx context.Context, until time.Time) {
	ctx, cancel := context.WithDeadline(ctx, until)
	defer cancel()
	if r.caught == nil {
		r.caught, r.counted = map[reader]int{}, map[listing]bool{}
	}
	for gap := max(time.Until(until)/samplesPerLook, samplePause); !r.refused && pause.For(ctx, gap); {
		page, err := r.client.Get().AbsPath(requestsPath).Param("includeRequestDetails", "1").MaxRetries(0).DoRaw(ctx)
		r.refused = err != nil && ctx.Err() == nil
		for _, found := range listingsIn(page) {
			if !r.counted[found] {
				r.counted[found] = true
				r.caught[found.reader]++
			}
		}
	}
}

// listingsIn returns the lists in one reply. Its columns differ between versions.
func listingsIn(page []byte) (found []listing) {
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
		if cell("Verb") == "list" && cell("UserName") != "" {
			found = append(found, listing{reader{cell("UserName"), cell("Resource")}, cell("ArriveTime") + cell("StartTime")})
		}
	}
	return found
}

// byCount returns who was caught, the busiest first.
func (r *readers) byCount() []reader {
	return slices.SortedFunc(maps.Keys(r.caught), func(a, b reader) int {
		return cmp.Or(r.caught[b]-r.caught[a], cmp.Compare(a.user, b.user), cmp.Compare(a.resource, b.resource))
	})
}

// busy returns the clients that were caught again and again, the busiest first.
func (r *readers) busy() (clients []Client) {
	for _, found := range r.byCount() {
		if r.caught[found] >= busyReader {
			clients = append(clients, Client{Description: "the lists of " + found.resource + " by " + found.user, Users: []string{found.user}})
		}
	}
	return clients
}

// report hands the counts on as a metric of the API server, whose own metrics name no client.
func (r *readers) report(emit func(*churnv1.Record)) {
	counts := &churnv1.Metrics{}
	for _, found := range r.byCount() {
		counts.Series = append(counts.Series, &churnv1.Metrics_Series{
			Name: metrics.CaughtLists, Value: float64(r.caught[found]), Labels: map[string]string{"user": found.user, "resource": found.resource},
		})
	}
	if len(counts.Series) > 0 {
		emit(apiServerRecord(time.Now(), counts))
	}
}
