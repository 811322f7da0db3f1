package storagetest

import (
	"context"
	"errors"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/storage"
)

func testQueryAgreesWithAScan(t *testing.T, f *fixture) {
	r := Seeded(3)
	pick := func(from ...string) string { return from[r.IntN(len(from))] }
	var all []*churnv1.Record
	for batch := range int64(60) {
		now := epoch + batch*hour/2
		f.clock.Store(now)
		for range 8 {
			record := Noise(r, now-r.Int64N(hour)*r.Int64N(2)*r.Int64N(30), pick("p", "q"), r.IntN(1500))
			record.Cluster, record.Target.Namespace, record.Target.Workload = pick("a", "b"), pick("x", "y"), pick("v", "w")
			if r.IntN(3) == 0 {
				record.Target = nil
			}
			all = append(all, record)
		}
		f.add(all[len(all)-8:]...)
	}
	for range 40 {
		a, b := all[r.IntN(len(all))].GetTimeUnixNano(), all[r.IntN(len(all))].GetTimeUnixNano()
		req := &churnv1.QueryRequest{
			SinceUnixNano: min(a, b) * min(r.Int64N(4), 1), UntilUnixNano: max(a, b) * min(r.Int64N(4), 1),
			Cluster: pick("", "a"), Namespace: pick("", "x"), Workloads: []string{"v"}[:r.IntN(2)], Pods: []string{"p"}[:r.IntN(2)],
		}
		f.expect(req, slices.DeleteFunc(slices.Clone(all), func(r *churnv1.Record) bool {
			at, t := r.GetTimeUnixNano(), r.GetTarget()
			named := slices.Contains(req.Workloads, t.GetWorkload()) || slices.Contains(req.Pods, t.GetPod()) || len(req.Workloads)+len(req.Pods) == 0
			return at < req.SinceUnixNano || req.UntilUnixNano != 0 && at > req.UntilUnixNano || req.Cluster != "" && req.Cluster != r.GetCluster() ||
				t != nil && (!named || req.Namespace != "" && req.Namespace != t.GetNamespace())
		})...)
	}
}

func testAWindowBringsItsContext(t *testing.T, f *fixture) {
	status := func(at int64, pod string) *churnv1.Record {
		return &churnv1.Record{TimeUnixNano: at, Target: target(pod), Signal: &churnv1.Record_Status{Status: &churnv1.TargetStatus{}}}
	}
	coverage := func(from, to int64) *churnv1.Record {
		return &churnv1.Record{TimeUnixNano: from, Signal: &churnv1.Record_Coverage{Coverage: &churnv1.Coverage{EndUnixNano: to}}}
	}
	gap := func(from, to int64) *churnv1.Record {
		return &churnv1.Record{TimeUnixNano: from, Signal: &churnv1.Record_Gap{Gap: &churnv1.Gap{EndUnixNano: to}}}
	}
	logs := Noise(Seeded(1), epoch-hour, "p", 1)
	logs.GetLogs().Lines[0].TimeUnixNano = epoch + 1
	want := []*churnv1.Record{
		Object(epoch-2*minute, "a"), Object(epoch-50*minute, "b"), Object(epoch+1, "a"), status(epoch-minute, "p"),
		coverage(epoch-3*day, epoch+day), gap(epoch-hour, epoch), logs,
	}
	f.add(Object(epoch-2*day, "in an older partition"))
	f.add(want...)
	f.add(Object(epoch-3*minute, "a"), Object(epoch-2*hour, "c"), Object(epoch+hour, "a"), status(epoch-2*minute, "p"),
		status(epoch-30*minute, "dead"), coverage(epoch-hour, epoch-1), gap(epoch+hour, epoch+2*hour), Change(epoch-1, "u", "1", 0))
	f.expect(During(epoch, epoch+minute), want...)
}

func testRecordsWithoutATime(t *testing.T, f *fixture) {
	now := f.clock.Load()
	timed, loose, alone, live := Change(epoch-99*day, "u", "1", 0), Object(0, "loose"), Change(0, "u", "2", 0), Object(0, "live")
	f.load("one", loose, timed)
	f.load("two", alone)
	f.add(live)
	f.expect(nil, timed, loose, alone, live)
	f.expect(During(epoch-100*day, epoch-98*day), timed, loose)
	f.expect(During(now-hour, now), loose, alone, live)
	f.expect(During(epoch-50*day, epoch-40*day))
}

func testAQueryStops(t *testing.T, f *fixture) {
	f.add(Object(epoch, "a"), Object(epoch, "b"))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if err := f.Query(ctx, nil, func(*churnv1.Record) error { cancel(); return nil }); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v after a cancellation", err)
	}
	enough := errors.New("enough")
	if err := f.Query(t.Context(), nil, func(*churnv1.Record) error { return enough }); !errors.Is(err, enough) {
		t.Errorf("got %v, want emit's error", err)
	}
	for _, req := range []*churnv1.QueryRequest{During(2, 1), {MergeNano: -1}} {
		if err := f.Query(t.Context(), req, nil); !errors.Is(err, storage.ErrInvalid) {
			t.Errorf("{%v}: got %v, want %v", req, err, storage.ErrInvalid)
		}
	}
}

func testClustersAreListed(t *testing.T, f *fixture) {
	want := []string{"", "B", "a", "a\x00é"}
	for _, cluster := range slices.Backward(want) {
		f.add(changeIn(cluster, 0), changeIn(cluster, 90))
	}
	if got, err := f.Clusters(); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v, want %q", got, err, want)
	}
	for _, cluster := range want {
		f.expect(&churnv1.QueryRequest{Cluster: storage.Only(cluster)}, changeIn(cluster, 0), changeIn(cluster, 90))
	}
}

func testChangesComeEncoded(t *testing.T, f *fixture) {
	const meta, full = churnv1.Change_DETAIL_METADATA, churnv1.Change_DETAIL_FULL
	now := epoch + day
	first, better, elsewhere := Change(now, "a", "1", full), Change(now+minute-1, "b", "1", full), Change(now, "c", "1", full)
	elsewhere.Cluster = "other"
	f.add(Change(now-1, "d", "1", full), first, Change(now+1, "b", "1", meta), elsewhere, Change(0, "e", "1", full), Object(now, "pod"))
	f.add(better, Change(now+minute, "f", "1", full))
	var got []*churnv1.Record
	must(t, f.Changes(t.Context(), "", now, now+minute, func(c storage.Change) error {
		r, err := c.Record()
		got = append(got, r)
		return err
	}))
	if want := []*churnv1.Record{first, better}; !slices.EqualFunc(got, want, func(a, b *churnv1.Record) bool { return proto.Equal(a, b) }) {
		t.Errorf("got %v, want %v", got, want)
	}
}
