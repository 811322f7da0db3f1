package roster

import (
	"encoding/json"
	"errors"

	"google.golang.org/protobuf/proto"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/server/internal/blob"
	"github.com/churnctl/churnctl/storage"
)

// Upgrade divides by cluster what database version 1 kept in one value for all. It can be repeated.
func Upgrade(store Store) error {
	r := New(store)
	return errors.Join(r.divide("images", "periods", oldImages), r.divide("spools", "all", oldSpools))
}

// additions holds, for each cluster, what to add to its state.
type additions map[string][]func(*state)

func (r *Roster) divide(collection, key string, read func([]byte) (additions, error)) error {
	value, err := blob.Get(r.store, collection, key)
	if errors.Is(err, storage.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	byCluster, err := read(value)
	if err != nil {
		return blob.Damaged(collection, key)
	}
	for cluster, adds := range byCluster {
		_, err := r.update(cluster, func(s *state) {
			for _, add := range adds {
				add(s)
			}
		})
		if err != nil {
			return err
		}
	}
	return r.store.DeleteBlob(collection, key)
}

func oldImages(value []byte) (additions, error) {
	var saved churnv1.ListImagesResponse
	err := proto.Unmarshal(value, &saved)
	adds := additions{}
	for _, p := range saved.GetPeriods() {
		adds[p.GetCluster()] = append(adds[p.GetCluster()], func(s *state) {
			for _, known := range s.images[keyOfPeriod(p)] {
				if known.GetImage() == p.GetImage() && known.GetStartUnixNano() == p.GetStartUnixNano() {
					return
				}
			}
			s.images[keyOfPeriod(p)] = append(s.images[keyOfPeriod(p)], p)
		})
	}
	return adds, err
}

func oldSpools(value []byte) (additions, error) {
	var saved map[string]spool
	err := json.Unmarshal(value, &saved)
	adds := additions{}
	for id, known := range saved {
		adds[known.Cluster] = append(adds[known.Cluster], func(s *state) {
			if s.spools[id] == nil {
				s.spools[id] = &known
			}
		})
	}
	return adds, err
}
