package live

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/churnctl/churnctl/internal/extract/stacks"
	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/lab/scenario"
)

// finding is what a report must say. What is left empty is not checked.
type finding struct {
	cause string
	// in is the workload to blame: the Operator by default.
	in string
	// object is Kind/name, or the start of that. field and writers are that object's.
	object, field string
	writers       []string
	// line names the "guilty:" comment at which the root-cause path ends, and via one on the way there.
	line, via string
	// function is on the root-cause path, and hot on the hot path.
	function, hot string
	// says is a regular expression for the finding's prose.
	says string
	// optional findings are true, and a report is as good without them.
	optional bool
	// follows marks a consequence, which may not come first.
	follows bool
}

// expect checks that a report has these findings and no other. None means healthy.
func expect(t testing.TB, r *report.Report, want ...finding) {
	t.Helper()
	defer func() {
		if t.Failed() {
			t.Log(describe(r))
		}
	}()
	verdict := report.Unhealthy
	if len(want) == 0 {
		verdict = report.Healthy
	}
	if r.Verdict != verdict {
		t.Errorf("verdict %s, want %s", r.Verdict, verdict)
		return
	}
	if len(r.Processes) == 0 {
		t.Error("no process was captured")
	}
	rest := slices.Clone(r.Findings)
	for _, w := range want {
		i := slices.IndexFunc(rest, func(f report.Finding) bool { return f.Cause == w.cause })
		if i < 0 {
			if !w.optional {
				t.Errorf("no %s finding", w.cause)
			}
			continue
		}
		if w.follows && r.Findings[0].Cause == w.cause {
			t.Errorf("%s comes before its source", w.cause)
		}
		w.check(t, rest[i])
		rest = slices.Delete(rest, i, i+1)
	}
	for _, f := range rest {
		t.Errorf("false accusation: %s: %s", f.Cause, f.Summary)
	}
}

func (w finding) check(t testing.TB, f report.Finding) {
	t.Helper()
	wrong := func(format string, args ...any) {
		t.Helper()
		t.Errorf(w.cause+": "+format, args...)
	}
	if in := cmp.Or(w.in, scenario.Operator); !strings.HasPrefix(f.Pod, in+"-") {
		wrong("blames pod %q, want one of %s", f.Pod, in)
	}
	if w.object != "" {
		i := slices.IndexFunc(f.Objects, func(o report.Object) bool { return strings.HasPrefix(o.Kind+"/"+o.Name, w.object) })
		if i < 0 {
			wrong("does not name %s", w.object)
		} else {
			o := f.Objects[i]
			if w.field != "" && !slices.ContainsFunc(o.Fields, func(field string) bool { return strings.Contains(field, w.field) }) {
				wrong("fields %q, want %s", o.Fields, w.field)
			}
			if w.writers != nil && !slices.Equal(slices.Sorted(slices.Values(o.Writers)), w.writers) {
				wrong("writers %q, want %q", o.Writers, w.writers)
			}
		}
	}
	if w.line != "" {
		if lines := guilty(t, w.line); len(f.RootCause) == 0 || !slices.Contains(lines, place(f.RootCause[len(f.RootCause)-1])) {
			wrong("the root-cause path does not end at %v", lines)
		}
	}
	if w.via != "" {
		if lines := guilty(t, w.via); !slices.ContainsFunc(f.RootCause, func(frame stacks.Frame) bool { return slices.Contains(lines, place(frame)) }) {
			wrong("the root-cause path does not go through %v", lines)
		}
	}
	if w.function != "" && !slices.ContainsFunc(f.RootCause, func(frame stacks.Frame) bool { return strings.HasSuffix(frame.Function, w.function) }) {
		wrong("%s is not on the root-cause path", w.function)
	}
	if w.hot != "" && !slices.ContainsFunc(f.HotPath, func(frame report.HotFrame) bool { return strings.HasSuffix(frame.Function, w.hot) }) {
		wrong("%s is not on the hot path", w.hot)
	}
	if prose := strings.Join(append([]string{f.Summary, f.Fix, f.Mitigation}, f.Evidence...), "\n"); !regexp.MustCompile(w.says).MatchString(prose) {
		wrong("does not say %q", w.says)
	}
	if f.Summary == "" || f.Fix == "" || len(f.Evidence) == 0 {
		wrong("lacks a summary, a fix or evidence")
	}
}

func place(f stacks.Frame) string { return fmt.Sprintf("%s:%d", filepath.Base(f.File), f.Line) }

// guilty returns the lines of the operator's source that bear a mark, as file:line.
func guilty(t testing.TB, mark string) (lines []string) {
	t.Helper()
	files, err := filepath.Glob("../../lab/operator/*/*.go")
	check(t, err)
	for _, file := range files {
		source, err := os.ReadFile(file)
		check(t, err)
		for i, line := range strings.Split(string(source), "\n") {
			if strings.HasSuffix(line, "// guilty: "+mark) {
				lines = append(lines, fmt.Sprintf("%s:%d", filepath.Base(file), i+1))
			}
		}
	}
	if len(lines) == 0 {
		t.Fatalf("no line is marked %q", mark)
	}
	return lines
}

// notes returns what a report says beside its findings.
func notes(r *report.Report) string {
	return strings.Join(slices.Concat([]string{r.Summary}, r.Missing, r.Remarks), "\n")
}

func expectText(t testing.TB, what, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(text) {
			t.Errorf("%s: no match for %q in:\n%s", what, pattern, text)
		}
	}
}

// describe is a report in short, for a failed test's log.
func describe(r *report.Report) string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s: %s\n", r.Verdict, notes(r))
	for _, f := range r.Findings {
		objects, _ := json.Marshal(f.Objects[:min(len(f.Objects), 2)])
		fmt.Fprintf(&b, "%s (%s) in %q: %s\n  %s\n  path:", f.Cause, f.Confidence, f.Pod, f.Summary, objects)
		for _, frame := range f.RootCause {
			fmt.Fprint(&b, " ", place(frame))
		}
		fmt.Fprintf(&b, " (%s; %d other candidates)\n  %s\n", f.Basis, len(f.Candidates), strings.Join(f.Evidence, "\n  "))
	}
	for _, p := range r.Processes {
		fmt.Fprintf(&b, "%s: %.2f cores, %.1f reconciles/s, %s\n", p.Pod, p.Cores, p.PassesPerSecond, strings.Join(p.Signals, ", "))
	}
	return b.String()
}
