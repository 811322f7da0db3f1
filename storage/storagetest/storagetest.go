// Package storagetest holds a back end to what package storage promises.
package storagetest

import (
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/storage"
)

// Options are those that each back end has.
type Options struct {
	MaxAge time.Duration
	Now    func() time.Time
}

// Backend makes an empty store for a test, and returns the way to open it. That
// also does all upkeep that is due, such as retention and compaction.
type Backend func(*testing.T) (open func(Options) storage.Store)

var tests = map[string]func(*testing.T, *fixture){
	"EveryKindOfRecordComesBack":             testEveryKindOfRecordComesBack,
	"ABatchIsStoredOnce":                     testABatchIsStoredOnce,
	"ABadBatchIsRefusedWhole":                testABadBatchIsRefusedWhole,
	"SendersAndReadersAtOnce":                testSendersAndReadersAtOnce,
	"AChangeFromTwoAgentsIsStoredOnce":       testAChangeFromTwoAgentsIsStoredOnce,
	"QueryAgreesWithAScan":                   testQueryAgreesWithAScan,
	"AWindowBringsItsContext":                testAWindowBringsItsContext,
	"RecordsWithoutATime":                    testRecordsWithoutATime,
	"AQueryStops":                            testAQueryStops,
	"AProfileComesBackTheSame":               testAProfileComesBackTheSame,
	"ARecordedProfileComesBackTheSame":       testARecordedProfileComesBackTheSame,
	"AProfileThatCannotBePackedIsKeptRaw":    testAProfileThatCannotBePackedIsKeptRaw,
	"AProfileMatchesByItsOwnTimeAndDuration": testAProfileMatchesByItsOwnTimeAndDuration,
	"MergedProfilesHaveTheSameSums":          testMergedProfilesHaveTheSameSums,
	"AMergedProfileFitsAMessage":             testAMergedProfileFitsAMessage,
	"OnlyDenseSteadyProfilesAreMerged":       testOnlyDenseSteadyProfilesAreMerged,
	"RetentionByAge":                         testRetentionByAge,
	"AnImportIsKeptFromItsDay":               testAnImportIsKeptFromItsDay,
	"AppendMarksItsMinutes":                  testAppendMarksItsMinutes,
	"RecordDuringTheWorkIsKept":              testRecordDuringTheWorkIsKept,
	"StaleSettlementDoesNothing":             testStaleSettlementDoesNothing,
	"PartsAreReplacedAndSelected":            testPartsAreReplacedAndSelected,
	"DerivedValuesGoWithTheirRecords":        testDerivedValuesGoWithTheirRecords,
	"SignalsAreSelected":                     testSignalsAreSelected,
	"UpdatesOfABlobAreAtomic":                testUpdatesOfABlobAreAtomic,
	"ALeaseHasOneHolder":                     testALeaseHasOneHolder,
	"ALeaseThatRanOutFencesItsHolder":        testALeaseThatRanOutFencesItsHolder,
	"SeveralBatchesAtOnce":                   testSeveralBatchesAtOnce,
	"ClustersAreListed":                      testClustersAreListed,
	"AChangeIsInOneOfTwoWindows":             testAChangeIsInOneOfTwoWindows,
	"ChangesComeEncoded":                     testChangesComeEncoded,
	"RareStacksGoToTheirNeighbours":          testRareStacksGoToTheirNeighbours,
	"Blobs":                                  testBlobs,
}

// Run runs the suite.
func Run(t *testing.T, backend Backend) {
	for _, name := range slices.Sorted(maps.Keys(tests)) {
		t.Run(name, func(t *testing.T) {
			f := &fixture{t: t, open: backend(t)}
			f.clock.Store(epoch + day)
			f.options.Now = func() time.Time { return time.Unix(0, f.clock.Load()) }
			f.Store = f.open(f.options)
			t.Cleanup(func() { must(t, f.Close()) })
			tests[name](t, f)
		})
	}
}

// Epoch is the midnight, in Unix nanoseconds, from which the tests count.
const Epoch = 1_800_000_000 * second / day * day

const (
	epoch  = Epoch
	second = int64(time.Second)
	minute = int64(time.Minute)
	hour   = int64(time.Hour)
	day    = 24 * hour
)

// fixture is a store with a clock of its own.
type fixture struct {
	storage.Store
	t        *testing.T
	open     func(Options) storage.Store
	options  Options
	clock    atomic.Int64
	sequence uint64
}

func (f *fixture) reopen() {
	f.t.Helper()
	must(f.t, f.Close())
	f.Store = f.open(f.options)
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

func (f *fixture) query(req *churnv1.QueryRequest) []*churnv1.Record {
	f.t.Helper()
	return Query(f.t, f.Store, req)
}

// Query returns all that a query emits.
func Query(t *testing.T, s storage.Records, req *churnv1.QueryRequest) (found []*churnv1.Record) {
	t.Helper()
	must(t, s.Query(t.Context(), req, func(r *churnv1.Record) error {
		found = append(found, r)
		return nil
	}))
	return found
}

func (f *fixture) expect(req *churnv1.QueryRequest, want ...*churnv1.Record) {
	f.t.Helper()
	Expect(f.t, f.Store, req, want...)
}

// Expect fails unless the query returns just those records.
func Expect(t *testing.T, s storage.Records, req *churnv1.QueryRequest, want ...*churnv1.Record) {
	t.Helper()
	encode := func(records []*churnv1.Record) (list []string) {
		for _, r := range records {
			data, err := proto.MarshalOptions{Deterministic: true}.Marshal(r)
			must(t, err)
			list = append(list, string(data))
		}
		slices.Sort(list)
		return list
	}
	if got := Query(t, s, req); !slices.Equal(encode(got), encode(want)) {
		t.Fatalf("query {%v}:\ngot  %d: %.900s\nwant %d: %.900s", req, len(got), fmt.Sprint(got), len(want), fmt.Sprint(want))
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
