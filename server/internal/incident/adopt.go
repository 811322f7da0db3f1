package incident

import (
	"bytes"
	"cmp"
	"errors"
	"slices"

	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/proto"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/server/internal/blob"
	"github.com/churnctl/churnctl/storage"
)

// Adopt adds the incidents of another store, with their evidence and silences,
// and returns how many were news. One without a cluster gets unnamed for it. It can be repeated.
func (l *Ledger) Adopt(from storage.Blobs, unnamed string) (adopted int, err error) {
	other := NewLedger(from)
	entries, err := other.load("")
	if err != nil {
		return 0, err
	}
	for _, theirs := range entries {
		evidence, err := other.renamedEvidence(theirs.incident, unnamed)
		if err != nil {
			return adopted, err
		}
		theirs.incident.Cluster = cmp.Or(theirs.incident.GetCluster(), unnamed)
		// The evidence goes first, and under a key of its own, since the ledger may keep a better window of this incident.
		theirs.evidence.Key, theirs.evidence.Bytes = storedKey(theirs.incident)+"/adopted", int64(len(evidence))
		if err := blob.Put(l.store, evidenceCollection, theirs.evidence.Key, evidence); err != nil {
			return adopted, err
		}
		var news, keepsEvidence bool
		err = l.update(theirs.incident, func(ours *entry) (*entry, error) {
			merged := mergeEntries(ours, theirs)
			news = ours == nil || !proto.Equal(ours.incident, merged.incident)
			keepsEvidence = merged.evidence.Key == theirs.evidence.Key
			if keepsEvidence {
				merged.evidence = theirs.evidence
			}
			return merged, nil
		})
		if err == nil && !keepsEvidence {
			err = l.store.DeleteBlob(evidenceCollection, theirs.evidence.Key)
		}
		if err != nil {
			return adopted, err
		}
		if news {
			adopted++
		}
	}
	return adopted, nil
}

// mergeEntries keeps the account of whoever saw the incident last, with the other's earlier episodes.
func mergeEntries(ours, theirs *entry) *entry {
	if ours == nil {
		return theirs
	}
	newer, older := ours.incident, theirs.incident
	merged := *ours
	if newer.GetLastSeenUnixNano() < older.GetLastSeenUnixNano() {
		newer, older, merged.moreObjects = older, newer, theirs.moreObjects
	}
	in := proto.CloneOf(newer)
	earlier := slices.DeleteFunc(proto.CloneOf(older).GetEpisodes(), func(e *churnv1.Incident_Episode) bool {
		return e.GetStartUnixNano() >= newer.GetEpisodes()[0].GetStartUnixNano()
	})
	for _, e := range earlier {
		e.EndUnixNano = cmp.Or(e.GetEndUnixNano(), older.GetLastSeenUnixNano())
	}
	in.Episodes = append(earlier, in.GetEpisodes()...)
	in.EpisodeCount += uint32(len(earlier))
	in.StartUnixNano = min(in.GetStartUnixNano(), older.GetStartUnixNano())
	// Only a first merge finds earlier episodes. A later one must not bring back a silence that was ended.
	if in.GetSilence() == nil && (len(earlier) > 0 || older == ours.incident) {
		in.Silence = older.GetSilence()
	}
	if merged.incident = in; ours.evidence.Bytes == 0 {
		merged.evidence = theirs.evidence
	}
	return &merged
}

func (l *Ledger) renamedEvidence(in *churnv1.Incident, unnamed string) ([]byte, error) {
	var value bytes.Buffer
	err := l.Evidence(in, func(r *churnv1.Record) error {
		r.Cluster = cmp.Or(r.GetCluster(), unnamed)
		_, err := protodelim.MarshalTo(&value, r)
		return err
	})
	if errors.Is(err, ErrGone) {
		return nil, nil
	}
	return value.Bytes(), err
}
