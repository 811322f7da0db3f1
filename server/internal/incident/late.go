package incident

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/churnctl/churnctl/server/internal/blob"
	"github.com/churnctl/churnctl/storage"
)

// The store marks each minute that gets records, and a mark goes only after a window that holds the
// whole minute has been analysed. What the newest window leaves is late: a spool's records after an
// outage, or the minutes in which no round ran.

func (w window) holds(mark storage.Mark) bool {
	return w.since <= mark.Start && mark.Start+int64(time.Minute)-1 <= w.until
}

// settle removes the marks of the minutes that a window holds. They must have been read before its records were.
func (m *Monitor) settle(ctx context.Context, w window, marks []storage.Mark) error {
	var done []storage.Settlement
	for _, mark := range marks {
		if w.holds(mark) {
			done = append(done, storage.Settlement{Done: mark})
		}
	}
	return m.Store.Settle(ctx, done...)
}

// mayPass reports whether a window that failed may succeed in a later round. If not, it would only hold up the others.
func mayPass(ctx context.Context, err error) bool {
	return ctx.Err() != nil || errors.Is(err, storage.ErrUnavailable) || errors.Is(err, storage.ErrNotHolder) || errors.Is(err, storage.ErrFull)
}

// examineLate analyses the windows before the newest that have stopped filling, for up to half a period.
func (m *Monitor) examineLate(ctx context.Context, newest window, marks []storage.Mark, now time.Time) (err error) {
	marks = slices.DeleteFunc(slices.Clone(marks), func(mark storage.Mark) bool {
		return mark.Start >= newest.since || mark.Start+int64(time.Minute) > now.UnixNano()
	})
	previous, _ := m.late.Swap(newest.cluster, marks)
	before, _ := previous.([]storage.Mark)
	length := int64(max(m.Window, time.Minute).Round(time.Minute))
	byStart, seen := map[int64][]storage.Mark{}, map[storage.Mark]bool{}
	for _, mark := range marks {
		start := mark.Start - mark.Start%length
		byStart[start] = append(byStart[start], mark)
	}
	for _, mark := range before {
		seen[mark] = true
	}
	began := time.Now()
	for _, start := range slices.Sorted(maps.Keys(byStart)) {
		if slices.ContainsFunc(byStart[start], func(mark storage.Mark) bool { return !seen[mark] }) {
			continue
		}
		w := window{cluster: newest.cluster, book: newest.book, since: start, until: min(start+length-1, now.UnixNano())}
		if isKept := m.Retention == 0 || now.Sub(time.Unix(0, w.until)) < m.Retention; isKept {
			var failure error
			w, failure = m.examine(ctx, w)
			if err = errors.Join(err, failure); mayPass(ctx, failure) {
				return err
			}
		}
		if failure := m.settle(ctx, w, byStart[start]); failure != nil || time.Since(began) > m.Period/2 {
			return errors.Join(err, failure)
		}
	}
	return err
}

// UpgradeLate marks the late windows that database version 1 kept in a list. It must run before summaries are
// written, since it goes by the marks that the migration has set on every minute. It can be repeated.
func UpgradeLate(ctx context.Context, store storage.Store, length time.Duration) error {
	const collection, key = "late", "windows"
	value, err := blob.Get(store, collection, key)
	if errors.Is(err, storage.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	var starts []int64
	if json.Unmarshal(value, &starts) != nil {
		return blob.Damaged(collection, key)
	}
	var settlements []storage.Settlement
	for _, topic := range []storage.Topic{storage.TopicChanges, storage.TopicUsage} {
		marks, err := store.Marks(ctx, topic)
		if err != nil {
			return err
		}
		for _, mark := range marks {
			if slices.ContainsFunc(starts, func(start int64) bool { return start <= mark.Start && mark.Start < start+int64(length) }) {
				// Without its version, the mark stays.
				mark.Version = 0
				late := storage.Mark{Topic: storage.TopicAnalysis, Cluster: mark.Cluster, Start: mark.Start}
				settlements = append(settlements, storage.Settlement{Done: mark, Next: []storage.Mark{late}})
			}
		}
	}
	if err := store.Settle(ctx, settlements...); err != nil {
		return err
	}
	return store.DeleteBlob(collection, key)
}
