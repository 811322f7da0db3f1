package roster

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/server/internal/blob"
	"github.com/churnctl/churnctl/storage"
)

const (
	spoolCollection, spoolKey = "spools", "all"

	// lostAfter is longer than a running agent stays silent, even while it finds the server again.
	lostAfter = time.Minute
	// forgetAfter ends the wait for a successor, as on a node that has left the cluster.
	forgetAfter = 7 * 24 * time.Hour
)

// SpoolStore is the part of the database that Spools needs.
type SpoolStore interface {
	blob.Store
	Append(*churnv1.IngestRequest) error
}

// spool is how far one agent's records have arrived. It is stored. Times are Unix nanoseconds, or zero.
type spool struct {
	Cluster  string `json:"cluster,omitempty"`
	Node     string `json:"node,omitempty"`
	Agent    string `json:"agent"`
	Scraping bool   `json:"scraping,omitempty"`
	// Since is the first sign of it, and Until the time of its latest record.
	Since   int64           `json:"since"`
	Until   int64           `json:"until,omitempty"`
	Targets []spooledTarget `json:"targets,omitempty"`
	// WatchUntil is the time of its latest change or coverage, and WatchResumed that of another agent's next.
	WatchUntil   int64 `json:"watchUntil,omitempty"`
	WatchResumed int64 `json:"watchResumed,omitempty"`

	heard time.Time
}

type spooledTarget struct {
	Namespace string `json:"namespace"`
	Workload  string `json:"workload,omitempty"`
	Pod       string `json:"pod"`
	Container string `json:"container,omitempty"`
	Until     int64  `json:"until"`
}

// Spools notices an agent that was replaced before it had delivered its spool.
// Its successor cannot tell, since the spool goes with the pod. It is safe for concurrent use.
type Spools struct {
	store SpoolStore

	mu    sync.Mutex
	byID  map[string]*spool
	dirty bool
}

// LoadSpools reads what was saved. Every agent's silence counts from now.
func LoadSpools(store SpoolStore, now time.Time) (*Spools, error) {
	s := &Spools{store: store, byID: map[string]*spool{}}
	value, err := blob.Get(store, spoolCollection, spoolKey)
	if errors.Is(err, storage.ErrNotFound) {
		return s, nil
	} else if err != nil {
		return nil, err
	}
	var saved map[string]spool
	if json.Unmarshal(value, &saved) != nil {
		return nil, blob.Damaged(spoolCollection, spoolKey)
	}
	for id, known := range saved {
		known.heard = now
		s.byID[id] = &known
	}
	return s, nil
}

func (s *Spools) hear(a *churnv1.Agent, now time.Time) *spool {
	own := s.byID[a.GetSpoolId()]
	if own == nil {
		own = &spool{Since: now.UnixNano()}
		s.byID[a.GetSpoolId()] = own
	}
	own.Cluster, own.Node, own.Agent, own.Scraping = a.GetCluster(), a.GetNode(), a.GetName(), a.GetScraping()
	own.heard, s.dirty = now, true
	return own
}

