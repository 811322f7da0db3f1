// Package roster knows the present without a query: targets, agents, nodes,
// which image ran when, and how far each agent's spool has arrived.
//
// Each cluster's state is one value in the store. A replica queues what it hears
// as events, and folds them into that value: at once if they bring something
// new, and otherwise at the next Save. An event may be folded in twice, or after
// a later one from another replica.
package roster

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/server/internal/blob"
	"github.com/churnctl/churnctl/storage"
)

const collection = "roster"

// Store is the part of the database that a roster needs.
type Store interface {
	storage.Blobs
	storage.Records
}

// Roster is safe for concurrent use.
type Roster struct {
	store Store

	mu     sync.Mutex
	queues map[string]*queue
	// steadySince is when the store last failed, or the server started. No agent could be heard before.
	steadySince time.Time
}

// event changes a cluster's state, and reports whether that is news.
type event struct {
	at    time.Time
	apply func(*state) (news bool)
}

// queue is what this replica has heard of a cluster. Roster.mu guards all but saving.
type queue struct {
	saving sync.Mutex
	events []event
	// view is the stored state as of the last save, with the events since.
	view *state
}

// New returns the roster that is in a store.
func New(store Store) *Roster {
	return &Roster{store: store, queues: map[string]*queue{}, steadySince: time.Now()}
}

// Observe notes the targets, the images and the agent's progress in a stored batch.
func (r *Roster) Observe(batch *churnv1.IngestRequest) {
	now, imported := time.Now(), batch.GetImported()
	for cluster, sightings := range sightingsIn(batch) {
		r.note(cluster, event{now, func(s *state) (news bool) {
			for _, seen := range sightings {
				newImage, newTarget := s.seeImage(seen), !imported && s.seeTarget(seen, now)
				news = news || newImage || newTarget
			}
			return news
		}})
	}
	if batch.GetAgent().GetSpoolId() != "" {
		p := progressOf(batch)
		r.note(p.agent.GetCluster(), event{now, func(s *state) bool { return s.advanceSpool(p, now) }})
	}
}

// Heartbeat notes an agent, and the nodes and unwatched API groups that it knows of. It keeps the request.
func (r *Roster) Heartbeat(beat *churnv1.HeartbeatRequest) {
	now := time.Now()
	beat.Agent.LastSeenUnixNano = now.UnixNano()
	r.note(beat.GetAgent().GetCluster(), event{now, func(s *state) bool {
		s.hearSpool(beat, now)
		return s.hearAgent(beat) || beat.GetDrained()
	}})
}

func (r *Roster) note(cluster string, e event) {
	r.mu.Lock()
	q := r.queues[cluster]
	if q == nil {
		q = &queue{view: newState(cluster)}
		r.queues[cluster] = q
	}
	q.events = append(q.events, e)
	news := e.apply(q.view)
	r.mu.Unlock()
	if news {
		_ = r.save(cluster, q) // Save tries again, and reports a failure.
	}
}

// Save stores what this replica has heard.
func (r *Roster) Save() (err error) {
	r.mu.Lock()
	// A view would go stale once the cluster's agents have moved to other replicas.
	maps.DeleteFunc(r.queues, func(_ string, q *queue) bool { return len(q.events) == 0 })
	for _, q := range r.queues {
		// Nothing would come of older events, and a long outage must not fill the memory.
		if q.saving.TryLock() {
			q.events = slices.DeleteFunc(q.events, func(e event) bool { return time.Since(e.at) > targetLife })
			q.saving.Unlock()
		}
	}
	queues := maps.Clone(r.queues)
	r.mu.Unlock()
	for cluster, q := range queues {
		if err = errors.Join(err, r.save(cluster, q)); errors.Is(err, storage.ErrUnavailable) {
			break
		}
	}
	return err
}

func (r *Roster) save(cluster string, q *queue) error {
	// Whoever gets the lock saves for all who wait.
	q.saving.Lock()
	defer q.saving.Unlock()
	r.mu.Lock()
	events := slices.Clone(q.events)
	r.mu.Unlock()
	if len(events) == 0 {
		return nil
	}
	saved, err := r.update(cluster, func(s *state) { s.fold(events) })

	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil {
		r.steadySince = time.Now()
		return err
	}
	q.events, q.view = slices.Delete(q.events, 0, len(events)), saved
	saved.fold(q.events)
	return nil
}

