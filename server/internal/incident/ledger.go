// Package incident analyses the newest data again and again, and keeps what it
// finds: incidents, their evidence and their silences.
package incident

import (
	"cmp"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/server/internal/blob"
)

const (
	incidentCollection = "incidents"
	evidenceCollection = "evidence"
	maxIncidents       = 10000
)

// Ledger holds every incident in memory, and writes each change through. It is safe for concurrent use.
type Ledger struct {
	store blob.Store

	mu      sync.Mutex
	entries map[string]*entry
}

type entry struct {
	incident *churnv1.Incident
	evidence evidenceInfo
	// moreObjects are those of the latest finding that the incident does not list.
	moreObjects []objectKey
}

// storedEntry is the JSON in the database.
type storedEntry struct {
	Incident    []byte       `json:"incident"`
	Evidence    evidenceInfo `json:"evidence"`
	MoreObjects []objectKey  `json:"moreObjects,omitempty"`
}

// Load reads the stored incidents.
func Load(store blob.Store) (*Ledger, error) {
	keys, err := store.BlobKeys(incidentCollection)
	if err != nil {
		return nil, err
	}
	l := &Ledger{store: store, entries: map[string]*entry{}}
	for _, key := range keys {
		value, err := blob.Get(store, incidentCollection, key)
		if err != nil {
			return nil, err
		}
		var stored storedEntry
		in := &churnv1.Incident{}
		if json.Unmarshal(value, &stored) != nil || proto.Unmarshal(stored.Incident, in) != nil || len(in.GetEpisodes()) == 0 {
			return nil, blob.Damaged(incidentCollection, key)
		}
		l.entries[key] = &entry{in, stored.Evidence, stored.MoreObjects}
	}
	return l, nil
}

func (l *Ledger) save(e *entry) error {
	incident, err := proto.Marshal(e.incident)
	if err != nil {
		return err
	}
	value, err := json.Marshal(storedEntry{incident, e.evidence, e.moreObjects})
	if err != nil {
		return err
	}
	return blob.Put(l.store, incidentCollection, e.incident.GetFingerprint(), value)
}

// snapshot returns a copy that is true of this moment.
func (e *entry) snapshot() *churnv1.Incident {
	in := proto.CloneOf(e.incident)
	in.HasEvidence = e.evidence.Bytes > 0
	if in.GetSilence().GetExpiresUnixNano() <= time.Now().UnixNano() {
		in.Silence = nil
	}
	return in
}

func isOpen(in *churnv1.Incident) bool { return in.GetEndUnixNano() == 0 }

// mostRecent orders open incidents first, the most expensive at the top.
func mostRecent(a, b *churnv1.Incident) int {
	end := func(in *churnv1.Incident) int64 { return cmp.Or(in.GetEndUnixNano(), 1<<62) }
	return cmp.Or(cmp.Compare(end(b), end(a)), cmp.Compare(b.GetCores(), a.GetCores()), cmp.Compare(a.GetFingerprint(), b.GetFingerprint()))
}

// List returns the selected incidents, open ones first.
func (l *Ledger) List(req *churnv1.ListIncidentsRequest) []*churnv1.Incident {
	l.mu.Lock()
	defer l.mu.Unlock()
	var out []*churnv1.Incident
	for _, e := range l.entries {
		if selects(req, e.incident) {
			out = append(out, e.snapshot())
		}
	}
	slices.SortFunc(out, mostRecent)
	return out
}

func selects(req *churnv1.ListIncidentsRequest, in *churnv1.Incident) bool {
	overlaps := func(e *churnv1.Incident_Episode) bool {
		return (e.GetEndUnixNano() == 0 || e.GetEndUnixNano() >= req.GetSinceUnixNano()) &&
			(req.GetUntilUnixNano() == 0 || e.GetStartUnixNano() <= req.GetUntilUnixNano())
	}
	return (req.GetCluster() == "" || req.GetCluster() == in.GetCluster()) &&
		(req.GetNamespace() == "" || req.GetNamespace() == in.GetNamespace()) &&
		(len(req.GetWorkloads()) == 0 || slices.Contains(req.GetWorkloads(), in.GetWorkload())) &&
		(!req.GetOpenOnly() || isOpen(in)) && slices.ContainsFunc(in.GetEpisodes(), overlaps)
}

// SetSilence replaces an incident's silence durably. Nil ends it.
func (l *Ledger) SetSilence(fingerprint string, silence *churnv1.Silence) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	e := l.entries[fingerprint]
	if e == nil {
		return ErrGone
	}
	previous := e.incident.GetSilence()
	e.incident.Silence = silence
	err := l.save(e)
	if err != nil {
		e.incident.Silence = previous
	}
	return err
}

// Expire drops the incidents that ended more than maxAge ago, and the evidence
// of the least recent ones that is beyond the budget. Zero means no limit.
func (l *Ledger) Expire(maxAge time.Duration, evidenceBudget int64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	entries := make([]*entry, 0, len(l.entries))
	for _, e := range l.entries {
		entries = append(entries, e)
	}
	slices.SortFunc(entries, func(a, b *entry) int { return mostRecent(a.incident, b.incident) })
	var used int64
	for i, e := range entries {
		used += e.evidence.Bytes
		// A silenced incident stays, or its silence would not outlast a pause.
		old := maxAge > 0 && time.Since(time.Unix(0, e.incident.GetEndUnixNano())) > maxAge &&
			e.incident.GetSilence().GetExpiresUnixNano() <= time.Now().UnixNano()
		var err error
		switch {
		case !isOpen(e.incident) && (old || i >= maxIncidents):
			err = l.drop(e)
		case evidenceBudget > 0 && used > evidenceBudget && e.evidence.Bytes > 0:
			err = l.dropEvidence(e)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (l *Ledger) drop(e *entry) error {
	fingerprint := e.incident.GetFingerprint()
	for _, collection := range []string{evidenceCollection, incidentCollection} {
		if err := l.store.DeleteBlob(collection, fingerprint); err != nil {
			return err
		}
	}
	delete(l.entries, fingerprint)
	return nil
}