// Heartbeat notes that an agent is alive, or that it has left nothing behind.
func (s *Spools) Heartbeat(beat *churnv1.HeartbeatRequest, now time.Time) {
	a := beat.GetAgent()
	if a.GetSpoolId() == "" {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	own := s.hear(a, now)
	if beat.GetDrained() {
		// It stays for now, as the successor of an agent that may have been lost.
		own.Targets = nil
	}
	if beat.GetDrained() || !a.GetWatching() {
		own.WatchUntil, own.WatchResumed = 0, 0
	}
}

// Observe notes how far a stored batch takes its agent's records.
func (s *Spools) Observe(batch *churnv1.IngestRequest, now time.Time) {
	if batch.GetAgent().GetSpoolId() == "" {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	own := s.hear(batch.GetAgent(), now)
	var watchSince int64
	for _, r := range batch.GetRecords() {
		at := r.GetTimeUnixNano()
		if r.GetTarget().GetPod() != "" && r.GetStatus() != nil {
			own.noteTarget(r.GetTarget(), at)
		}
		if r.GetChange() != nil || r.GetCoverage() != nil {
			watchSince = min(cmp.Or(watchSince, at), at)
			own.WatchUntil = max(own.WatchUntil, at, r.GetCoverage().GetEndUnixNano())
		}
		// A log may reach back to before the agent.
		if at != 0 && r.GetLogs() == nil {
			own.Since, own.Until = min(own.Since, at), max(own.Until, at)
		}
	}
	own.Targets = slices.DeleteFunc(own.Targets, func(t spooledTarget) bool { return own.Until-t.Until > int64(targetLife) })
	if watchSince == 0 {
		return
	}
	if own.WatchResumed <= own.WatchUntil {
		own.WatchResumed = 0
	}
	for _, other := range s.byID {
		endedEarlier := other.WatchUntil != 0 && other.WatchUntil < own.WatchUntil
		if other != own && other.Cluster == own.Cluster && endedEarlier {
			other.WatchResumed = min(cmp.Or(other.WatchResumed, watchSince), watchSince)
		}
	}
}

func (s *spool) noteTarget(t *churnv1.Target, at int64) {
	s.Targets = slices.DeleteFunc(s.Targets, func(old spooledTarget) bool {
		return old.Namespace == t.GetNamespace() && old.Pod == t.GetPod() && old.Container == t.GetContainer()
	})
	s.Targets = append(s.Targets, spooledTarget{t.GetNamespace(), t.GetWorkload(), t.GetPod(), t.GetContainer(), at})
}

// RecordLosses stores a gap for what each silent agent owed until its successor began, and saves the rest.
func (s *Spools) RecordLosses(now time.Time) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var failure error
	var settled []string
	for id, old := range s.byID {
		if now.Sub(old.heard) < lostAfter {
			continue
		}
		if scrapeResumed := s.successorSince(old); scrapeResumed != 0 && len(old.Targets) > 0 {
			err := s.append(fmt.Sprint("lost-scrapes-", id, "-", old.Until), old.scrapeGaps(scrapeResumed))
			if failure = errors.Join(failure, err); err == nil {
				old.Targets, s.dirty = nil, true
			}
		}
		if old.WatchResumed != 0 {
			err := s.append(fmt.Sprint("lost-watch-", id, "-", old.WatchUntil), old.gap(nil, old.WatchUntil, old.WatchResumed))
			if failure = errors.Join(failure, err); err == nil {
				old.WatchUntil, old.WatchResumed, s.dirty = 0, 0, true
			}
		}
		owesNothing := len(old.Targets) == 0 && old.WatchUntil == 0
		if owesNothing || now.Sub(time.Unix(0, old.Until)) > forgetAfter {
			settled = append(settled, id)
		}
	}
	if failure != nil {
		return failure
	}
	maps.DeleteFunc(s.byID, func(id string, _ *spool) bool { return slices.Contains(settled, id) })
	s.dirty = s.dirty || len(settled) > 0
	return s.save()
}

// successorSince returns when the next agent on the node began, or zero.
func (s *Spools) successorSince(old *spool) (since int64) {
	for _, next := range s.byID {
		if next.Scraping && next.Cluster == old.Cluster && next.Node == old.Node && next.Since > old.Since {
			since = min(cmp.Or(since, next.Since), next.Since)
		}
	}
	return since
}

func (s *spool) scrapeGaps(resumed int64) (gaps []*churnv1.Record) {
	for _, t := range s.Targets {
		target := &churnv1.Target{Namespace: t.Namespace, Workload: t.Workload, Pod: t.Pod, Container: t.Container, Node: s.Node}
		gaps = append(gaps, s.gap(target, s.Until, resumed)...)
	}
	return gaps
}

// gap returns nothing if the period is empty.
func (s *spool) gap(target *churnv1.Target, since, until int64) []*churnv1.Record {
	if until <= since {
		return nil
	}
	return []*churnv1.Record{{Cluster: s.Cluster, TimeUnixNano: since, Target: target, Signal: &churnv1.Record_Gap{Gap: &churnv1.Gap{
		Stage: churnv1.Gap_STAGE_SPOOL, EndUnixNano: until,
		Reason: "the agent " + s.Agent + " was replaced before the server had all its records, and its spool went with it",
		Advice: "Roll the agents out only while the server is ready.",
	}}}}
}

// append stores the gaps once, however often it is called with that name.
func (s *Spools) append(name string, gaps []*churnv1.Record) error {
	if len(gaps) == 0 {
		return nil
	}
	return s.store.Append(&churnv1.IngestRequest{Sender: name, Sequence: 1, Records: gaps})
}

// Save stores how far each agent's records have arrived, if that has changed.
func (s *Spools) Save() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.save()
}

func (s *Spools) save() error {
	if !s.dirty {
		return nil
	}
	value, err := json.Marshal(s.byID)
	if err == nil {
		err = blob.Put(s.store, spoolCollection, spoolKey, value)
	}
	s.dirty = err != nil
	return err
}
