package digest

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/churnctl/churnctl/internal/analysis"
	"github.com/churnctl/churnctl/internal/analysis/capture"
	"github.com/churnctl/churnctl/internal/analysis/inventory"
	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/internal/testutil"
	"github.com/churnctl/churnctl/internal/testutil/sim"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/storage"
	"github.com/churnctl/churnctl/storage/bolt"
)

var zero = time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC)

func at(d time.Duration) int64 { return zero.Add(d).UnixNano() }

func period(from, to time.Duration) Request {
	return Request{Span: capture.Span{Start: at(from), End: at(to) - 1}}
}

// counting counts the single changes that are read.
type counting struct {
	Store
	changes int
}

func (c *counting) Changes(ctx context.Context, cluster string, since, until int64, emit func(storage.Change) error) error {
	return c.Store.Changes(ctx, cluster, since, until, func(change storage.Change) error {
		c.changes++
		return emit(change)
	})
}

type fixture struct {
	*testing.T
	*Keeper
	db       *counting
	sequence uint64
}

func newFixture(t *testing.T) *fixture {
	db, err := bolt.Open(t.TempDir(), bolt.Options{})
	f := &fixture{T: t, db: &counting{Store: db}}
	f.check(err)
	t.Cleanup(func() { db.Close() })
	f.Keeper = New(f.db)
	return f
}

func (f *fixture) check(err error) {
	if f.Helper(); err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) send(records ...*churnv1.Record) {
	f.sequence++
	f.check(f.db.Append(&churnv1.IngestRequest{Sender: "agent", Sequence: f.sequence, Records: records}))
}

func (f *fixture) capture(req Request) (*capture.Capture, capture.Span) {
	b := capture.NewBuilder()
	span, err := f.Read(f.Context(), req, b.Add)
	f.check(err)
	return b.Capture(), span
}

// reports returns the one from summaries, and the one from all the records.
func (f *fixture) reports(req Request) (got, want *report.Report) {
	c, _ := f.capture(req)
	b := capture.NewBuilder()
	f.check(f.db.Query(f.Context(), &churnv1.QueryRequest{SinceUnixNano: req.Span.Start, UntilUnixNano: req.Span.End}, func(r *churnv1.Record) error {
		Clamp(r, req.Span.Start, req.Span.End)
		return b.Add(r)
	}))
	got, _ = analysis.Run(c)
	want, _ = analysis.Run(b.Capture())
	return got, want
}

func change(when int64, namespace, name string) *churnv1.Record {
	return &churnv1.Record{TimeUnixNano: when, Signal: &churnv1.Record_Change{Change: &churnv1.Change{
		Object: &churnv1.ObjectRef{Kind: "Widget", Namespace: namespace, Name: name}, Type: churnv1.Change_TYPE_MODIFIED,
		Managers: []*churnv1.Manager{{Name: "stranger"}},
	}}}
}

// storm changes so many objects in the minute from a moment.
func storm(from time.Duration, objects int) (records []*churnv1.Record) {
	for i := range objects {
		records = append(records, change(at(from+time.Minute*time.Duration(i)/time.Duration(objects)), "storm", fmt.Sprint("w", i)))
	}
	return records
}

