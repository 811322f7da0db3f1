package mask

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/churnctl/churnctl/internal/analysis"
	"github.com/churnctl/churnctl/internal/analysis/capture"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

func diagnosis(t *testing.T, records []*churnv1.Record) string {
	b := capture.NewBuilder()
	for _, r := range records {
		if err := b.Add(r); err != nil {
			t.Fatal(err)
		}
	}
	r, _ := analysis.Run(b.Capture())
	lines := []string{string(r.Verdict)}
	for _, f := range r.Findings {
		lines = append(lines, fmt.Sprintf("%s %s, pod named: %t, %d objects, %v", f.Cause, f.Confidence, f.Pod != "", len(f.Objects), f.RootCause))
	}
	return strings.Join(lines, "\n")
}

func survives(t *testing.T, records []*churnv1.Record) string {
	plain, anonymous := masked(t, records, Options{}), masked(t, records, Options{Anonymize: true})
	want := diagnosis(t, records)
	for how, got := range map[string]string{"masked": diagnosis(t, plain), "anonymized": diagnosis(t, anonymous)} {
		if got != want {
			t.Errorf("%s:\n%s\nwant:\n%s", how, got, want)
		}
	}
	return want
}

func TestTheDiagnosisOfRecordingsSurvives(t *testing.T) {
	examples, _ := filepath.Glob("../../../examples/*.churn")
	recordings, _ := filepath.Glob("../../../../shared/incidents/*/capture")
	for _, path := range append(examples, recordings...) {
		t.Run(strings.TrimLeft(path, "./"), func(t *testing.T) {
			t.Parallel()
			survives(t, read(t, "", path))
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
