package agent

import (
	"bytes"
	"context"
	"encoding/csv"
	"maps"
	"slices"
	"time"

	"k8s.io/client-go/rest"

	"github.com/churnctl/churnctl/agent/internal/pause"
)

const (
	// requestsPath lists the requests that priority and fairness has queued or is running, with their users.
	requestsPath = "/debug/api_priority_and_fairness/dump_requests"
	// Each look takes samplesPerLook samples, no closer together than samplePause.
	samplesPerLook = 50
	samplePause    = 40 * time.Millisecond
	// busyReader is in how many samples a user must be caught reading. Chance catches an informer's start in one or two.
	busyReader = 3
)

// readers finds the clients that keep listing, which no watch shows.
type readers struct {
	client  rest.Interface
	caught  map[reader]int
	refused bool
}

type reader struct{ user, resource string }

// sample looks at the API server's requests now and then, until a time or the first failure.
func (r *readers) sample(ctx context.Context, until time.Time) {
	ctx, cancel := context.WithDeadline(ctx, until)
	defer cancel()
	if r.caught == nil {
		r.caught = map[reader]int{}
	}
	for gap := max(time.Until(until)/samplesPerLook, samplePause); !r.refused && pause.For(ctx, gap); {
		page, err := r.client.Get().AbsPath(requestsPath).Param("includeRequestDetails", "1").MaxRetries(0).DoRaw(ctx)
		r.refused = err != nil && ctx.Err() == nil
		for found := range readersIn(page) {
			r.caught[found]++
		}
	}
}

// readersIn returns who is listing in one reply. Its columns differ between versions.
func readersIn(page []byte) map[reader]bool {
	table := csv.NewReader(bytes.NewReader(page))
	table.TrimLeadingSpace, table.LazyQuotes, table.FieldsPerRecord = true, true, -1
	rows, err := table.ReadAll()
	if err != nil || len(rows) == 0 {
		return nil
	}
	found := map[reader]bool{}
	for _, row := range rows[1:] {
		cell := func(column string) string {
			if i := slices.Index(rows[0], column); i >= 0 && i < len(row) {
				return row[i]
			}
			return ""
		}
		if cell("Verb") == "list" && cell("UserName") != "" {
			found[reader{cell("UserName"), cell("Resource")}] = true
		}
	}
	return found
}

// busy returns the clients that were caught again and again, the busiest first.
func (r *readers) busy() (clients []Client) {
	for _, found := range slices.SortedFunc(maps.Keys(r.caught), func(a, b reader) int { return r.caught[b] - r.caught[a] }) {
		if r.caught[found] >= busyReader {
			clients = append(clients, Client{Description: "the lists of " + found.resource + " by " + found.user, Users: []string{found.user}})
		}
	}
	return clients
}
