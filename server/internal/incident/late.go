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
	lateCollection, lateKey = "late", "windows"
	// latePerRound leaves most of a round to the newest window.
	latePerRound = 4
)

// Resume reads the late windows that an earlier run had not analysed yet.
func (m *Monitor) Resume() error {
	value, err := blob.Get(m.Ledger.store, lateCollection, lateKey)
	if errors.Is(err, storage.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	var starts []int64
	if json.Unmarshal(value, &starts) != nil {
		return blob.Damaged(lateCollection, lateKey)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.late = map[int64]time.Time{}
	for _, start := range starts {
		m.late[start] = time.Time{}
	}
	return nil
}

// saveLate needs the lock.
func (m *Monitor) saveLate() error {
	value, err := json.Marshal(slices.Sorted(maps.Keys(m.late)))
	if err != nil {
		return err
	}
	return blob.Put(m.Ledger.store, lateCollection, lateKey, value)
}

// Observe notes records that arrive after their window was analysed, as a spool's do after an outage.
func (m *Monitor) Observe(batch *churnv1.IngestRequest) {
	if batch.GetImported() || m.Period == 0 {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.late == nil {
		m.late = map[int64]time.Time{}
	}
	now, known := time.Now(), len(m.late)
	for _, r := range batch.GetRecords() {
		at := time.Unix(0, r.GetTimeUnixNano())
		age := now.Sub(at)
		late := r.GetTimeUnixNano() != 0 && age > m.Window && (m.Retention == 0 || age < m.Retention)
		if late && (r.GetChange() != nil || r.GetProfile() != nil || r.GetMetrics() != nil) {
			m.late[at.Truncate(m.Window).UnixNano()] = now
		}
	}
	if len(m.late) > known {
		if err := m.saveLate(); err != nil {
			m.Log.Error("cannot save the list of late windows", "error", err)
		}
	}
}

// examineLate analyses a few of the late windows that have stopped filling.
func (m *Monitor) examineLate(ctx context.Context, now time.Time) (err error) {
	starts := m.takeSettled(now)
	for _, start := range starts {
		err = errors.Join(err, m.examine(ctx, window{start, start + int64(m.Window), false}))
	}
	// After a stop, the saved list must still have them.
	if len(starts) == 0 || ctx.Err() != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return errors.Join(err, m.saveLate())
}

func (m *Monitor) takeSettled(now time.Time) (starts []int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, start := range slices.Sorted(maps.Keys(m.late)) {
		if len(starts) < latePerRound && now.Sub(m.late[start]) >= m.Period/2 {
			starts = append(starts, start)
			delete(m.late, start)
		}
	}
	return starts
}
