package text

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/internal/report/compare"
	"github.com/churnctl/churnctl/internal/report/safetext"
	"github.com/churnctl/churnctl/internal/testutil/fixture"
	"github.com/churnctl/churnctl/internal/testutil/golden"
)

type view func(io.Writer, Options) error

// views returns every kind of output, with suffix after each string of its input.
func views(suffix string) map[string]view {
	side := func(r *report.Report, d *report.Detail) compare.Side {
		fixture.Taint(r, d, suffix)
		return compare.Side{Label: "capture" + suffix, Report: r, Detail: d}
	}
	loop, healthy, blind := side(fixture.Loop()), side(fixture.Healthy()), side(fixture.Inconclusive())
	searched := side(fixture.Searched())
	cause := report.Cause{Name: "busy-loop" + suffix, Title: "A goroutine spins" + suffix, Explanation: "It never waits." + suffix, Fix: "Block."}
	return map[string]view{
		"loop":         func(w io.Writer, o Options) error { return Report(w, loop.Report, o) },
		"verbose":      func(w io.Writer, o Options) error { o.Verbose = true; return Report(w, loop.Report, o) },
		"defect":       func(w io.Writer, o Options) error { return Report(w, searched.Report, o) },
		"defects":      func(w io.Writer, o Options) error { o.Verbose = true; return Report(w, searched.Report, o) },
		"healthy":      func(w io.Writer, o Options) error { return Report(w, healthy.Report, o) },
		"inconclusive": func(w io.Writer, o Options) error { return Report(w, blind.Report, o) },
		"top":          func(w io.Writer, o Options) error { return Top(w, loop.Report, ByOperator, o) },
		"top-narrow":   func(w io.Writer, o Options) error { o.Width = 66; return Top(w, loop.Report, ByOperator, o) },
		"top-clients":  func(w io.Writer, o Options) error { return Top(w, loop.Report, ByClient, o) },
		"top-objects":  func(w io.Writer, o Options) error { return Top(w, loop.Report, ByObject, o) },
		"diff":         func(w io.Writer, o Options) error { return Diff(w, compare.Run(loop, healthy), o) },
		"cause":        func(w io.Writer, o Options) error { return Cause(w, cause, o) },
		"causes":       func(w io.Writer, o Options) error { return Causes(w, []report.Cause{cause}, o) },
		"table": func(w io.Writer, o Options) error {
			return Table(w, []string{"A", "B"}, [][]string{{"日本" + suffix, "1"}, {"", "2"}}, o)
		},
	}
}

func show(t *testing.T, v view, o Options) string {
	t.Helper()
	var out strings.Builder
	if err := v(&out, o); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestGolden(t *testing.T) {
	for name, v := range views("") {
		golden.Check(t, name+".txt", show(t, v, Options{}))
	}
}

func TestColorAddsNothingElse(t *testing.T) {
	sgr := regexp.MustCompile("\x1b\\[[0-9;]+m")
	for name, v := range views("") {
		plain, colored := show(t, v, Options{}), show(t, v, Options{Color: true})
		if plain == colored || plain != sgr.ReplaceAllString(colored, "") {
			t.Errorf("%s in colour:\n%q", name, colored)
		}
	}
}

func TestHostileNamesStayText(t *testing.T) {
	for name, v := range views(fixture.Hostile) {
		out := show(t, v, Options{})
		if out != safetext.Lines(out) || strings.Contains(out, "\n# forged") || !strings.Contains(out, `\x1b[2J`) {
			t.Errorf("%s:\n%q", name, out)
		}
	}
}

func TestAllButCommandsWraps(t *testing.T) {
	all := views("")
	for _, name := range []string{"loop", "verbose", "inconclusive", "diff", "cause"} {
		for line := range strings.Lines(show(t, all[name], Options{Width: 50})) {
			if safetext.Width(line) > 51 && !strings.Contains(line, "`kubectl") && !strings.Contains(line, "churnctl export") {
				t.Errorf("%s: %q is wider than 50 columns", name, line)
			}
		}
	}
}

func TestLargeReportFitsOneScreenAnswerFirst(t *testing.T) {
	r, _ := fixture.Loop()
	f := &r.Findings[0]
	f.Objects[0].Name += strings.Repeat("-long", 9)
	f.Objects[0].Fields[0] = strings.Repeat("nested.", 10) + f.Objects[0].Fields[0]
	for i := range 30 {
		f.Evidence = append(f.Evidence, fmt.Sprintf("Evidence %d %s.", i, strings.Repeat("at length ", 12)))
		f.RootCause = slices.Insert(f.RootCause, 1, fixture.Stack("shop.step:1")...)
		f.HotPath, f.Candidates = append(f.HotPath, f.HotPath[1]), append(f.Candidates, f.Candidates[0])
		r.Processes, r.Missing = append(r.Processes, r.Processes[1]), append(r.Missing, r.Missing[0])
	}
	r.Findings = append(r.Findings, slices.Repeat(r.Findings[1:], 20)...)
	v := func(w io.Writer, o Options) error { return Report(w, r, o) }
	out := show(t, v, Options{})
	lines := strings.Split(strings.TrimSuffix(out, "\n"), "\n")
	if len(lines) > screenLines || !strings.Contains(out, "--verbose") || !strings.Contains(out, r.Findings[0].Fix) {
		t.Errorf("%d lines:\n%s", len(lines), out)
	}
	for _, want := range []string{"shop/widgets-a", "unstable-order", "Widget shop/blue", "status.parts", "manager", "widget.go:90"} {
		if !strings.Contains(strings.Join(lines[:5], "\n"), want) {
			t.Errorf("the first five lines lack %q", want)
		}
	}
	if !strings.Contains(show(t, v, Options{Verbose: true}), "Evidence 29") {
		t.Error("the verbose report leaves out evidence")
	}
}

func TestLongValuesShowWhereTheyDiffer(t *testing.T) {
	pad := strings.Repeat("x", 500)
	before, after := aroundDifference(pad+"OLD"+pad, pad+"NEW"+pad, 60)
	if !strings.Contains(before, "OLD") || !strings.Contains(after, "NEW") || safetext.Width(before) > 60 {
		t.Errorf("got %q and %q", before, after)
	}
}
