package bolt

import (
	"errors"
	"fmt"
	"testing"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/storage"
)

func TestBatchesThatShareACommitStandAlone(t *testing.T) {
	f := newFixture(t, Options{})
	r := seeded(2)
	var want []*churnv1.Record
	for round := range uint64(30) {
		var group []*waiter
		for sender := range 12 {
			req := &churnv1.IngestRequest{Sender: fmt.Sprint(sender), Sequence: round + 1}
			for range 3 {
				req.Records = append(req.Records, noise(r, epoch+int64(round), fmt.Sprint(r.IntN(6)), r.IntN(4000)))
			}
			if sender == 5 && round%3 == 0 {
				req.Records = append(req.Records, &churnv1.Record{Cluster: "\xff"})
			}
			group = append(group, &waiter{req: req})
		}
		f.writing.Lock()
		f.commit(group)
		f.writing.Unlock()
		for _, w := range group {
			if bad := len(w.req.GetRecords()) > 3; bad != (w.err != nil) {
				t.Fatalf("sender %s got %v", w.req.GetSender(), w.err)
			} else if !bad {
				want = append(want, w.req.GetRecords()...)
			}
		}
	}
	f.expect(nil, want...)
}

func TestABatchOfHalfTheLimitIsRefused(t *testing.T) {
	f := newFixture(t, Options{MaxBytes: 1 << 20})
	req := &churnv1.IngestRequest{Sender: "agent", Sequence: 1, Records: []*churnv1.Record{object(epoch, "a"), noise(seeded(1), epoch, "p", 1<<20)}}
	if err := f.Append(req); !errors.Is(err, storage.ErrInvalid) {
		t.Errorf("got %v, want %v", err, storage.ErrInvalid)
	}
	f.expect(nil)
}
