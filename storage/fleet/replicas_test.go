//go:build linux

package fleet

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/churnctl/churnctl/internal/testutil"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/storage"
	"github.com/churnctl/churnctl/storage/fleet/fleettest"
	"github.com/churnctl/churnctl/storage/storagetest"
)

func TestReplicasThatAllDoEverythingStoreEachRecordOnce(t *testing.T) {
	o := emptyStore(t)
	// No claim holds, so that compactions collide.
	o.pace.claim, o.pace.grace = -time.Second, time.Hour
	replicas := []*Store{replica(t, o), replica(t, o), replica(t, o)}
	var want []*churnv1.Record
	var senders, upkeep errgroup.Group
	for sender := range 3 {
		var batches []*churnv1.IngestRequest
		for i := range int64(12) {
			at := epoch + i*10*minute
			own, shared := logIn(fmt.Sprint(sender%2), at+int64(sender)), storagetest.Change(at, "u", fmt.Sprint(i), churnv1.Change_Detail(sender))
			batches, want = append(batches, batchOf(fmt.Sprint(sender), int(i+1), own, shared)), append(want, own)
			if sender == 2 {
				want = append(want, shared)
			}
		}
		for _, s := range replicas {
			senders.Go(func() (err error) {
				for i := 0; i < len(batches) && err == nil; i++ {
					err = s.Append(batches[i])
				}
				return err
			})
		}
	}
	sending, stop := context.WithCancel(t.Context())
	for _, s := range replicas {
		upkeep.Go(func() (err error) {
			for ctx := t.Context(); sending.Err() == nil && err == nil; {
				err = errors.Join(s.compact(ctx), s.sweep(ctx), s.sweepUnlisted(ctx))
			}
			return err
		})
	}
	err := senders.Wait()
	stop()
	must(t, errors.Join(err, upkeep.Wait()))
	storagetest.Expect(t, replicas[0], nil, want...)

	o.pace = &pace{claim: time.Hour, patience: time.Minute}
	last := replica(t, o)
	keepUp(t, last)
	storagetest.Expect(t, last, nil, want...)
	if stored, used := len(objects(t, last)), count(t, last, "(select distinct object from segments) o"); stored != used {
		t.Errorf("the bucket has %d objects, of which %d are used", stored, used)
	}
}

func changesInOrder(t *testing.T, s *Store, from, to int) (records []*churnv1.Record) {
	for i := from; i <= to; i++ {
		records = append(records, storagetest.Change(epoch, "u", fmt.Sprint(i), 0))
		must(t, s.Append(batchOf("agent", i, records[i-from])))
	}
	return records
}

func claimBatches(t *testing.T, s *Store) job {
	j, _, err := s.claim(t.Context(), levelMerged, "level = 0")
	must(t, err)
	return j
}

func TestACompactionThatWasCutOffOrOvertakenDoesNoHarm(t *testing.T) {
	o := emptyStore(t)
	o.pace.grace = time.Hour
	p := newProxy(t)
	dying, other := replica(t, o), replica(t, o)
	want := changesInOrder(t, other, 1, 2)
	abandoned := claimBatches(t, dying)
	ctx, die := context.WithCancel(t.Context())
	afterTheUpload := func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		server.ServeHTTP(w, r)
		die()
	}
	p.during(func() {
		if err := dying.run(ctx, abandoned); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	}, nil, nil, afterTheUpload)

	// Later batches are compacted first, and the next job lies on both sides of them.
	want = append(want, changesInOrder(t, other, 3, 4)...)
	must(t, other.run(t.Context(), claimBatches(t, other)))
	want = append(want, changesInOrder(t, other, 5, 6)...)
	must(t, other.db.exec(t.Context(), `update segments set claimed = '-infinity'`))
	must(t, other.compact(t.Context()))
	must(t, dying.run(t.Context(), abandoned))

	version := func(r *churnv1.Record) string { return r.GetChange().GetResourceVersion() }
	if got := column(storagetest.Query(t, other, nil), version); !slices.Equal(got, column(want, version)) || count(t, other, "segments") != 1 {
		t.Errorf("got the changes %q, in %d segments", got, count(t, other, "segments"))
	}
	o.pace.grace = 0
	keepUp(t, other)
	if left := objects(t, other); len(left) != 1 {
		t.Errorf("the objects %q are left", left)
	}
	storagetest.Expect(t, other, nil, want...)
}

