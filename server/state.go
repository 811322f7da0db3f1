package server

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/churnctl/churnctl/server/internal/history"
	"github.com/churnctl/churnctl/server/internal/incident"
	"github.com/churnctl/churnctl/server/internal/roster"
	"github.com/churnctl/churnctl/server/internal/session"
	"github.com/churnctl/churnctl/storage"
)

const (
	// tidyPeriod is also how much of the agents' progress a crash forgets, and how far the replicas' lists may differ.
	tidyPeriod = 15 * time.Second
	// Evidence may take one part in this many of the size cap, before compression.
	evidenceShare = 4
)

// upgradeState converts what database version 1 kept beside the records.
func upgradeState(db storage.Store) error {
	if err := incident.Upgrade(db); err != nil {
		return fmt.Errorf("load the incidents: %w", err)
	}
	if err := roster.Upgrade(db); err != nil {
		return fmt.Errorf("load the image periods and the agents' progress: %w", err)
	}
	return nil
}

// tidy saves and expires what the server keeps beside the records.
func (o config) tidy(ctx context.Context, db storage.Store, known *history.History, replica string) {
	ticker := time.NewTicker(tidyPeriod)
	defer ticker.Stop()
	for {
		if err := errors.Join(known.Roster.Save(), o.expire(db, known, replica)); err != nil {
			o.Logger.Error("cannot tidy the database", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// expire takes a lease only to spare the other replicas the work, which is safe to do twice.
func (o config) expire(db storage.Store, known *history.History, replica string) error {
	if _, err := db.Acquire("tidy", replica, 2*tidyPeriod); err != nil {
		return unless(err, storage.ErrNotHolder)
	}
	stats, err := db.Stats()
	return errors.Join(err, known.Roster.Sweep(stats.Oldest), session.Sessions{Store: db}.Expire(),
		known.Ledger.Expire(o.IncidentRetention, o.RetentionBytes/evidenceShare))
}
