package cli

import (
	"strings"
	"testing"

	"github.com/churnctl/churnctl/internal/files/mask"
	"github.com/churnctl/churnctl/internal/report"
)

func TestADiagnosisThatMaskingChangedIsTold(t *testing.T) {
	loop := &report.Report{Verdict: report.Unhealthy, Findings: []report.Finding{{Cause: "field-fight"}}}
	const told = "Masking changed the diagnosis from field-fight to healthy"
	for exported, want := range map[*report.Report]bool{loop: false, {Verdict: report.Healthy}: true} {
		lines := strings.Join(keptLines(mask.Result{Source: loop}, exported, false), "\n")
		if strings.Contains(lines, "Masking changed") != want || want && !strings.Contains(lines, told) {
			t.Errorf("for an export that is %s, got:\n%s", exported.Verdict, lines)
		}
	}
}
