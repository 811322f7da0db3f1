package storage

import (
	"os"
	"time"

	bolt "go.etcd.io/bbolt"
)

// Stats describes a store.
type Stats struct {
	// FileBytes is the file's size, and UsedBytes the part of it that holds data.
	FileBytes, UsedBytes int64
	// Oldest and Newest bound the records' times. They are zero in an empty store.
	Oldest, Newest time.Time
}

// Stats reports the store's size and period. It is cheap.
func (s *Store) Stats() (Stats, error) {
	info, err := os.Stat(s.path)
	if err != nil {
		return Stats{}, err
	}
	st := Stats{FileBytes: info.Size()}
	if st.UsedBytes, err = s.usedBytes(); err != nil {
		return Stats{}, err
	}
	err = s.view(func(tx *bolt.Tx) error {
		list, err := partitions(tx)
		if err != nil {
			return err
		}
		all := never
		for _, p := range list {
			all = all.union(p.times)
		}
		if !all.empty() {
			st.Oldest, st.Newest = time.Unix(0, all.start), time.Unix(0, all.end)
		}
		return nil
	})
	return st, err
}

func (s *Store) usedBytes() (used int64, err error) {
	pages := s.db.Stats()
	err = s.view(func(tx *bolt.Tx) error {
		used = tx.Size() - int64(pages.FreePageN+pages.PendingPageN)*pageSize
		return nil
	})
	return used, err
}
