package capture

import (
	"strings"
	"testing"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

func build(t *testing.T, records ...*churnv1.Record) *Capture {
	b := NewBuilder()
	for _, r := range records {
		if err := b.Add(r); err != nil {
			t.Fatal(err)
		}
	}
	return b.Capture()
}

func TestDamagedRecordsBecomeGaps(t *testing.T) {
	c := build(t,
		&churnv1.Record{Signal: &churnv1.Record_Profile{Profile: &churnv1.Profile{Kind: churnv1.Profile_KIND_CPU, Pprof: []byte("\xff\xff")}}},
		&churnv1.Record{Signal: &churnv1.Record_Trace{Trace: &churnv1.Trace{Calls: []*churnv1.Trace_Call{{Stack: 3}}}}},
	)
	if p := c.Processes[0]; len(c.Gaps) != 2 || len(p.CPU)+len(p.Traces) > 0 {
		t.Errorf("gaps %v, process %+v", c.Gaps, p)
	}
}

func TestRecordsFromALaterVersionAreCounted(t *testing.T) {
	c := build(t, &churnv1.Record{TimeUnixNano: 1}, &churnv1.Record{TimeUnixNano: 2})
	if len(c.Gaps) != 1 || c.Gaps[0].GetCount() != 2 || !strings.Contains(c.Gaps[0].GetAdvice(), "Upgrade") {
		t.Errorf("gaps %v", c.Gaps)
	}
}

func TestAnEventSeenTwiceIsKeptOnceInMostDetail(t *testing.T) {
	change := func(at int64, version string, detail churnv1.Change_Detail) *churnv1.Record {
		return &churnv1.Record{TimeUnixNano: at, Signal: &churnv1.Record_Change{Change: &churnv1.Change{Object: &churnv1.ObjectRef{Uid: "u"}, ResourceVersion: version, Detail: detail}}}
	}
	c := build(t, change(3, "8", 0), change(1, "7", churnv1.Change_DETAIL_METADATA), change(2, "7", churnv1.Change_DETAIL_FULL))
	if len(c.Changes) != 2 || c.Changes[0].At != 1 || c.Changes[0].V.GetDetail() != churnv1.Change_DETAIL_FULL {
		t.Errorf("got %v", c.Changes)
	}
}

func TestTwoClustersAreRefused(t *testing.T) {
	b := NewBuilder()
	if err := b.Add(&churnv1.Record{Cluster: "east"}); err != nil {
		t.Fatal(err)
	}
	if err := b.Add(&churnv1.Record{Cluster: "west"}); err == nil || !strings.Contains(err.Error(), `"east" and "west"`) {
		t.Errorf("got %v", err)
	}
}

func TestANodesScrapeGoesToItsContainers(t *testing.T) {
	scrape := func(pod string, series ...*churnv1.Metrics_Series) *churnv1.Record {
		return &churnv1.Record{TimeUnixNano: 1, Target: &churnv1.Target{Pod: pod}, Signal: &churnv1.Record_Metrics{Metrics: &churnv1.Metrics{Series: series}}}
	}
	periods := func(pod, container string, value float64) *churnv1.Metrics_Series {
		return &churnv1.Metrics_Series{Name: "container_cpu_cfs_periods_total", Labels: map[string]string{"pod": pod, "container": container}, Value: value}
	}
	c := build(t, scrape("op", &churnv1.Metrics_Series{Name: "go_info"}), scrape("node", periods("op", "main", 1), periods("op", "", 2), periods("other", "main", 3)))
	if len(c.Processes) != 1 || len(c.Processes[0].Metrics) != 2 {
		t.Fatalf("got %+v", c.Processes)
	}
	if series := c.Processes[0].Metrics[1].V.GetSeries(); len(series) != 1 || series[0].GetValue() != 1 {
		t.Errorf("got %v", series)
	}
}