// operator returns some time of an operator that is idle, but for a loop on its status from one moment to another.
func operator(t *testing.T, length, from, to time.Duration) []*churnv1.Record {
	const rate = 10
	w := sim.New(t)
	w.Seconds = length.Seconds()
	looped := func(rate float64) func(float64) float64 {
		return func(at float64) float64 { return rate * (min(max(at, from.Seconds()), to.Seconds()) - from.Seconds()) }
	}
	w.Pod("op", "widget-operator", 0).
		Metric("process_cpu_seconds_total", func(at float64) float64 { return 0.001*at + looped(0.3)(at) }).
		Metric("controller_runtime_reconcile_total", looped(rate), "controller", "widget", "result", "success").
		Metric("controller_runtime_reconcile_time_seconds_sum", looped(0.95), "controller", "widget").
		Metric("rest_client_requests_total", looped(rate), "method", "PUT", "code", "200")
	w.Every(rate, func(_ int, at float64) {
		if at >= from.Seconds() && at < to.Seconds() {
			w.Write(at, "Widget/a", "widget-operator", sim.Fields{"status.seen": w.Now(at)})
		}
	})
	records := slices.DeleteFunc(w.All(), func(r *churnv1.Record) bool {
		return r.GetProfile() != nil || r.GetTrace() != nil || r.GetCoverage() != nil
	})
	// An agent dates all that it sends, and tells of its watch every minute.
	for _, r := range records {
		r.TimeUnixNano = max(r.GetTimeUnixNano(), at(0))
	}
	for d := time.Duration(0); d < length; d += time.Minute {
		records = append(records, &churnv1.Record{TimeUnixNano: at(d), Signal: &churnv1.Record_Coverage{
			Coverage: &churnv1.Coverage{EndUnixNano: at(d + time.Minute), Everything: true},
		}})
	}
	return records
}

func TestAShortPeriodGivesTheReportOfItsRecords(t *testing.T) {
	f := newFixture(t)
	f.send(operator(t, 40*time.Minute, 7*time.Minute, 19*time.Minute)...)
	for _, req := range []Request{
		period(0, 40*time.Minute), period(8*time.Minute+1234*time.Millisecond, 18*time.Minute+17*time.Second), period(490*time.Second, 530*time.Second),
	} {
		got, want := f.reports(req)
		gotJSON, _ := json.Marshal(got)
		if wantJSON, _ := json.Marshal(want); string(gotJSON) != string(wantJSON) || len(want.Findings) != 1 {
			t.Errorf("summaries give\n%s\nnot\n%s", gotJSON, wantJSON)
		}
	}
}

func TestALongPeriodFindsAShortLoopAndReadsNoChange(t *testing.T) {
	const length, from, to = 6 * time.Hour, 4000 * time.Second, 4700 * time.Second
	f := newFixture(t)
	f.send(operator(t, length, from, to)...)
	got, want := f.reports(period(0, length))
	if len(got.Findings) != 1 || got.Findings[0].Fingerprint != want.Findings[0].Fingerprint || got.Findings[0].Confidence != want.Findings[0].Confidence {
		t.Fatalf("got %+v, want %+v", got.Findings, want.Findings)
	}
	if got.Findings[0].Window != want.Findings[0].Window || got.Window != want.Window || got.Churn[0].Changes != want.Churn[0].Changes {
		t.Errorf("a loop of %d changes in %v of %v, want %d in %v of %v",
			got.Churn[0].Changes, got.Findings[0].Window, got.Window, want.Churn[0].Changes, want.Findings[0].Window, want.Window)
	}
	if math.Abs(got.Processes[0].Cores-want.Processes[0].Cores) > 0.001 {
		t.Errorf("%v cores, want %v", got.Processes[0].Cores, want.Processes[0].Cores)
	}
	f.db.changes = 0
	c, _ := f.capture(period(0, length))
	if examined := len(c.Overview.Examined); f.db.changes > 0 || examined > 8 {
		t.Errorf("it read %d changes, and examined %d stretches", f.db.changes, examined)
	}
	if got, want := f.reports(period(2*time.Hour+time.Second, length)); got.Verdict != report.Healthy || want.Verdict != report.Healthy {
		t.Errorf("the quiet hours are %s, and by their records %s: %s", got.Verdict, want.Verdict, got.Summary)
	}
}

func TestWhatThereIsNoRoomToExamineIsNeverHealthy(t *testing.T) {
	f := newFixture(t)
	w := sim.New(t)
	w.Seconds = 2 * 3600
	// Each operator has a queue in a stretch of its own, which it works off.
	for i := range mostStretches + 2 {
		w.Pod(fmt.Sprint("op", i), "manager", 0.001).Queue("widget", 0, 0).Metric("workqueue_depth", func(at float64) float64 {
			return map[bool]float64{true: 50}[int(at/300) == i+1 && int(at)%300 > 60 && int(at)%300 < 120]
		}, "name", "widget")
	}
	f.send(slices.DeleteFunc(w.All(), func(r *churnv1.Record) bool {
		return r.GetMetrics() == nil && r.GetCoverage() == nil || r.GetTimeUnixNano()%15e9 > 0
	})...)
	got, want := f.reports(period(0, 2*time.Hour))
	if want.Verdict != report.Healthy || got.Verdict != report.Inconclusive || !strings.Contains(got.Summary, "was not examined") {
		t.Errorf("%s: %s; by the records %s: %s", got.Verdict, got.Summary, want.Verdict, want.Summary)
	}
}

