package live

import (
	"testing"

	"github.com/churnctl/churnctl/internal/analysis"
	"github.com/churnctl/churnctl/internal/analysis/capture"
	"github.com/churnctl/churnctl/internal/files"
	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/internal/testutil/laws"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// checkLaws holds a bundle to the laws of the analysis. They analyse many variants
// of it, so they run in this process and not in the built program.
func checkLaws(t testing.TB, bundle string) {
	t.Helper()
	var records []*churnv1.Record
	check(t, files.Read(t.Context(), []string{bundle}, nil, func(r *churnv1.Record) error {
		records = append(records, r)
		return nil
	}))
	laws.Check(t, analyzeRecords, records)
}

func analyzeRecords(t testing.TB, records []*churnv1.Record) *report.Report {
	t.Helper()
	builder := capture.NewBuilder()
	for _, r := range records {
		check(t, builder.Add(r))
	}
	r, _ := analysis.Run(builder.Capture())
	return r
}
