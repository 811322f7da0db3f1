package cli

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"strings"
	"testing"
	"testing/synctest"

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

func TestInterruptQuitsWhileStandardInputIsSilent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stdin, writer := io.Pipe()
		defer writer.Close()
		signals := make(chan os.Signal, 1)
		go func() {
			synctest.Wait()
			signals <- os.Interrupt
		}()
		if code := newApp(stdin, io.Discard, io.Discard).run([]string{"analyze", "-"}, signals); code != exitInterrupted {
			t.Errorf("exit code %d", code)
		}
	})
}