func TestAWriterThatStalledPastTheGraceStoresNothing(t *testing.T) {
	o := emptyStore(t)
	p := newProxy(t)
	slow, other := replica(t, o), replica(t, o)
	r := logIn("a", epoch)
	sweptFirst := func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if err := other.sweep(r.Context()); err != nil {
			t.Error(err)
		}
		server.ServeHTTP(w, r)
	}
	p.during(func() {
		if err := slow.Append(batchOf("agent", 1, r)); !errors.Is(err, storage.ErrUnavailable) {
			t.Errorf("got %v", err)
		}
	}, sweptFirst)
	storagetest.Expect(t, other, nil)
	if keepUp(t, other); len(objects(t, other)) > 0 {
		t.Error("the late object is left")
	}
	must(t, slow.Append(batchOf("agent", 1, r)))
	storagetest.Expect(t, other, nil, r)
}

func TestAQueryOutlastsCompactionAndRetention(t *testing.T) {
	o := emptyStore(t)
	o.MaxAge, o.pace.grace = time.Hour, time.Hour
	p := newProxy(t)
	reader, other := replica(t, o), replica(t, o)
	want := changesInOrder(t, other, 1, 1)
	meanwhile := func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		ctx := r.Context()
		if err := errors.Join(other.compact(ctx), other.expire(ctx, time.Unix(0, 2*epoch)), other.sweep(ctx)); err != nil {
			t.Error(err)
		}
		server.ServeHTTP(w, r)
	}
	p.during(func() { storagetest.Expect(t, reader, nil, want...) }, meanwhile)
	o.pace.grace = 0
	keepUp(t, other)
	for _, table := range []string{"segments", "objects", "senders", "marks"} {
		if n := count(t, other, table); n > 0 {
			t.Errorf("%d %s are left", n, table)
		}
	}
	if left := objects(t, other); len(left) > 0 {
		t.Errorf("the objects %q are left", left)
	}
}

func TestALostObjectIsToldOfAndHoldsUpNothingElse(t *testing.T) {
	s := replica(t, emptyStore(t))
	records := []*churnv1.Record{logIn("missing", epoch), logIn("damaged", epoch), logIn("sound", epoch), logIn("sound", epoch+1)}
	for i, r := range records {
		must(t, s.Append(batchOf("agent", i+1, r)))
	}
	keys, err := rows(t.Context(), s.db, pgx.RowTo[string], `select object from segments order by id`)
	must(t, err)
	data, err := s.bucket.get(t.Context(), keys[1], 0, 0)
	must(t, err)
	data[len(data)-9]++
	must(t, errors.Join(s.bucket.delete(t.Context(), keys[:1]), s.bucket.put(t.Context(), keys[1], data)))
	keepUp(t, s)

	storagetest.Expect(t, s, &churnv1.QueryRequest{Cluster: "sound"}, records[2:]...)
	if got := storagetest.Query(t, s, &churnv1.QueryRequest{Cluster: "missing"}); len(got) != 1 || got[0].GetGap() == nil || count(t, s, "segments") != 3 {
		t.Errorf("got %v, from %d segments", got, count(t, s, "segments"))
	}
	if err := s.Query(t.Context(), &churnv1.QueryRequest{Cluster: "damaged"}, nil); !errors.Is(err, storage.ErrDamaged) {
		t.Errorf("got %v", err)
	}
	if err := s.Check(t.Context()); !errors.Is(err, storage.ErrDamaged) || !strings.Contains(err.Error(), keys[0]) || !strings.Contains(err.Error(), keys[1]) {
		t.Errorf("the check says %v", err)
	}
}

func TestRunsOfAGrowingSeriesAreCompacted(t *testing.T) {
	o := emptyStore(t)
	o.pace.quiet = time.Hour
	s := replica(t, o)
	var want []*churnv1.Record
	for i := 1; i <= runLength+1; i++ {
		want = append(want, changesInOrder(t, s, i, i)...)
		must(t, s.compact(t.Context()))
	}
	if n := count(t, s, "segments"); n != 2 {
		t.Errorf("got %d segments, want a run and what came after it", n)
	}
	storagetest.Expect(t, s, nil, want...)
}

func TestTheStoreComesBackWithItsServers(t *testing.T) {
	s := replica(t, emptyStore(t))
	var want []*churnv1.Record
	for i, server := range []*fleettest.Server{servers.Postgres, servers.S3} {
		before, during := logIn("a", epoch+int64(2*i)), logIn("a", epoch+int64(2*i+1))
		must(t, s.Append(batchOf("agent", 2*i+1, before)))
		server.Kill()
		refused := s.Append(batchOf("agent", 2*i+2, during))
		must(t, server.Start())
		if !errors.Is(refused, storage.ErrUnavailable) || strings.Contains(refused.Error(), servers.Password) {
			t.Errorf("got %v", refused)
		}
		testutil.Eventually(t, "a write", func() bool { return s.Append(batchOf("agent", 2*i+2, during)) == nil })
		want = append(want, before, during)
	}
	testutil.Eventually(t, "a sound store", func() bool { return s.Check(t.Context()) == nil })
	storagetest.Expect(t, s, nil, want...)
}
