package live

import (
	"bytes"
	"encoding/json"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/lab/cluster"
)

// command is a built program that a test has started.
type command struct {
	*cluster.Process
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr buffer
}

// launch starts a program with an empty home, and with no kubeconfig but the given one.
func launch(t *testing.T, name, kubeconfig string, args ...string) *command {
	t.Helper()
	cmd := exec.Command(program(t, name), args...)
	cmd.Dir = t.TempDir()
	cmd.Env = []string{"HOME=" + cmd.Dir, "TMPDIR=" + cmd.Dir}
	if kubeconfig != "" {
		cmd.Env = append(cmd.Env, "KUBECONFIG="+kubeconfig)
	}
	return startCommand(t, cmd)
}

func startCommand(t *testing.T, cmd *exec.Cmd) *command {
	t.Helper()
	c := &command{t: t, cmd: cmd}
	c.cmd.Stdout, c.cmd.Stderr = &c.stdout, &c.stderr
	var err error
	c.Process, err = cluster.StartProcess(c.cmd)
	check(t, err)
	t.Cleanup(c.Kill)
	return c
}

func churnctl(t *testing.T, kubeconfig string, args ...string) *command {
	t.Helper()
	return launch(t, "churnctl", kubeconfig, args...)
}

// exitCode waits for the end.
func (c *command) exitCode() int {
	c.t.Helper()
	select {
	case <-c.Done():
	case <-time.After(duration + patience):
		c.t.Fatalf("%v does not end:\n%s", c.cmd.Args, &c.stderr)
	}
	return c.cmd.ProcessState.ExitCode()
}

// output waits for a successful end.
func (c *command) output() string {
	c.t.Helper()
	if code := c.exitCode(); code != 0 {
		c.t.Fatalf("%v: exit code %d\n%s", c.cmd.Args[1:], code, &c.stderr)
	}
	return c.stdout.String()
}

func (c *command) report() *report.Report {
	c.t.Helper()
	var r report.Report
	check(c.t, json.Unmarshal([]byte(c.output()), &r))
	if r.Capture != "" {
		keep(c.t, r.Capture)
	}
	return &r
}

// awaitProgress waits for words on standard error.
func (c *command) awaitProgress(words string) {
	c.t.Helper()
	eventually(c.t, words, 20*time.Millisecond, func() bool {
		ended := c.ended()
		said := strings.Contains(c.stderr.String(), words)
		if ended && !said {
			c.t.Fatalf("%v ended without saying %q:\n%s", c.cmd.Args[1:], words, &c.stderr)
		}
		return said
	})
}

func (c *command) ended() bool {
	select {
	case <-c.Done():
		return true
	default:
		return false
	}
}

// buffer may be read while a program writes to it.
type buffer struct {
	mu sync.Mutex
	b  bytes.Buffer
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.b.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.b.String()
}