// update changes a cluster's stored state, and returns the result.
func (r *Roster) update(cluster string, change func(*state)) (s *state, err error) {
	err = blob.Update(r.store, collection, blob.ClusterKey(cluster), func(old []byte) (_ []byte, err error) {
		if s, err = decode(cluster, old); err != nil {
			return nil, err
		}
		change(s)
		s.forgetSilent()
		return s.encode()
	})
	return s, err
}

// read returns the state of each cluster whose key has the prefix, with what this replica has yet to save.
func (r *Roster) read(prefix string) (map[string]*state, error) {
	// The events come first, so that a save meanwhile leaves them in both places and not in neither.
	unsaved := map[string][]event{}
	r.mu.Lock()
	for cluster, q := range r.queues {
		if prefix == "" || prefix == blob.ClusterKey(cluster) {
			unsaved[cluster] = slices.Clone(q.events)
		}
	}
	r.mu.Unlock()
	states, err := r.load(prefix)
	if err != nil {
		return nil, err
	}
	for cluster, events := range unsaved {
		if states[cluster] == nil {
			states[cluster] = newState(cluster)
		}
		states[cluster].fold(events)
	}
	for _, s := range states {
		s.forgetSilent()
	}
	return states, nil
}

func (r *Roster) load(prefix string) (map[string]*state, error) {
	values, err := blob.All(r.store, collection, prefix)
	if err != nil {
		return nil, err
	}
	states := map[string]*state{}
	for key, value := range values {
		cluster, ok := blob.ClusterOf(key)
		if !ok {
			return nil, blob.Damaged(collection, key)
		}
		if states[cluster], err = decode(cluster, value); err != nil {
			return nil, err
		}
	}
	return states, nil
}

// Sweep records what replaced agents have lost, and drops the image periods that ended before the oldest record.
func (r *Roster) Sweep(oldest time.Time) error {
	states, err := r.load("")
	r.mu.Lock()
	if err != nil {
		r.steadySince = time.Now()
	}
	steady := time.Since(r.steadySince) >= lostAfter
	r.mu.Unlock()
	for cluster, s := range states {
		var losses []loss
		if steady {
			losses = s.losses()
		}
		if failure := r.record(losses); failure != nil {
			err = errors.Join(err, failure)
			continue
		}
		sweep := func(s *state) bool {
			settled, expired := steady && s.settle(losses), s.expireImages(oldest)
			return s.forgetSilent() || settled || expired
		}
		if sweep(s) {
			_, failure := r.update(cluster, func(s *state) { sweep(s) })
			err = errors.Join(err, failure)
		}
	}
	return err
}

// Namespaces lists, by cluster and with repeats, those that have a target or an image period.
func (r *Roster) Namespaces() (map[string][]string, error) {
	states, err := r.read("")
	namespaces := map[string][]string{}
	for cluster, s := range states {
		namespaces[cluster] = nil
		for key := range s.targets {
			namespaces[cluster] = append(namespaces[cluster], key.namespace)
		}
		for key := range s.images {
			namespaces[cluster] = append(namespaces[cluster], key.namespace)
		}
	}
	return namespaces, err
}

// ClockOffset returns the correction that an agent last had on any replica, or zero if that cannot be told.
func (r *Roster) ClockOffset(a *churnv1.Agent) time.Duration {
	offsetIn := func(s *state) time.Duration { return time.Duration(s.agents[keyOfAgent(a)].GetClockOffsetNano()) }
	r.mu.Lock()
	if q := r.queues[a.GetCluster()]; q != nil {
		defer r.mu.Unlock()
		return offsetIn(q.view)
	}
	r.mu.Unlock()
	if states, _ := r.load(blob.ClusterKey(a.GetCluster())); states[a.GetCluster()] != nil {
		return offsetIn(states[a.GetCluster()])
	}
	return 0
}

func matches(wanted, value string) bool { return wanted == "" || wanted == value }
