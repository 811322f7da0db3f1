package analysis_test

import (
	"fmt"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/churnctl/churnctl/internal/analysis"
	"github.com/churnctl/churnctl/internal/extract/sample"
	"github.com/churnctl/churnctl/internal/files/mask"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// When this fails, the analysis reads something that an export masks or that an agent does not send.
func TestEveryScenarioSurvivesMaskingAndSampling(t *testing.T) {
	analysis.EachScenario(t, func(t *testing.T, records []*churnv1.Record) {
		diagnosis := func(records []*churnv1.Record) []string {
			r := analysis.Analyse(t, records)
			lines := []string{string(r.Verdict)}
			for _, f := range r.Findings {
				lines = append(lines, fmt.Sprint(f.Cause, f.Confidence, f.Pod, len(f.Objects), len(f.Evidence), f.RootCause))
			}
			return lines
		}
		want := diagnosis(records)
		for how, changed := range map[string][]*churnv1.Record{
			"masked":     masked(t, records, mask.Options{}),
			"anonymized": masked(t, records, mask.Options{Anonymize: true}),
			"sampled":    sampled(t, records),
		} {
			if got := diagnosis(changed); !slices.Equal(got, want) {
				t.Errorf("%s: %q, want %q", how, got, want)
			}
		}
	})
}

func masked(t *testing.T, records []*churnv1.Record, o mask.Options) (out []*churnv1.Record) {
	m := mask.New(o, func(r *churnv1.Record) error {
		out = append(out, r)
		return nil
	})
	for _, r := range records {
		if err := m.Add(r); err != nil {
			t.Fatal(err)
		}
	}
	if err := m.Close(); err != nil {
		t.Fatal(err)
	}
	return out
}

func sampled(t *testing.T, records []*churnv1.Record) (out []*churnv1.Record) {
	for _, r := range records {
		if r = proto.CloneOf(r); r.GetObject() != nil {
			if err := sample.Reduce(r.GetObject()); err != nil {
				t.Fatal(err)
			}
		}
		out = append(out, r)
	}
	return out
}
