package server

import (
	"errors"
	"log/slog"
	"slices"
	"sync"

	"github.com/churnctl/churnctl/server/internal/blob"
	"github.com/churnctl/churnctl/server/internal/history"
	"github.com/churnctl/churnctl/storage"
)

const ownCollection, ownKey = "server", "cluster"

// ownCluster is the cluster in which a credential holds that names none. A lone server that
// was given no name takes that of its first agent, so that one cluster needs no setting.
type ownCluster struct {
	store storage.Blobs
	// clusters lists those that the server holds.
	clusters func() ([]string, error)
	log      *slog.Logger

	mu      sync.Mutex
	name    string
	settled bool
}

func (o config) ownCluster(store storage.Blobs, known *history.History) (*ownCluster, error) {
	own := &ownCluster{store: store, clusters: known.Store.Clusters, log: o.Logger, name: o.ClusterName, settled: true}
	if o.ClusterName != "" || o.Fleet.given() {
		return own, nil
	}
	name, err := blob.Get(store, ownCollection, ownKey)
	if own.name = string(name); errors.Is(err, storage.ErrNotFound) {
		own.settled, err = false, nil
	}
	return own, err
}

// Name implements auth.OwnCluster.
func (c *ownCluster) Name() (name string, settled bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.settled {
		return c.name, true, nil
	}
	// Until an agent has told, as after an import, a server that holds one cluster takes that.
	held, err := c.clusters()
	if held = slices.DeleteFunc(held, func(name string) bool { return name == "" }); len(held) == 1 {
		return held[0], false, nil
	}
	return "", false, history.Status(err)
}

// Claim implements auth.OwnCluster.
func (c *ownCluster) Claim(name string) (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.settled {
		if err := blob.Put(c.store, ownCollection, ownKey, []byte(name)); err != nil {
			return "", history.Status(err)
		}
		c.name, c.settled = name, true
		c.log.Info("took the first writer's cluster for the server's own; --cluster-name overrides that", "cluster", name)
	}
	return c.name, nil
}
