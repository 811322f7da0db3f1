package incident

import (
	"testing"

	"google.golang.org/protobuf/proto"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/storage/bolt"
)

func TestAnAdoptedIncidentJoinsTheOneThatIsKnown(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	seenFrom := func(cluster string, start int64, silence *churnv1.Silence) *Ledger {
		db, err := bolt.Open(t.TempDir(), bolt.Options{})
		check(err)
		t.Cleanup(func() { check(db.Close()) })
		l, in := NewLedger(db), &churnv1.Incident{
			Cluster: cluster, Fingerprint: "f0", StartUnixNano: start, LastSeenUnixNano: start + 5, Silence: silence,
			EpisodeCount: 1, Episodes: []*churnv1.Incident_Episode{{StartUnixNano: start}},
		}
		check(l.update(in, func(*entry) (*entry, error) { return &entry{incident: in}, nil }))
		return l
	}
	silence := &churnv1.Silence{ExpiresUnixNano: 1 << 62}
	lone, fleet := seenFrom("", 10, silence), seenFrom("east", 20, nil)
	want := &churnv1.Incident{
		Cluster: "east", Fingerprint: "f0", StartUnixNano: 10, LastSeenUnixNano: 25, Silence: silence,
		EpisodeCount: 2, Episodes: []*churnv1.Incident_Episode{{StartUnixNano: 10, EndUnixNano: 15}, {StartUnixNano: 20}},
	}
	for _, wantNews := range []int{1, 0} {
		news, err := fleet.Adopt(lone.store, "east")
		check(err)
		got, err := fleet.List(nil)
		if check(err); news != wantNews || len(got) != 1 || !proto.Equal(got[0], want) {
			t.Fatalf("%d were news, and the ledger has %v", news, got)
		}
		// A silence that is ended stays so.
		want.Silence = nil
		check(fleet.SetSilence(want, nil))
	}
}
