// Package incident analyses the newest data again and again, and keeps what it
// finds: incidents, their evidence and their silences.
package incident

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/server/internal/blob"
	"github.com/churnctl/churnctl/storage"
)

const (
	incidentCollection = "incidents"
	evidenceCollection = "evidence"
	maxIncidents       = 10000
)

// Ledger is the incidents in a store, which all replicas share. It is safe for concurrent use.
type Ledger struct{ store storage.Blobs }

// NewLedger reads nothing yet.
func NewLedger(store storage.Blobs) *Ledger { return &Ledger{store} }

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

func storedKey(in *churnv1.Incident) string {
	return blob.ClusterKey(in.GetCluster()) + in.GetFingerprint()
}

func decodeEntry(key string, value []byte) (*entry, error) {
	var stored storedEntry
	in := &churnv1.Incident{}
	if json.Unmarshal(value, &stored) != nil || proto.Unmarshal(stored.Incident, in) != nil || len(in.GetEpisodes()) == 0 {
		return nil, blob.Damaged(incidentCollection, key)
	}
	return &entry{in, stored.Evidence, stored.MoreObjects}, nil
}

func (l *Ledger) load(prefix string) ([]*entry, error) {
	values, err := blob.All(l.store, incidentCollection, prefix)
	if err != nil {
		return nil, err
	}
	var entries []*entry
	for key, value := range values {
		e, err := decodeEntry(key, value)
		if err != nil {
			return nil, err
		}
		entries = append(entries, e)
	}
	return entries, nil
}

// clusters lists those that have an incident, with repeats.
func (l *Ledger) clusters() (clusters []string, err error) {
	keys, err := l.store.BlobKeys(incidentCollection)
	for _, key := range keys {
		if cluster, ok := blob.ClusterOf(key); ok {
			clusters = append(clusters, cluster)
		}
	}
	return clusters, err
}

// update replaces an incident's entry with what change makes of it, with no other write between. Nil stands for none.
func (l *Ledger) update(in *churnv1.Incident, change func(stored *entry) (*entry, error)) error {
	key := storedKey(in)
	return blob.Update(l.store, incidentCollection, key, func(old []byte) (_ []byte, err error) {
		var e *entry
		if old != nil {
			if e, err = decodeEntry(key, old); err != nil {
				return nil, err
			}
		}
		if e, err = change(e); e == nil || err != nil {
			return nil, err
		}
		incident, err := proto.Marshal(e.incident)
		if err != nil {
			return nil, err
		}
		return json.Marshal(storedEntry{incident, e.evidence, e.moreObjects})
	})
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
func (l *Ledger) List(req *churnv1.ListIncidentsRequest) ([]*churnv1.Incident, error) {
	entries, err := l.load(blob.Selecting(req.GetCluster()))
	var out []*churnv1.Incident
	for _, e := range entries {
		if selects(req, e.incident) {
			out = append(out, e.snapshot())
		}
	}
	slices.SortFunc(out, mostRecent)
	return out, err
}

func selects(req *churnv1.ListIncidentsRequest, in *churnv1.Incident) bool {
	overlaps := func(e *churnv1.Incident_Episode) bool {
		return (e.GetEndUnixNano() == 0 || e.GetEndUnixNano() >= req.GetSinceUnixNano()) &&
			(req.GetUntilUnixNano() == 0 || e.GetStartUnixNano() <= req.GetUntilUnixNano())
	}
	return (req.GetNamespace() == "" || req.GetNamespace() == in.GetNamespace()) &&
		(len(req.GetWorkloads()) == 0 || slices.Contains(req.GetWorkloads(), in.GetWorkload())) &&
		(!req.GetOpenOnly() || isOpen(in)) && slices.ContainsFunc(in.GetEpisodes(), overlaps)
}

// SetSilence replaces an incident's silence durably. Nil ends it.
func (l *Ledger) SetSilence(in *churnv1.Incident, silence *churnv1.Silence) error {
	return l.update(in, func(e *entry) (*entry, error) {
		if e == nil {
			return nil, ErrGone
		}
		e.incident.Silence = silence
		return e, nil
	})
}

// Expire drops the incidents that ended more than maxAge ago, and the evidence
// of the least recent ones that is beyond the budget. Zero means no limit.
func (l *Ledger) Expire(maxAge time.Duration, evidenceBudget int64) error {
	entries, err := l.load("")
	if err != nil {
		return err
	}
	slices.SortFunc(entries, func(a, b *entry) int { return mostRecent(a.incident, b.incident) })
	var used int64
	for i, e := range entries {
		used += e.evidence.Bytes
		// A silenced incident stays, or its silence would not outlast a pause.
		old := maxAge > 0 && time.Since(time.Unix(0, e.incident.GetEndUnixNano())) > maxAge &&
			e.incident.GetSilence().GetExpiresUnixNano() <= time.Now().UnixNano()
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

// drop spares an incident that has been seen again, or whose silence has changed, since it was read.
// The evidence goes first, or a replica that dies halfway would leave it for ever.
func (l *Ledger) drop(e *entry) error {
	if err := l.dropEvidence(e); err != nil {
		return err
	}
	return l.update(e.incident, func(stored *entry) (*entry, error) {
		if stored == nil {
			return nil, nil
		}
		sameSilence := proto.Equal(stored.incident.GetSilence(), e.incident.GetSilence())
		if sameSilence && stored.incident.GetLastSeenUnixNano() == e.incident.GetLastSeenUnixNano() {
			return nil, nil
		}
		return stored, nil
	})
}
