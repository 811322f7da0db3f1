//go:build linux

package manual

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/churnctl/churnctl/internal/testutil"
)

const root = "../.."

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func matches(pattern, text string) bool { return regexp.MustCompile(pattern).MatchString(text) }

// pages returns the manual's pages, relative to the root.
func pages(t *testing.T) (names []string) {
	for _, pattern := range []string{"*.md", "docs/*.md", "examples/*.md"} {
		paths, err := filepath.Glob(filepath.Join(root, pattern))
		must(t, err)
		for _, path := range paths {
			names = append(names, path[len(root)+1:])
		}
	}
	return names
}

func commandsOf(t *testing.T, page string) []command {
	text, err := os.ReadFile(filepath.Join(root, page))
	must(t, err)
	return commands(text)
}

func (c command) runs() bool {
	for pattern := range notRun {
		if matches(pattern, c.text) {
			return false
		}
	}
	return !c.named
}

func (c command) row(table []row) int {
	return slices.IndexFunc(table, func(r row) bool { return matches(r.match, c.text) })
}

// This one needs no cluster, and so tells an author at once.
func TestEachCommandHasARow(t *testing.T) {
	for _, page := range pages(t) {
		for _, c := range commandsOf(t, page) {
			if c.runs() && c.row(rows) < 0 {
				t.Errorf("%s:%d: table_test.go says neither what this does nor why it cannot run: %s", page, c.line, c.text)
			}
		}
	}
}

func TestManual(t *testing.T) {
	testutil.Need(t, "helm", "kubectl", "jq", "curl", "grpcurl")
	w := newWorld(t)
	w.runShown(t, "README.md", `^go install `)

	t.Run("the README's report", w.checkSample)

	healthy := w.startOperator(t, "fault-off")
	t.Run("docs/ci.md without the fault", func(t *testing.T) {
		dir := w.folder(t)
		for _, c := range commandsOf(t, "docs/ci.md") {
			if c.runs() {
				w.run(t, dir, c, healthyRows)
			}
		}
		w.keep(t, filepath.Join(dir, "churn.churn"), "after.churn")
	})
	must(t, healthy.Stop())

	w.startOperator(t, "unstable-order")
	w.runShown(t, "docs/operations.md", `^helm install `)
	w.startServers(t)
	for _, page := range pages(t) {
		t.Run(page, func(t *testing.T) {
			t.Parallel()
			dir := w.folder(t)
			for _, c := range commandsOf(t, page) {
				if !c.runs() {
					w.checkSpelling(t, c)
				} else if w.isNew(c) {
					w.run(t, dir, c, rows)
				}
			}
		})
	}
}

func (w *world) checkSample(t *testing.T) {
	out, err := w.shell(t, w.folder(t), w.adapt("churnctl analyze examples/unstable-order.churn --source .")).Output()
	must(t, err)
	for line := range strings.Lines(regexp.MustCompile("Unhealthy: [^`]+").FindAllString(readAll(t, "README.md"), 1)[0]) {
		if !strings.Contains(string(out), line) {
			t.Errorf("the example's report has no line %q", line)
		}
	}
}

// runShown runs a command that later ones build on, as the page shows it.
func (w *world) runShown(t *testing.T, page, pattern string) {
	shown := commandsOf(t, page)
	i := slices.IndexFunc(shown, func(c command) bool { return c.runs() && matches(pattern, c.text) })
	if i < 0 {
		t.Fatalf("%s has no command like %s", page, pattern)
	}
	w.isNew(shown[i])
	if w.run(t, w.folder(t), shown[i], rows); t.Failed() {
		t.FailNow()
	}
}

var outFile = regexp.MustCompile(`(?:--out|^curl -o| >) (\S+)`)

// isNew reports whether c is yet to be run. One that writes a file is, since its page may go on to read that.
func (w *world) isNew(c command) bool {
	_, seen := w.seen.LoadOrStore(w.adapt(c.text), true)
	return !seen || outFile.MatchString(c.text)
}

func (w *world) run(t *testing.T, dir string, c command, table []row) {
	t.Helper()
	i := c.row(table)
	if i < 0 {
		t.Errorf("line %d has no row: %s", c.line, c.text)
		return
	}
	r, script, file := table[i], w.adapt(c.text), ""
	if m := outFile.FindStringSubmatch(script); m != nil {
		file = m[1]
	}
	if matches(`^churnctl .*--duration|/debug/pprof/|^helm `, script) {
		// A Go process serves one CPU profile and one trace at a time, and helm makes one change.
		w.alone.Lock()
		defer w.alone.Unlock()
	}
	if r.then != "" {
		script += " &&\n" + r.then
	}
	log, err := os.Create(filepath.Join(t.TempDir(), "output"))
	must(t, err)
	defer log.Close()
	output := func() string {
		text, _ := os.ReadFile(log.Name())
		if r.stays && file != "" {
			written, _ := os.ReadFile(filepath.Join(dir, file))
			text = append(text, written...)
		}
		return string(text)
	}

	cmd := w.shell(t, dir, script)
	cmd.Env = append(cmd.Env, "OUT="+file, "OUTPUT="+log.Name())
	cmd.Stdout, cmd.Stderr = log, log
	began := time.Now()
	must(t, cmd.Start())
	if r.stays {
		for !matches(r.want, output()) && time.Since(began) < 3*time.Minute {
			time.Sleep(100 * time.Millisecond)
		}
		must(t, cmd.Cancel())
	}
	_ = cmd.Wait()
	t.Logf("%4.1f s  %s", time.Since(began).Seconds(), script)
	if exit := cmd.ProcessState.ExitCode(); !r.stays && exit != r.exit || !matches(r.want, output()) {
		t.Errorf("line %d: %s\nwant exit code %d and %s\ngot exit code %d and:\n%.3000s", c.line, c.text, r.exit, r.want, exit, output())
	}
}

// shell prepares a script as a terminal would run it: Cancel is Ctrl-C.
func (w *world) shell(t *testing.T, dir, script string) *exec.Cmd {
	if matches(`^go (run|install) `, script) {
		script = fmt.Sprintf("cd %q && %s", w.root, script)
	}
	cmd := exec.CommandContext(t.Context(), "bash", "-o", "pipefail", "-c", script)
	cmd.Dir, cmd.Env = dir, append(slices.Clone(w.env), "TMPDIR="+t.TempDir())
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGINT) }
	return cmd
}
