// Package digest writes the summaries of each minute as its records arrive, rolls them up to
// hours, and answers from them. So what an analysis reads follows neither the rate of changes nor
// the length of its period.
//
// The store marks each minute that gets records, in the same commit. A mark goes only with the
// commit of that minute's summaries, so neither a late record nor a kill leaves one out. Each
// namespace's summary is a part of its own, and a reader who may not see it never loads it.
package digest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/churnctl/churnctl/storage"
)

const (
	minute = int64(time.Minute)
	hour   = int64(time.Hour)

	// topicHours is marked for an hour by the summaries of its minutes.
	topicHours storage.Topic = "hours"

	// grace is how long after its end a minute may expect its last batches.
	grace = 5 * time.Second
	// skew is how far ahead of the clock a minute may be and yet fill. One beyond that is summarised at once.
	skew = 10 * time.Minute
	// pollPeriod is also how long a late minute must stay as it is before it is summarised.
	pollPeriod = 2 * time.Second
	// turnLength is about how long one cluster's work goes on before it is committed, and others get their turn.
	turnLength = 200 * time.Millisecond
)

// The kinds of derived values. Those of an hour have hourly after them.
const (
	// kindChanges is a Summary for each namespace.
	kindChanges = "changes"
	// kindWriters and kindUsage are an Activity for each namespace.
	kindWriters = "writers"
	kindUsage   = "usage"
	// kindContext is a QueryResponse with an hour's coverage and gaps.
	kindContext = "context"
	hourly      = "/hour"
)

// Store is the part of the database that is used here.
type Store interface {
	storage.Records
	storage.Derivations
}

// Keeper keeps a store's summaries. It is safe for concurrent use, and so are several on one store.
type Keeper struct {
	store Store
	now   func() time.Time
	// turns holds a channel for each cluster, which is full while one of its minutes is being summarised.
	turns sync.Map
}

// New returns a keeper. Without [Keeper.Run], summaries are written when they are first read.
func New(store Store) *Keeper { return &Keeper{store: store, now: time.Now} }

// Run writes the summaries of the clusters that mine picks, until ctx ends.
func (k *Keeper) Run(ctx context.Context, mine func(cluster string) bool, log *slog.Logger) {
	var seen map[storage.Mark]bool
	for wait := pollPeriod; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		var err error
		if seen, wait, err = k.poll(ctx, mine, seen); err != nil && ctx.Err() == nil {
			log.Error("cannot write summaries", "error", err)
		}
	}
}

// poll takes a turn for each cluster that has marks which the last poll saw too. It returns the marks, and when to come back.
func (k *Keeper) poll(ctx context.Context, mine func(string) bool, seen map[storage.Mark]bool) (map[storage.Mark]bool, time.Duration, error) {
	marks, err := k.marks(ctx)
	if err != nil {
		return nil, time.Minute, err
	}
	now, wait := map[storage.Mark]bool{}, pollPeriod
	isStill := func(m storage.Mark) bool { return seen[m] && k.isOver(m, grace) }
	due := map[string]bool{}
	for _, m := range marks {
		if now[m] = true; isStill(m) && mine(m.Cluster) {
			due[m.Cluster] = true
		}
	}
	// After a day's outage, the work goes on for a while before the marks are listed again.
	for start := time.Now(); len(due) > 0 && time.Since(start) < 5*pollPeriod; {
		for cluster := range due {
			settled, failure := k.takeTurn(ctx, cluster, isStill)
			if len(settled) == 0 {
				delete(due, cluster)
			}
			if failure != nil {
				wait, err = 5*pollPeriod, cmp.Or(err, fmt.Errorf("cluster %q: %w", cluster, failure))
			}
		}
	}
	return now, wait, err
}

// marks lists those of minutes before those of hours. A minute that is settled meanwhile has then marked its hour.
func (k *Keeper) marks(ctx context.Context, clusters ...string) (all []storage.Mark, err error) {
	for _, topic := range []storage.Topic{storage.TopicChanges, storage.TopicUsage, topicHours} {
		marks, err := k.store.Marks(ctx, topic, clusters...)
		if err != nil {
			return nil, err
		}
		all = append(all, marks...)
	}
	return all, nil
}