func TestALateChangeReachesItsMinuteAndItsHour(t *testing.T) {
	f := newFixture(t)
	count := func() int {
		b := capture.NewBuilder()
		f.check(f.Overview(t.Context(), period(0, 3*time.Hour), b.Add))
		return b.Capture().Overview.Changes.Tally().Count
	}
	f.send(change(at(70*time.Minute), "shop", "a"))
	before := count()
	f.send(change(at(70*time.Minute+time.Second), "shop", "a"), change(at(10*time.Minute), "shop", "b"))
	after := count()
	if marks, _ := f.marks(t.Context()); before != 1 || after != 3 || len(marks) > 0 {
		t.Errorf("%d changes and then %d, with the marks %v left", before, after, marks)
	}
}

func TestAStormCostsAnotherNamespaceLittleAndShowsNothing(t *testing.T) {
	f := newFixture(t)
	const objects = rawBudget/2 + 1000
	for m := range 3 {
		d := time.Duration(m) * time.Minute
		f.send(append(storm(d, objects), change(at(d+time.Second), "shop", "a"))...)
	}
	f.now = func() time.Time { return zero.Add(3*time.Minute - time.Second) }
	round := period(0, 3*time.Minute-time.Second)
	round.Whole = true
	c, span := f.capture(round)
	if count := c.Summarize().Tally().Count; count != 2*(objects+1) || span.End != at(2*time.Minute)-1 {
		t.Errorf("a round has %d changes, until %s", count, time.Unix(0, span.End))
	}

	f.db.changes = 0
	page := period(time.Millisecond, 3*time.Minute-time.Second)
	page.Sees = func(namespace string) bool { return namespace == "shop" }
	var records []*churnv1.Record
	_, err := f.Read(t.Context(), page, func(r *churnv1.Record) error {
		records = append(records, r)
		return nil
	})
	if f.check(err); len(records) != 2 || strings.Contains(fmt.Sprint(records), "storm") || f.db.changes > rawBudget+2 {
		t.Errorf("it read %d changes for %.500v", f.db.changes, fmt.Sprint(records))
	}
}

// filling gets a further change whenever summaries are about to be stored.
type filling struct {
	Store
	fill func()
}

func (f filling) Settle(ctx context.Context, settlements ...storage.Settlement) error {
	f.fill()
	return f.Store.Settle(ctx, settlements...)
}

func TestAMinuteThatStillFillsIsSummarisedOnceForAReader(t *testing.T) {
	f := newFixture(t)
	const objects = rawBudget/2 + 1000
	f.send(storm(0, objects)...)
	f.store = filling{f.db, func() { f.send(change(at(time.Second), "storm", "late")) }}
	c, _ := f.capture(period(0, time.Minute))
	if count := c.Summarize().Tally().Count; count != objects || f.db.changes != 2*objects {
		t.Errorf("it read %d changes, and counts %d", f.db.changes, count)
	}
	late := int(f.sequence) - 1
	if c, _ = f.capture(period(0, time.Minute)); c.Summarize().Tally().Count != objects+late {
		t.Errorf("after %d more, the next reader counts %d", late, c.Summarize().Tally().Count)
	}
}

