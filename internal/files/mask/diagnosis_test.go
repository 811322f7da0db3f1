package mask

import (
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/churnctl/churnctl/internal/analysis"
	"github.com/churnctl/churnctl/internal/extract/sample"
	"github.com/churnctl/churnctl/internal/testutil"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// diagnosis is what a report says, without the names that an export may replace.
func diagnosis(t *testing.T, records []*churnv1.Record) string {
	r, _ := analyze(t, records)
	lines := []string{string(r.Verdict)}
	for _, p := range r.Processes {
		lines = append(lines, fmt.Sprintf("a process is %s: %v, %.2f cores unexplained, %d doubts",
			p.Verdict, p.Causes, p.UnexplainedCores, len(p.Doubts)))
	}
	// Processes that waste as much come in the order of their names.
	slices.Sort(lines[1:])
	for _, f := range r.Findings {
		var fields []string
		for _, o := range f.Objects {
			fields = append(fields, o.Fields...)
		}
		lines = append(lines, fmt.Sprintf("%s %s in pod %q, %.2f cores, %d objects, %d fields, %d victims, %v",
			f.Cause, f.Confidence, f.Pod, f.Cores, len(f.Objects), len(fields), len(f.Victims), f.RootCause))
	}
	return strings.Join(lines, "\n")
}

// sampled returns the records with their objects as an agent ships them.
func sampled(t *testing.T, records []*churnv1.Record) []*churnv1.Record {
	out := slices.Clone(records)
	for i, r := range out {
		if r.GetObject() != nil {
			out[i] = proto.CloneOf(r)
			if err := sample.Reduce(out[i].GetObject()); err != nil {
				t.Fatal(err)
			}
		}
	}
	return out
}

func survives(t *testing.T, records []*churnv1.Record) string {
	want := diagnosis(t, records)
	for how, changed := range map[string][]*churnv1.Record{
		"masked":     maskAll(t, records, Options{}),
		"anonymized": maskAll(t, records, Options{Anonymize: true}),
		"sampled":    sampled(t, records),
	} {
		if got := diagnosis(t, changed); got != want {
			t.Errorf("%s:\n%s\nwant:\n%s", how, got, want)
		}
	}
	return want
}

// A document is made from the masker's own capture, and must show no more than the bundle does.
func TestTheCaptureIsThatOfTheMaskedRecords(t *testing.T) {
	damaged := &churnv1.Record{Signal: &churnv1.Record_Profile{Profile: &churnv1.Profile{Pprof: []byte("no profile")}}}
	records := append(example(t), damaged)
	for _, o := range []Options{{}, {Anonymize: true}} {
		m := New(o, nil)
		for _, r := range records {
			must(t, m.Add(r))
		}
		must(t, m.Close())
		got, gotDetail := analysis.Run(m.Capture())
		want, wantDetail := analyze(t, maskAll(t, records, o))
		if !reflect.DeepEqual(got, want) || len(gotDetail.Samples) != len(wantDetail.Samples) {
			t.Errorf("with %+v:\n%+v\nwant:\n%+v", o, got, want)
		}
	}
}

func TestTheDiagnosisOfTheExampleSurvives(t *testing.T) {
	records := example(t)
	survives(t, records)
	source, _ := analyze(t, records)
	for _, r := range records {
		r.Cluster = ""
	}
	want, _ := analyze(t, records)
	// An export of an export still names the same loop.
	got, _ := analyze(t, maskAll(t, maskAll(t, records, Options{}), Options{}))
	if got.Summary != source.Summary || got.Findings[0].Fingerprint != want.Findings[0].Fingerprint {
		t.Errorf("got %s %s\nwant %s", got.Summary, got.Findings[0].Fingerprint, source.Summary)
	}
}

func TestTheDiagnosisOfRecordingsSurvives(t *testing.T) {
	for _, path := range testutil.Recordings(t, "incidents/*/capture", "unsolved/*/capture") {
		t.Run(filepath.Base(filepath.Dir(path)), func(t *testing.T) {
			t.Parallel()
			records := read(t, "", path)
			survives(t, records)
			t.Run("without the audit log", func(t *testing.T) {
				survives(t, slices.DeleteFunc(records, func(r *churnv1.Record) bool { return r.GetAudit() != nil }))
			})
		})
	}
}

func TestTheDiagnosisOfAMaskedValueSurvives(t *testing.T) {
	start := time.Date(2026, 1, 2, 3, 4, 0, 0, time.UTC)
	at := func(i int) time.Time { return start.Add(time.Duration(i) * 20 * time.Millisecond) }
	for name, tc := range map[string]struct {
		cause string
		value func(int) string
	}{
		"words":   {"field-fight", func(i int) string { return []string{"red", "green", "blue"}[(i+i/4)%3] }},
		"digests": {"unstable-order", func(i int) string { return []string{"5d41402a", "7d793037", "9e107d9d"}[(i+i/4)%3] }},
		"list":    {"unstable-order", func(i int) string { return []string{"a,b,c", "b,c,a", "c,a,b"}[i%3] }},
		"epoch":   {"self-changing-value", func(i int) string { return fmt.Sprint(at(i).UnixMilli()) }},
		"message": {"self-changing-value", func(i int) string { return "checked at " + at(i).Format(time.RFC3339Nano) }},
	} {
		t.Run(name, func(t *testing.T) {
			var watch strings.Builder
			for i := range 200 {
				fmt.Fprintf(&watch, `{"time":%q,"type":"MODIFIED","object":{"apiVersion":"v1","kind":"ConfigMap","data":{"a":%q},"metadata":{"name":"cart","uid":"u",`+
					`"resourceVersion":"%d","managedFields":[{"manager":"robot","operation":"Update","time":%q,"fieldsV1":{"f:data":{"f:a":{}}}}]}}}`+"\n",
					at(i).Format(time.RFC3339Nano), tc.value(i), 9000+i, at(i).Format(time.RFC3339))
			}
			if got := survives(t, read(t, watch.String(), "-")); !strings.Contains(got, tc.cause) {
				t.Errorf("the diagnosis is %s, want %s", got, tc.cause)
			}
		})
	}
}
