package bolt

import (
	"os"
	"slices"
	"time"

	"go.etcd.io/bbolt"

	"github.com/churnctl/churnctl/storage"
	"github.com/churnctl/churnctl/storage/internal/codec"
)

// Stats implements [storage.Records].
func (s *Store) Stats() (storage.Stats, error) {
	info, err := os.Stat(s.path)
	if err != nil {
		return storage.Stats{}, err
	}
	st := storage.Stats{FileBytes: info.Size()}
	if st.UsedBytes, err = s.usedBytes(); err != nil {
		return storage.Stats{}, err
	}
	err = s.view(func(tx *bbolt.Tx) error {
		list, err := partitions(tx)
		if err != nil {
			return err
		}
		all := codec.Never
		for _, p := range list {
			all = all.Union(p.times)
		}
		if !all.Empty() {
			st.Oldest, st.Newest = time.Unix(0, all.Start), time.Unix(0, all.End)
		}
		return nil
	})
	return st, err
}

// Clusters implements [storage.Records].
func (s *Store) Clusters() (names []string, err error) {
	err = s.view(func(tx *bbolt.Tx) error {
		list, err := partitions(tx)
		if err != nil {
			return err
		}
		for _, p := range list {
			found, err := streams(openBucket(tx, p.name()), func(codec.Stream) bool { return true })
			if err != nil {
				return err
			}
			for _, st := range found {
				names = append(names, st.Cluster)
			}
		}
		return nil
	})
	slices.Sort(names)
	return slices.Compact(names), err
}

func (s *Store) usedBytes() (used int64, err error) {
	pages := s.db.Stats()
	err = s.view(func(tx *bbolt.Tx) error {
		used = tx.Size() - int64(pages.FreePageN+pages.PendingPageN)*pageSize
		return nil
	})
	return used, err
}
