//go:build node

package node

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/lab/scenario"
)

// patience is how long anything may take on a starved machine.
const patience = 4 * time.Minute

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, check func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
		time.Sleep(time.Second)
	}
}

// steps returns a way to run subtests that build on one another, so that the first failure ends them.
func steps(t *testing.T) func(string, func(*testing.T)) {
	return func(name string, step func(*testing.T)) {
		if !t.Run(name, step) {
			t.FailNow()
		}
	}
}

// try runs a command line as a user would. Its error holds what the command printed.
func try(script string) (stdout string, err error) {
	// A test's own context ends before its cleanups run.
	ctx, cancel := context.WithTimeout(context.Background(), 2*patience)
	defer cancel()
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, "bash", "-e", "-o", "pipefail", "-c", script)
	cmd.Stderr, cmd.WaitDelay = &stderr, time.Second
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s%s", script, err, out, &stderr)
	}
	return string(out), err
}

func sh(t *testing.T, script string) string {
	t.Helper()
	out, err := try(script)
	must(t, err)
	return strings.TrimSpace(out)
}

func matches(text string, patterns ...string) error {
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(text) {
			return fmt.Errorf("no match for %q in:\n%s", pattern, text)
		}
	}
	return nil
}

// prints checks that a command succeeds, and what it prints.
func prints(script string, patterns ...string) error {
	out, err := try(script)
	if err != nil {
		return err
	}
	return matches(out, patterns...)
}

// refuses checks that a command fails, and what it says.
func refuses(script string, patterns ...string) error {
	out, err := try("exec 2>&1; " + script)
	if err == nil {
		return fmt.Errorf("%s succeeded:\n%s", script, out)
	}
	return matches(out, patterns...)
}

// operator is a scenario, whose operator has one pod.
type operator struct {
	*scenario.Run
	pod, ip string
}

func start(t *testing.T, name string, options scenario.Options) operator {
	t.Helper()
	run, err := lab.Start(t.Context(), name, options)
	must(t, err)
	t.Cleanup(func() { must(t, run.Stop()) })
	pod := run.Pods[scenario.Operator][0]
	return operator{run, pod.Name, pod.IP}
}

// finding is what a report must say.
type finding struct {
	cause string
	in    operator
	// withLine asks for the line that the lab's operator marks as guilty of that cause.
	withLine bool
}

func decode(out string, err error) (*report.Report, error) {
	r := &report.Report{}
	if err != nil {
		return nil, err
	}
	return r, json.Unmarshal([]byte(out), r)
}

// errAccused is a finding that is false, which no longer capture can excuse.
var errAccused = errors.New("a false finding")

// check tells whether a report has these findings and no other.
func check(r *report.Report, want ...finding) (err error) {
	defer func() {
		if err != nil {
			text, _ := json.MarshalIndent(r, "", " ")
			err = fmt.Errorf("%w (%s)\n%.8000s", err, r.Summary, text)
		}
	}()
	for _, f := range r.Findings {
		// A writer whose pod is not known yet accuses nobody.
		if !slices.ContainsFunc(want, func(w finding) bool { return w.cause == f.Cause && (f.Pod == "" || f.Pod == w.in.pod) }) {
			return fmt.Errorf("%w, %s of %s", errAccused, f.Cause, f.Pod)
		}
	}
	for _, w := range want {
		i := slices.IndexFunc(r.Findings, func(f report.Finding) bool { return f.Pod == w.in.pod && f.Namespace == w.in.Namespace })
		if i < 0 {
			return fmt.Errorf("no %s of %s", w.cause, w.in.pod)
		}
		if w.withLine && !endsAtGuiltyLine(r.Findings[i]) {
			return fmt.Errorf("%s is not traced to its line", w.cause)
		}
	}
	if len(r.Findings) != len(want) {
		return fmt.Errorf("%d findings, want %d", len(r.Findings), len(want))
	}
	return nil
}

func endsAtGuiltyLine(f report.Finding) bool {
	if len(f.RootCause) == 0 {
		return false
	}
	last := f.RootCause[len(f.RootCause)-1]
	source, _ := os.ReadFile(filepath.Join(root, "lab/operator/controllers", filepath.Base(last.File)))
	lines := strings.Split(string(source), "\n")
	return last.Line > 0 && last.Line <= len(lines) && strings.HasSuffix(lines[last.Line-1], "// guilty: "+f.Cause)
}

// diagnose runs a command that prints a report, until the report is complete. A false finding fails at once.
func diagnose(t *testing.T, script string, want ...finding) (r *report.Report) {
	t.Helper()
	eventually(t, func() (err error) {
		if r, err = decode(try(script + " -o json")); err == nil {
			err = check(r, want...)
		}
		if errors.Is(err, errAccused) {
			t.Fatal(err)
		}
		return err
	})
	return r
}

func prose(f report.Finding) string {
	return strings.Join(append([]string{f.Summary, f.Fix, f.Mitigation}, f.Evidence...), "\n")
}

func notes(r *report.Report) string {
	return strings.Join(slices.Concat([]string{r.Summary}, r.Missing, r.Remarks), "\n")
}
