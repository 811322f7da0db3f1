package server

import (
	"flag"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/churnctl/churnctl/internal/analysis"
	"github.com/churnctl/churnctl/internal/analysis/capture"
	"github.com/churnctl/churnctl/internal/files"
	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/internal/testutil"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

var bundles = flag.String("bundles", "../examples/*.churn", "captures of one loop each, for the real analysis")

func analyse(records []*churnv1.Record) *report.Report {
	b := capture.NewBuilder()
	for _, r := range records {
		check(b.Add(r))
	}
	found, _ := analysis.Run(b.Capture())
	return found
}

// recently reads a capture, and moves it to the last minutes by the collector's clock.
func recently(t *testing.T, path string) (records []*churnv1.Record) {
	var latest int64
	check(files.Read(t.Context(), []string{path}, nil, func(r *churnv1.Record) error {
		records, latest = append(records, r), max(latest, r.GetTimeUnixNano())
		return nil
	}))
	shift := time.Now().Add(-time.Minute).UnixNano() - latest
	move := func(at *int64) {
		if *at != 0 {
			*at += shift
		}
	}
	for _, r := range records {
		move(&r.TimeUnixNano)
		switch s := r.GetSignal().(type) {
		case *churnv1.Record_Coverage:
			move(&s.Coverage.EndUnixNano)
		case *churnv1.Record_Trace:
			move(&s.Trace.StartUnixNano)
		case *churnv1.Record_Logs:
			for _, line := range s.Logs.GetLines() {
				move(&line.TimeUnixNano)
			}
		}
	}
	return records
}

func TestRealAnalysis(t *testing.T) {
	paths := must(filepath.Glob(*bundles))
	if len(paths) == 0 {
		t.Fatalf("nothing matches %s", *bundles)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			records := recently(t, path)
			want := analyse(records).Findings[0]
			s := start(t, config{
				AnalysisPeriod: time.Second, AnalysisWindow: time.Hour,
				TokenFile: tokenFile(t, "admin read,write", "tenant read "+want.Namespace),
			})
			admin := s.dial(token("admin"))
			check(upload(admin, records...))
			var in *churnv1.Incident
			testutil.Eventually(t, "the loop is an incident", func() bool {
				for _, in = range listIncidents(admin) {
					if in.GetFingerprint() == want.Fingerprint && in.GetHasEvidence() {
						return true
					}
				}
				return false
			})
			if in.GetCause() != want.Cause || in.GetPod() != want.Pod || in.GetImage() == "" || in.GetEndUnixNano() != 0 {
				t.Errorf("incident: %v", in)
			}
			evidence := &churnv1.QueryRequest{Incident: want.Fingerprint}
			got := analyse(must(query(admin, evidence))).Findings[0]
			if got.Fingerprint != want.Fingerprint || len(got.RootCause) == 0 || got.RootCause[len(got.RootCause)-1] != want.RootCause[len(want.RootCause)-1] {
				t.Errorf("the evidence gives %s at %v, want %s at %v", got.Cause, got.RootCause, want.Cause, want.RootCause)
			}
			if page := s.get("/incidents/"+want.Fingerprint, token("admin")); page.code != 200 || !strings.Contains(page.body, want.Objects[0].Name) {
				t.Errorf("the report answers %d without the object", page.code)
			}

			// Put the loop's objects where the operator's owner may not look.
			for _, r := range records {
				if o := r.GetChange().GetObject(); o != nil {
					o.Namespace = "elsewhere"
				}
			}
			s = start(t, config{TokenFile: s.TokenFile})
			check(upload(s.dial(token("admin")), records...))
			narrowed := analyse(must(query(s.dial(token("tenant")), nil)))
			if narrowed.Verdict != report.Inconclusive || !strings.Contains(strings.Join(narrowed.Missing, " "), "records.churnctl.io") {
				t.Errorf("a tenant who cannot see the loop gets %s: %s %q", narrowed.Verdict, narrowed.Summary, narrowed.Missing)
			}
		})
	}
}
