package incident

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/churnctl/churnctl/internal/analysis/capture"
	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/storage"
)

// replica returns a second monitor on the timeline's store.
func (l *timeline) replica() *timeline {
	other := *l
	other.Monitor = &Monitor{Store: l.db, Replica: "other", Summaries: l.Summaries, Analyze: loopInChanges, Period: l.Period, Window: l.Window, Log: l.Log}
	return &other
}

// meanwhile runs something in the midst of the next analysis.
func (l *timeline) meanwhile(do func()) {
	analyze := l.Analyze
	l.Analyze = func(c *capture.Capture) (*report.Report, *report.Detail) {
		l.Analyze = analyze
		do()
		return analyze(c)
	}
}

func TestOneReplicaAtATimeAnalysesACluster(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newTimeline(t)
		other := l.replica()
		l.meanwhile(func() {
			time.Sleep(10 * l.Period)
			l.check(other.roundAt(l.at(1)))
		})
		l.until(1, "v1", true)
		if other.rounds.Load() != 0 || other.Mine("") {
			t.Error("a slow round did not keep its cluster")
		}
		time.Sleep(l.Period)
		l.check(other.roundAt(l.at(2)))
		if other.rounds.Load() != 1 {
			t.Error("nobody took over from a replica that had stopped")
		}
		l.expect("f0 1-now: 1-now[v1]")
	})
}

// faulty is a store whose fenced writes can be made to fail, and whose leases cannot be renewed.
type faulty struct {
	storage.Store
	writesLeft int
	cutOff     bool
}

var errDead = errors.New("the replica is dead")

func (f *faulty) Acquire(name, holder string, term time.Duration) (storage.Lease, error) {
	if f.cutOff {
		return storage.Lease{}, storage.ErrUnavailable
	}
	return f.Store.Acquire(name, holder, term)
}

func (f *faulty) Fenced(lease storage.Lease) storage.Blobs { return dying{f.Store.Fenced(lease), f} }

type dying struct {
	storage.Blobs
	store *faulty
}

func (d dying) write(do func() error) error {
	if d.store.writesLeft--; d.store.writesLeft < 0 {
		return errDead
	}
	return do()
}

func (d dying) PutBlob(c, k string, v []byte) error {
	return d.write(func() error { return d.Blobs.PutBlob(c, k, v) })
}

func (d dying) UpdateBlob(c, k string, change func([]byte) ([]byte, error)) error {
	return d.write(func() error { return d.Blobs.UpdateBlob(c, k, change) })
}

func (d dying) DeleteBlob(c, k string) error {
	return d.write(func() error { return d.Blobs.DeleteBlob(c, k) })
}

func TestAStaleReplicaCannotReopenAnIncident(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newTimeline(t)
		store, other := &faulty{Store: l.db, writesLeft: 1000}, l.replica()
		l.Store = store
		l.until(3, "v1", true)
		l.meanwhile(func() {
			store.cutOff = true
			time.Sleep(2 * l.Period)
			other.minute, other.sequence = l.minute, l.sequence
			other.until(15, "v1", false)
		})
		if err := l.roundAt(l.at(4)); !errors.Is(err, storage.ErrNotHolder) {
			t.Errorf("the stale round ended with %v", err)
		}
		l.expect("f0 1-3: 1-3[v1]")
	})
}

// The round that finds a loop's culprit writes the most: it moves history, silence and evidence.
func TestARoundMayDieAfterAnyWrite(t *testing.T) {
	for writes, died := 0, true; died; writes++ {
		l := newTimeline(t)
		l.loopOn(false, "shop")
		l.until(3, "v1", true)
		l.silence("e1")
		l.loopOn(true, "shop")
		l.Store = &faulty{Store: l.db, writesLeft: writes}
		died = errors.Is(l.roundAt(l.at(3).Add(2*time.Second)), errDead)
		if !died && writes < 4 {
			t.Fatalf("the round made only %d writes", writes)
		}
		l.Store = l.db
		l.until(4, "v1", true)
		l.expect("f0 1-now: 1-now[v1]")
		l.expectSilenced("f0 in shop")
		if keys, err := l.db.BlobKeys(evidenceCollection); fmt.Sprint(keys) != "[/f0]" || err != nil || !l.list(nil)[0].GetHasEvidence() {
			t.Errorf("after %d writes, the evidence is %v, %v", writes, keys, err)
		}
	}
}

func TestASilenceDuringARoundIsKept(t *testing.T) {
	l := newTimeline(t)
	l.loopOn(false, "shop")
	l.until(3, "v1", true)
	l.loopOn(true, "shop")
	l.meanwhile(func() { l.silence("e1") })
	l.until(5, "v1", true)
	l.expectSilenced("f0 in shop")
	l.meanwhile(func() { l.check(l.Ledger.SetSilence(l.list(nil)[0], nil)) })
	l.until(6, "v1", true)
	l.expectSilenced()
}
