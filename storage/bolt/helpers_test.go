package bolt

import (
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/storage"
	"github.com/churnctl/churnctl/storage/storagetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestConformance(t *testing.T) {
	storagetest.Run(t, func(t *testing.T) func(storagetest.Options) storage.Store {
		f := &fixture{t: t, dir: t.TempDir()}
		t.Cleanup(func() { must(t, Check(f.dir)) })
		return func(o storagetest.Options) storage.Store {
			f.options = Options{MaxAge: o.MaxAge, now: o.Now}
			f.open()
			return f.Store
		}
	})
}

const (
	epoch  = storagetest.Epoch
	second = int64(time.Second)
	minute = int64(time.Minute)
	hour   = int64(time.Hour)
	day    = 24 * hour
)

// fixture is a store with a clock of its own. It is checked when the test ends.
type fixture struct {
	*Store
	t        *testing.T
	dir      string
	options  Options
	clock    atomic.Int64
	sequence uint64
}

func newFixture(t *testing.T, options Options) *fixture {
	f := &fixture{t: t, dir: t.TempDir(), options: options}
	f.clock.Store(epoch + day)
	f.options.now = func() time.Time { return time.Unix(0, f.clock.Load()) }
	f.open()
	t.Cleanup(func() {
		must(t, f.Close())
		must(t, Check(f.dir))
	})
	return f
}

func (f *fixture) open() {
	f.t.Helper()
	var err error
	f.Store, err = Open(f.dir, f.options)
	must(f.t, err)
	// No test cuts the power.
	f.writing.Lock()
	defer f.writing.Unlock()
	f.db.NoSync, f.db.NoGrowSync = true, true
}

func (f *fixture) reopen() {
	f.t.Helper()
	must(f.t, f.Close())
	f.open()
}

func (f *fixture) add(records ...*churnv1.Record) {
	f.t.Helper()
	f.sequence++
	must(f.t, f.Append(&churnv1.IngestRequest{Sender: "agent", Sequence: f.sequence, Records: records}))
}

func (f *fixture) query(req *churnv1.QueryRequest) []*churnv1.Record {
	f.t.Helper()
	return storagetest.Query(f.t, f.Store, req)
}

func (f *fixture) expect(req *churnv1.QueryRequest, want ...*churnv1.Record) {
	f.t.Helper()
	storagetest.Expect(f.t, f.Store, req, want...)
}

var (
	during = storagetest.During
	object = storagetest.Object
	cpu    = storagetest.CPU
	noise  = storagetest.Noise
	seeded = storagetest.Seeded
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
