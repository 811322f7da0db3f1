package incident

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/server/internal/blob"
	"github.com/churnctl/churnctl/storage"
)

const (
	lateCollection = "late"
	// latePerRound leaves most of a round to the newest window.
	latePerRound = 4
)

// lateWindows maps the start of a past window to when data for it last arrived. It is stored.
type lateWindows map[int64]int64

func updateLate(store storage.Blobs, cluster string, change func(lateWindows)) error {
	return blob.Update(store, lateCollection, blob.ClusterKey(cluster), func(old []byte) ([]byte, error) {
		late := lateWindows{}
		if old != nil && json.Unmarshal(old, &late) != nil {
			return nil, blob.Damaged(lateCollection, blob.ClusterKey(cluster))
		}
		if change(late); len(late) == 0 {
			return nil, nil
		}
		return json.Marshal(late)
	})
}

// Observe notes records that arrive after their window was analysed, as a spool's do after an outage.
func (m *Monitor) Observe(batch *churnv1.IngestRequest) {
	if batch.GetImported() || m.Period == 0 {
		return
	}
	now, found := time.Now(), map[string]lateWindows{}
	for _, r := range batch.GetRecords() {
		at := time.Unix(0, r.GetTimeUnixNano())
		age := now.Sub(at)
		late := r.GetTimeUnixNano() != 0 && age > m.Window && (m.Retention == 0 || age < m.Retention)
		if late && (r.GetChange() != nil || r.GetProfile() != nil || r.GetMetrics() != nil) {
			if found[r.GetCluster()] == nil {
				found[r.GetCluster()] = lateWindows{}
			}
			found[r.GetCluster()][at.Truncate(m.Window).UnixNano()] = now.UnixNano()
		}
	}
	for cluster, windows := range found {
		if err := updateLate(m.Store, cluster, func(late lateWindows) { maps.Copy(late, windows) }); err != nil {
			m.Log.Error("cannot save the list of late windows", "error", err)
		}
	}
}

// examineLate analyses a few of the late windows that have stopped filling.
func (m *Monitor) examineLate(ctx context.Context, cluster string, b *book, now time.Time) error {
	value, err := blob.Get(m.Store, lateCollection, blob.ClusterKey(cluster))
	if errors.Is(err, storage.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	var late lateWindows
	if json.Unmarshal(value, &late) != nil {
		return blob.Damaged(lateCollection, blob.ClusterKey(cluster))
	}
	done := lateWindows{}
	for _, start := range slices.Sorted(maps.Keys(late)) {
		if len(done) < latePerRound && now.Sub(time.Unix(0, late[start])) >= m.Period/2 {
			err, done[start] = errors.Join(err, m.examine(ctx, window{cluster, b, start, start + int64(m.Window), false})), late[start]
		}
	}
	if len(done) == 0 || ctx.Err() != nil || errors.Is(err, storage.ErrUnavailable) {
		return err
	}
	return errors.Join(err, updateLate(b.ledger.store, cluster, func(late lateWindows) {
		maps.DeleteFunc(late, func(start, arrived int64) bool { return done[start] == arrived })
	}))
}
