package bolt

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/protobuf/proto"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	epoch  = 1_800_000_000 * second / day * day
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

func (f *fixture) load(sender string, records ...*churnv1.Record) {
	f.t.Helper()
	must(f.t, f.Append(&churnv1.IngestRequest{Sender: sender, Sequence: 1, Records: records, Imported: true}))
}

func (f *fixture) query(req *churnv1.QueryRequest) (found []*churnv1.Record) {
	f.t.Helper()
	must(f.t, f.Query(f.t.Context(), req, func(r *churnv1.Record) error {
		found = append(found, r)
		return nil
	}))
	return found
}

// expect fails unless the query returns just those records.
func (f *fixture) expect(req *churnv1.QueryRequest, want ...*churnv1.Record) {
	f.t.Helper()
	encode := func(records []*churnv1.Record) (list []string) {
		for _, r := range records {
			data, err := proto.MarshalOptions{Deterministic: true}.Marshal(r)
			must(f.t, err)
			list = append(list, string(data))
		}
		slices.Sort(list)
		return list
	}
	if got := f.query(req); !slices.Equal(encode(got), encode(want)) {
		f.t.Fatalf("query {%v}:\ngot  %d: %.900s\nwant %d: %.900s", req, len(got), fmt.Sprint(got), len(want), fmt.Sprint(want))
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func during(since, until int64) *churnv1.QueryRequest {
	return &churnv1.QueryRequest{SinceUnixNano: since, UntilUnixNano: until}
}

func target(pod string) *churnv1.Target {
	return &churnv1.Target{Namespace: "ns", Pod: pod, Container: "manager", Workload: "Deployment/op", Node: "n1", Image: "op:1"}
}

func change(at int64, uid, version string, detail churnv1.Change_Detail) *churnv1.Record {
	return &churnv1.Record{TimeUnixNano: at, Signal: &churnv1.Record_Change{Change: &churnv1.Change{
		Object: &churnv1.ObjectRef{Kind: "Widget", Uid: uid}, ResourceVersion: version, Type: churnv1.Change_TYPE_MODIFIED, Detail: detail,
	}}}
}

func object(at int64, name string) *churnv1.Record {
	return &churnv1.Record{TimeUnixNano: at, Signal: &churnv1.Record_Object{Object: &churnv1.Object{Ref: &churnv1.ObjectRef{Kind: "Pod", Name: name}}}}
}

func cpu(at int64, pod string, data []byte) *churnv1.Record {
	return &churnv1.Record{TimeUnixNano: at, Target: target(pod), Signal: &churnv1.Record_Profile{
		Profile: &churnv1.Profile{Kind: churnv1.Profile_KIND_CPU, Source: churnv1.Profile_SOURCE_PPROF, Pprof: data},
	}}
}

// noise returns a log record of about that many bytes, which compresses only by a quarter.
func noise(r *rand.Rand, at int64, pod string, size int) *churnv1.Record {
	text := make([]byte, size)
	for i := range text {
		text[i] = '0' + byte(r.Uint32()%64)
	}
	return &churnv1.Record{TimeUnixNano: at, Target: target(pod), Signal: &churnv1.Record_Logs{
		Logs: &churnv1.Logs{Lines: []*churnv1.LogLine{{Message: string(text)}}},
	}}
}

func seeded(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }
