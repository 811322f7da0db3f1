package analysis

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/churnctl/churnctl/internal/analysis/capture"
	"github.com/churnctl/churnctl/internal/analysis/summary"
	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/internal/testutil/sim"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// summarized replaces the dated changes with what a server stores of them, in periods of a length.
func summarized(t *testing.T, records []*churnv1.Record, length time.Duration) []*churnv1.Record {
	b, periods := capture.NewBuilder(), map[int64][]capture.Timed[*churnv1.Change]{}
	rest := slices.DeleteFunc(slices.Clone(records), func(r *churnv1.Record) bool {
		return r.GetChange() != nil && r.GetTimeUnixNano() != 0 && b.Add(r) == nil
	})
	for _, c := range b.Capture().Changes {
		start := c.At - c.At%int64(length)
		periods[start] = append(periods[start], c)
	}
	for _, start := range slices.Sorted(maps.Keys(periods)) {
		summaries, _ := summary.Sample(func(_ func(*churnv1.ObjectRef) bool, emit func(int64, *churnv1.Change)) error {
			for _, c := range periods[start] {
				emit(c.At, c.V)
			}
			return nil
		})
		for namespace, s := range summaries {
			data, err := proto.Marshal(&churnv1.Summary{Namespace: namespace, Objects: s.Encode(start)})
			stored := &churnv1.Summary{}
			if err != nil || proto.Unmarshal(data, stored) != nil {
				t.Fatal(err)
			}
			rest = append(rest, &churnv1.Record{TimeUnixNano: start, Signal: &churnv1.Record_Summary{Summary: stored}})
		}
	}
	return rest
}

func TestSummariesGiveTheReportOfTheirChanges(t *testing.T) {
	eachCapture(t, func(t *testing.T, records []*churnv1.Record, _ *rand.Rand) {
		want, _ := json.Marshal(analyse(t, records))
		for _, length := range []time.Duration{7 * time.Second, time.Minute} {
			if got, _ := json.Marshal(analyse(t, summarized(t, records, length))); string(got) != string(want) {
				t.Errorf("summaries of %s give\n%s\nnot\n%s", length, got, want)
			}
		}
	})
}

// noSurer fails if a report says more than the one from all the records.
func noSurer(t *testing.T, got, want *report.Report) {
	t.Helper()
	rank := func(f report.Finding) int {
		return slices.Index([]report.Confidence{report.Low, report.Medium, report.High}, f.Confidence)
	}
	for _, f := range got.Findings {
		if !slices.ContainsFunc(want.Findings, func(w report.Finding) bool { return w.Fingerprint == f.Fingerprint && rank(w) >= rank(f) }) {
			t.Errorf("only the sample gives %s (%s): %s", f.Cause, f.Confidence, f.Summary)
		}
	}
	if got.Verdict == report.Healthy && want.Verdict != report.Healthy {
		t.Errorf("the sample is healthy, and the whole %s: %s", want.Verdict, want.Summary)
	}
}

func isSampled(r *report.Report) bool {
	return slices.ContainsFunc(r.Remarks, func(line string) bool { return strings.Contains(line, "a sample of them") })
}

func TestAStormInItsNamespaceHidesNoFault(t *testing.T) {
	w := sim.New(t)
	w.Tick(0.02, func(i int, at float64) {
		object := fmt.Sprint("Parcel/", i)
		w.Write(at, object, "dispatch", sim.Fields{"spec.stop": 1}).Type = churnv1.Change_TYPE_ADDED
		w.Write(at+0.005, object, "courier", sim.Fields{"status.a": 1, "status.b": 1, "status.c": 1, "status.d": 1})
	})
	storm := w.Changes()
	for _, s := range loops {
		t.Run(s.name, func(t *testing.T) {
			records := append(s.records(t), storm...)
			got, want := analyse(t, summarized(t, records, time.Minute)), analyse(t, records)
			if want.Verdict == report.Healthy {
				want.Verdict = report.Inconclusive
			}
			if noSurer(t, got, want); answer(got) != answer(want) || !isSampled(got) {
				t.Errorf("got %s with the remarks %q, want %s from a sample: %s", answer(got), got.Remarks, answer(want), got.Summary)
			}
		})
	}
}

func TestASampleStandsForACrowd(t *testing.T) {
	const objects = 2500
	for _, c := range []struct {
		name, want string
		write      func(w *sim.World, i int, at float64)
	}{
		{"a fight spread thin", "field-fight", func(w *sim.World, i int, at float64) {
			turn := i / objects % 2
			w.Write(at, fmt.Sprint("Widget/w", i%objects), []string{"left", "right"}[turn], sim.Fields{"spec.replicas": turn})
		}},
		{"children without end", "runaway-create", func(w *sim.World, i int, at float64) {
			write := w.Write(at, fmt.Sprintf("ConfigMap/c-%xq", i), "stranger", sim.Fields{"data.x": 1})
			write.Type, write.Owner = churnv1.Change_TYPE_ADDED, "Widget/a"
		}},
		{"children that live for a minute", "", func(w *sim.World, i int, at float64) {
			write := w.Write(at, fmt.Sprintf("ConfigMap/c-%xq", i), "stranger", sim.Fields{"data.x": 1})
			if write.Type, write.Owner = churnv1.Change_TYPE_ADDED, "Widget/a"; at+61 < w.Seconds {
				w.Write(at+61, fmt.Sprintf("ConfigMap/c-%xq", i), "stranger", nil).Type = churnv1.Change_TYPE_DELETED
			}
		}},
		{"a status that sums up many children", "", func(w *sim.World, i int, at float64) {
			w.Write(at, fmt.Sprint("Gadget/g", i), "user", sim.Fields{"spec.x": 1}).Owner = "Widget/a"
			if i%2 == 0 {
				w.Write(at+0.001, "Widget/a", "stranger", sim.Fields{"status.ready": i%4 == 0})
			}
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := sim.New(t)
			w.Seconds = 240
			w.Pod("op", "manager", 0.01)
			w.Every(75, func(i int, at float64) { c.write(w, i, at) })
			records := w.All()
			got, want := analyse(t, summarized(t, records, time.Minute)), analyse(t, records)
			if noSurer(t, got, want); !isSampled(got) || len(got.Findings) != len(want.Findings) || c.want != "" && answer(got) != c.want {
				t.Fatalf("got %s with the remarks %q; the whole gives %s", answer(got), got.Remarks, answer(want))
			}
			if c.want == "" && len(got.Findings) > 0 {
				t.Fatalf("it accuses: %s", got.Summary)
			}
			for i, f := range got.Findings {
				if ratio := f.ChangesPerSecond / want.Findings[i].ChangesPerSecond; ratio < 0.9 || ratio > 1.1 {
					t.Errorf("%v changes a second, want %v", f.ChangesPerSecond, want.Findings[i].ChangesPerSecond)
				}
			}
		})
	}
}

func TestASampleIsNeverHealthy(t *testing.T) {
	w := sim.New(t)
	w.Pod("op", "courier", 0.01).Reconciles("parcel", "success", 100, 0.001).Requests("PUT", "200", 100)
	w.Pod("bystander", "manager", 0.01).Reconciles("widget", "success", 0.1, 0.01).Requests("PUT", "200", 0.1)
	w.Tick(0.01, func(i int, at float64) {
		w.Write(at, fmt.Sprint("Parcel/", i), "user", sim.Fields{"spec.stop": 1}).Type = churnv1.Change_TYPE_ADDED
		w.Write(at+0.005, fmt.Sprint("Parcel/", i), "courier", sim.Fields{"status.stop": 1})
	})
	records := w.All()
	got, whole := analyse(t, summarized(t, records, time.Minute)), analyse(t, records)
	if whole.Verdict != report.Healthy || got.Verdict != report.Inconclusive || !strings.Contains(got.Summary, "only a sample") {
		t.Errorf("the sample gives %q, and the whole %q", got.Summary, whole.Summary)
	}
	for _, p := range got.Processes {
		if writesThem := strings.HasPrefix(p.Pod, "op"); writesThem == (p.Verdict == report.Healthy) {
			t.Errorf("%s is %s: %q", p.Pod, p.Verdict, p.Doubts)
		}
	}
}
