package incident

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/churnctl/churnctl/server/internal/blob"
	"github.com/churnctl/churnctl/server/internal/panics"
	"github.com/churnctl/churnctl/storage"
)

// shortestTerm keeps a lease from running out between two renewals when the period is very short.
const shortestTerm = 3 * time.Second

// Run analyses the clusters every period until ctx ends.
//
// A replica takes a cluster's lease for a period, and keeps it by coming back in time.
// So the clusters that one is too slow for, or has left behind, go to the others.
func (m *Monitor) Run(ctx context.Context) {
	m.succeeded.Store(time.Now().UnixNano())
	ticker := time.NewTicker(m.Period)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		start := time.Now()
		err := m.pass(ctx, time.Now)
		m.took.Store(int64(time.Since(start)))
		if err == nil {
			m.succeeded.Store(time.Now().UnixNano())
		} else if ctx.Err() == nil {
			m.failures.Add(1)
			m.Log.Error("analysis failed", "error", err)
		}
	}
}

// Mine tells that no other replica is known to analyse a cluster.
func (m *Monitor) Mine(cluster string) bool {
	_, elsewhere := m.elsewhere.Load(cluster)
	return !elsewhere
}

// pass runs a round for each cluster that no other replica has.
func (m *Monitor) pass(ctx context.Context, now func() time.Time) error {
	withRecords, recordsErr := m.Store.Clusters()
	withIncidents, err := NewLedger(m.Store).clusters()
	if err := errors.Join(recordsErr, err); err != nil {
		return err
	}
	var failed int
	term := max(m.Period, shortestTerm)
	for _, cluster := range slices.Compact(slices.Sorted(slices.Values(append(withRecords, withIncidents...)))) {
		lease, refusal := m.Store.Acquire("analysis/"+blob.ClusterKey(cluster), m.Replica, term)
		if errors.Is(refusal, storage.ErrNotHolder) {
			m.elsewhere.Store(cluster, true)
			continue
		}
		if refusal != nil || ctx.Err() != nil {
			return errors.Join(err, refusal, ctx.Err())
		}
		m.elsewhere.Delete(cluster)
		// One cluster's failure must not hold up the others, nor an outage fill the log with all of them.
		if failure := m.roundUnder(ctx, lease, term, cluster, now()); failure != nil {
			err, failed = cmp.Or(err, fmt.Errorf("cluster %q: %w", cluster, failure)), failed+1
		}
	}
	if failed > 1 {
		return fmt.Errorf("%w; and %d more clusters", err, failed-1)
	}
	return err
}

// roundUnder keeps the lease for as long as the round takes.
func (m *Monitor) roundUnder(ctx context.Context, lease storage.Lease, term time.Duration, cluster string, now time.Time) error {
	ctx, stop := context.WithCancel(ctx)
	var renewer sync.WaitGroup
	defer renewer.Wait()
	defer stop()
	renewer.Go(func() {
		defer stop()
		m.renew(ctx, lease, term)
	})
	m.rounds.Add(1)
	return m.round(ctx, cluster, m.Store.Fenced(lease), now)
}

// renew returns when ctx ends or the lease has passed on. Other failures are left to the fence.
func (m *Monitor) renew(ctx context.Context, lease storage.Lease, term time.Duration) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(term / 3):
		}
		if _, err := m.Store.Acquire(lease.Name, m.Replica, term); errors.Is(err, storage.ErrNotHolder) {
			m.Log.Warn("another replica has taken over an analysis", "lease", lease.Name)
			return
		}
	}
}

func (m *Monitor) round(ctx context.Context, cluster string, fenced storage.Blobs, now time.Time) (err error) {
	defer panics.Catch(&err)
	book, err := openBook(fenced, blob.ClusterKey(cluster))
	if err != nil {
		return err
	}
	marks, err := m.Store.Marks(ctx, storage.TopicAnalysis, cluster)
	if err != nil {
		return err
	}
	newest, err := m.examine(ctx, window{cluster: cluster, book: book, since: now.Add(-m.Window).UnixNano(), until: now.UnixNano(), newest: true})
	if mayPass(ctx, err) {
		return err
	}
	return errors.Join(err, m.settle(ctx, newest, marks), m.examineLate(ctx, newest, marks, now))
}
