package cli

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/churnctl/churnctl/internal/report"
)

func TestJSONIsSafeOnATerminalAndLosesNothing(t *testing.T) {
	const hostile = "<b>\x1b[2J\u009b2J\u202e\x7f é"
	var b bytes.Buffer
	if err := writeJSON(&b, &report.Report{Summary: hostile, Findings: []report.Finding{{Objects: []report.Object{{}}}}}); err != nil {
		t.Fatal(err)
	}
	if strings.ContainsAny(b.String(), "\x1b\u009b\u202e\x7f") || strings.Contains(b.String(), "null") {
		t.Errorf("wrote %q", b.String())
	}
	var back report.Report
	if err := json.Unmarshal(b.Bytes(), &back); err != nil || back.Summary != hostile {
		t.Errorf("read back %q, %v", back.Summary, err)
	}
}
