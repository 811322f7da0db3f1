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

// divided holds each cluster's part of an old value.
type divided map[string]*state

func (d divided) of(cluster string) *state {
	if d[cluster] == nil {
		d[cluster] = newState(cluster)
	}
	return d[cluster]
}

func (r *Roster) divide(collection, key string, read func([]byte, divided) error) error {
	value, err := blob.Get(r.store, collection, key)
	if errors.Is(err, storage.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	parts := divided{}
	if read(value, parts) != nil {
		return blob.Damaged(collection, key)
	}
	for cluster, part := range parts {
		if _, err := r.update(cluster, func(s *state) { s.adopt(part) }); err != nil {
			return err
		}
	}
	return r.store.DeleteBlob(collection, key)
}

func oldImages(value []byte, parts divided) error {
	var saved churnv1.ListImagesResponse
	err := proto.Unmarshal(value, &saved)
	for _, p := range saved.GetPeriods() {
		parts.of(p.GetCluster()).adoptPeriod(p)
	}
	return err
}

func oldSpools(value []byte, parts divided) error {
	var saved map[string]spool
	err := json.Unmarshal(value, &saved)
	for id, known := range saved {
		parts.of(known.Cluster).spools[id] = &known
	}
	return err
}
