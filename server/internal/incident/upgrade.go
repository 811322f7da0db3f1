package incident

import (
	"cmp"

	"github.com/churnctl/churnctl/server/internal/blob"
	"github.com/churnctl/churnctl/storage"
)

// Upgrade files under their clusters the incidents that database version 1 kept
// by fingerprint alone. Their evidence stays where it is. It can be repeated.
func Upgrade(store storage.Blobs) error {
	values, err := blob.All(store, incidentCollection, "")
	if err != nil {
		return err
	}
	for key, value := range values {
		if _, filed := blob.ClusterOf(key); filed {
			continue
		}
		old, err := decodeEntry(key, value)
		if err != nil {
			return err
		}
		old.evidence.Key = key
		err = NewLedger(store).update(old.incident, func(stored *entry) (*entry, error) { return cmp.Or(stored, old), nil })
		if err != nil {
			return err
		}
		if err := store.DeleteBlob(incidentCollection, key); err != nil {
			return err
		}
	}
	return nil
}