func endOf(m storage.Mark) int64 {
	if m.Topic == topicHours {
		return m.Start + hour
	}
	return m.Start + minute
}

func floor(at, length int64) int64 { return at - at%length }

// isOver reports whether a mark's period ended at least so long ago.
func (k *Keeper) isOver(m storage.Mark, by time.Duration) bool {
	now := k.now()
	return endOf(m) <= now.Add(-by).UnixNano() || m.Start > now.Add(skew).UnixNano()
}

// dueAmong returns the marks that wanted picks, the newest first. An hour waits for its minutes.
func dueAmong(marks []storage.Mark, wanted func(storage.Mark) bool) (due []storage.Mark) {
	unfinished := map[int64]bool{}
	for _, m := range marks {
		if m.Topic != topicHours {
			unfinished[floor(m.Start, hour)] = true
		}
		if wanted(m) && (m.Topic != topicHours || !unfinished[m.Start]) {
			due = append(due, m)
		}
	}
	slices.SortStableFunc(due, func(a, b storage.Mark) int { return cmp.Compare(b.Start, a.Start) })
	return due
}

// awaitTurn returns when nobody else summarises the cluster, and the function that ends the turn.
func (k *Keeper) awaitTurn(ctx context.Context, cluster string) (end func(), _ error) {
	value, _ := k.turns.LoadOrStore(cluster, make(chan struct{}, 1))
	turn := value.(chan struct{})
	select {
	case turn <- struct{}{}:
		return func() { <-turn }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// takeTurn settles some of a cluster's marks that wanted picks, and returns those.
func (k *Keeper) takeTurn(ctx context.Context, cluster string, wanted func(storage.Mark) bool) (settled []storage.Mark, _ error) {
	end, err := k.awaitTurn(ctx, cluster)
	if err != nil {
		return nil, err
	}
	defer end()
	marks, err := k.marks(ctx, cluster)
	if err != nil {
		return nil, err
	}
	var settlements []storage.Settlement
	start := time.Now()
	for _, m := range dueAmong(marks, wanted) {
		s, failure := k.settlement(ctx, m)
		if failure == nil {
			settlements, settled = append(settlements, s), append(settled, m)
		}
		// A minute that cannot be summarised must not hold up the others.
		err = cmp.Or(err, failure)
		isTransient := ctx.Err() != nil || errors.Is(failure, storage.ErrUnavailable)
		if isTransient || len(settlements) > 0 && time.Since(start) > turnLength {
			break
		}
	}
	if failure := k.store.Settle(ctx, settlements...); failure != nil {
		return nil, failure
	}
	return settled, err
}

// catchUp settles those of a cluster's present marks that wanted picks. It returns the marks
// whose summaries may then lack a record that was stored before the call.
func (k *Keeper) catchUp(ctx context.Context, cluster string, wanted func(storage.Mark) bool) ([]storage.Mark, error) {
	marks, err := k.marks(ctx, cluster)
	if err != nil || len(dueAmong(marks, wanted)) == 0 {
		return marks, err
	}
	// A minute is settled once, even if it is marked anew meanwhile. A spool that is being emptied could hold a reader for ever.
	present, done := map[storage.Mark]bool{}, map[storage.Mark]bool{}
	for _, m := range marks {
		present[periodOf(m)] = true
	}
	isDone := func(m storage.Mark) bool { return m.Topic != topicHours && done[periodOf(m)] }
	isDue := func(m storage.Mark) bool {
		return (present[periodOf(m)] || m.Topic == topicHours) && !isDone(m) && wanted(m)
	}
	for more := true; more && err == nil; {
		var settled []storage.Mark
		settled, err = k.takeTurn(ctx, cluster, isDue)
		for _, m := range settled {
			done[periodOf(m)] = true
		}
		more = len(settled) > 0
	}
	// What cannot be stored is worked out from the records, so that a full disk stops no reader.
	if err != nil && !errors.Is(err, storage.ErrFull) && !errors.Is(err, storage.ErrInvalid) {
		return nil, err
	}
	marks, err = k.marks(ctx, cluster)
	return slices.DeleteFunc(marks, isDone), err
}

// periodOf leaves of a mark what is the same each time that its cluster sets it.
func periodOf(m storage.Mark) storage.Mark { return storage.Mark{Topic: m.Topic, Start: m.Start} }
