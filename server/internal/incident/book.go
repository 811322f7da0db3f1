package incident

import (
	"google.golang.org/protobuf/proto"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/storage"
)

// book is one cluster's incidents for one round. It writes each change through, and only while
// the round's lease holds. Meanwhile any replica may set a silence, or expire evidence.
type book struct {
	ledger  *Ledger
	entries map[string]*entry
}

func openBook(fenced storage.Blobs, prefix string) (*book, error) {
	b := &book{ledger: NewLedger(fenced), entries: map[string]*entry{}}
	entries, err := b.ledger.load(prefix)
	for _, e := range entries {
		b.entries[e.incident.GetFingerprint()] = e
	}
	return b, err
}

// save stores what the analysis knows of an incident, beside the silence and the evidence
// as they are stored. An inherited silence takes the place of one that ends sooner.
func (b *book) save(e *entry, inherited *churnv1.Silence) error {
	return b.ledger.update(e.incident, func(stored *entry) (*entry, error) {
		e.incident.Silence, e.evidence = nil, evidenceInfo{}
		if stored != nil {
			e.incident.Silence, e.evidence = stored.incident.GetSilence(), stored.evidence
		}
		if inherited.GetExpiresUnixNano() > e.incident.GetSilence().GetExpiresUnixNano() {
			e.incident.Silence = proto.CloneOf(inherited)
			e.incident.Silence.Fingerprint = e.incident.GetFingerprint()
		}
		return e, nil
	})
}

// drop leaves in the store an incident whose silence has just changed, for the next round to absorb again.
func (b *book) drop(e *entry) error {
	delete(b.entries, e.incident.GetFingerprint())
	return b.ledger.drop(e)
}
