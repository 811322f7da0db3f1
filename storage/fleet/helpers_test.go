//go:build linux

package fleet

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/churnctl/churnctl/internal/testutil"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/storage"
	"github.com/churnctl/churnctl/storage/fleet/fleettest"
	"github.com/churnctl/churnctl/storage/storagetest"
)

const (
	second = int64(time.Second)
	minute = int64(time.Minute)
	hour   = int64(time.Hour)
	epoch  = 500_000 * hour
)

// servers are shared by the tests, each of which has a store of its own on them.
var (
	servers      *fleettest.Servers
	startServers = sync.OnceValue(func() (err error) {
		servers, err = fleettest.New()
		return err
	})
)

func TestMain(m *testing.M) {
	code := m.Run()
	if servers != nil {
		servers.Close()
	}
	os.Exit(code)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// emptyStore returns the options of a store in which nothing waits, and upkeep is left to the test.
func emptyStore(t *testing.T) Options {
	testutil.Program(t, "weed")
	testutil.Program(t, "postgres")
	must(t, startServers())
	servers.Setenv(t)
	bucket, database, err := servers.NewStore()
	must(t, err)
	return Options{Bucket: bucket, Database: database, NoUpkeep: true, pace: &pace{claim: time.Hour, patience: time.Minute, backoff: time.Millisecond}}
}

func replica(t *testing.T, o Options) *Store {
	t.Helper()
	s, err := Open(t.Context(), o)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func keepUp(t *testing.T, s *Store) {
	t.Helper()
	ctx := t.Context()
	must(t, errors.Join(s.compact(ctx), s.expire(ctx, s.options.now()), s.sweep(ctx), s.sweepUnlisted(ctx)))
}

func batchOf(sender string, sequence int, records ...*churnv1.Record) *churnv1.IngestRequest {
	return &churnv1.IngestRequest{Sender: sender, Sequence: uint64(sequence), Records: records}
}

// logIn returns a record that nothing but its sender's position keeps from being doubled.
func logIn(cluster string, at int64) *churnv1.Record {
	r := storagetest.Noise(storagetest.Seeded(uint64(at)), at, "p", 100)
	r.Cluster = cluster
	return r
}

func count(t *testing.T, s *Store, rows string) (n int) {
	t.Helper()
	must(t, s.db.row(t.Context(), fmt.Sprint("select count(*) from ", rows), nil, &n))
	return n
}

func objects(t *testing.T, s *Store) (keys []string) {
	t.Helper()
	must(t, s.bucket.list(t.Context(), s.folder, func(page []string) error {
		keys = append(keys, page...)
		return nil
	}))
	return keys
}

// compacting compacts after some of its writes, so that a test reads segments of several levels.
type compacting struct{ *Store }

func (c compacting) Append(reqs ...*churnv1.IngestRequest) error {
	if err := c.Store.Append(reqs...); err != nil || reqs[0].GetSequence()%32 != 2 {
		return err
	}
	return c.compact(c.open)
}

func TestConformance(t *testing.T) {
	storagetest.Run(t, func(t *testing.T) func(storagetest.Options) storage.Store {
		o := emptyStore(t)
		return func(given storagetest.Options) storage.Store {
			o.MaxAge, o.now = given.MaxAge, given.Now
			s, err := Open(t.Context(), o)
			must(t, err)
			keepUp(t, s)
			must(t, s.Check(t.Context()))
			return compacting{s}
		}
	})
}