func TestSummariesAreWrittenWithoutAReader(t *testing.T) {
	f := newFixture(t)
	theirs := change(at(0), "shop", "a")
	theirs.Cluster = "theirs"
	f.send(change(at(0), "shop", "a"), theirs)
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		f.Keeper.Run(ctx, func(cluster string) bool { return cluster == "" }, slog.New(slog.DiscardHandler))
	})
	defer running.Wait()
	defer stop()
	testutil.Eventually(t, "the hour's summary", func() (found bool) {
		f.check(f.db.Derived(ctx, storage.DerivedQuery{Kind: kindChanges + hourly, Until: at(time.Hour)}, func(int64, string, []byte) error {
			found = true
			return nil
		}))
		return found
	})
	if marks, _ := f.marks(ctx); len(marks) != 1 || marks[0].Cluster != "theirs" {
		t.Errorf("the marks %v are left", marks)
	}
}

// failing has no room for summaries, or trips over one minute.
type failing struct {
	Store
	isFull bool
	tripAt int64
}

func (f failing) Settle(ctx context.Context, settlements ...storage.Settlement) error {
	if f.isFull {
		return storage.ErrFull
	}
	return f.Store.Settle(ctx, settlements...)
}

func (f failing) Changes(ctx context.Context, cluster string, since, until int64, emit func(storage.Change) error) error {
	if since == f.tripAt {
		panic("a bug")
	}
	return f.Store.Changes(ctx, cluster, since, until, emit)
}

func TestAFailureHoldsUpNeitherReadersNorOtherMinutes(t *testing.T) {
	f := newFixture(t)
	f.send(change(at(0), "shop", "a"), change(at(time.Minute), "shop", "a"))
	f.store = failing{Store: f.db, isFull: true}
	if c, _ := f.capture(period(0, time.Hour)); c.Summarize().Tally().Count != 2 {
		t.Errorf("on a full disk, a reader gets %v", c.Summarize().Tally())
	}
	f.store = failing{Store: f.db, tripAt: at(time.Minute)}
	_, err := f.takeTurn(t.Context(), "", func(storage.Mark) bool { return true })
	if marks, _ := f.db.Marks(t.Context(), storage.TopicChanges); !strings.Contains(fmt.Sprint(err), "a bug") || len(marks) != 1 {
		t.Errorf("%.50v, and the marks %v are left", err, marks)
	}
}

func TestChartsFollowAnOperator(t *testing.T) {
	f := newFixture(t)
	f.send(operator(t, 4*time.Hour, time.Hour, 70*time.Minute)...)
	f.send(storm(65*time.Minute, 100)...)
	// The last minutes have no summaries yet.
	f.now = func() time.Time { return zero.Add(4 * time.Hour) }
	for _, c := range []struct {
		req    Request
		step   time.Duration
		points int
	}{{period(0, 5*time.Hour), 10 * time.Minute, 25}, {period(50*time.Minute, 80*time.Minute), time.Second, 30}} {
		table, err := f.Activity(t.Context(), c.req, c.step)
		f.check(err)
		charts := table.Charts(inventory.New(nil))
		if len(charts) != 1 || charts[0].Workload != "Deployment/op" {
			t.Fatalf("got %v", charts)
		}
		total := func(points []report.Point) (sum float64) {
			for _, p := range points {
				sum += p.Value * p.End.Sub(p.Start).Seconds()
			}
			return sum
		}
		chart := charts[0]
		if len(chart.Cores) != c.points || math.Abs(total(chart.Reconciles)-6000) > 60 || total(chart.Changes) != 0 {
			t.Errorf("%d points, %v reconciles, and %v changes under a name that nothing links to it", len(chart.Cores), total(chart.Reconciles), total(chart.Changes))
		}
		known, _ := f.capture(period(0, time.Minute))
		if changes := total(table.Charts(inventory.New(known.Objects))[0].Changes); math.Abs(changes-6000) > 300 {
			t.Errorf("with its spec, %v changes", changes)
		}
	}
}

func TestAChartOfAllTimeHasSteps(t *testing.T) {
	f := newFixture(t)
	f.send(operator(t, 10*time.Minute, 0, 0)...)
	table, err := f.Activity(t.Context(), Request{Span: capture.Span{Start: 1, End: math.MaxInt64}}, 1000*24*time.Hour)
	f.check(err)
	if charts := table.Charts(inventory.New(nil)); len(charts) != 1 || len(charts[0].Cores) != 1 {
		t.Errorf("got %v", charts)
	}
}
