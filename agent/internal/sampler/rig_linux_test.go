package sampler

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/churnctl/churnctl/agent/internal/container"
	"github.com/churnctl/churnctl/agent/internal/perf"
	"github.com/churnctl/churnctl/internal/extract/stacks"
)

const patience = 2 * time.Minute

var (
	binDir string
	builds sync.Map
)

func TestMain(m *testing.M) {
	var err error
	if binDir, err = os.MkdirTemp("", "churn-sampler-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(binDir)
	m.Run()
}

func check(t *testing.T, err error) {
	t.Helper()
	if errors.Is(err, perf.ErrRefused) && os.Getenv("CI") == "" {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// build links testdata/spin, stripped, once for each set of flags. $SPIN_GO names another release's go command.
func build(t *testing.T, mode, link string) string {
	t.Helper()
	if _, err := exec.LookPath("gcc"); err != nil && link == "external" && os.Getenv("CI") == "" {
		t.Skip("linking externally takes gcc")
	}
	path := filepath.Join(binDir, mode+"-"+link, "spin")
	once, _ := builds.LoadOrStore(path, sync.OnceValue(func() error {
		cmd := exec.Command("go", "build", "-buildmode="+mode, "-ldflags=-s -w -linkmode="+link, "-o", path, "testdata/spin/main.go")
		if other := os.Getenv("SPIN_GO"); other != "" {
			cmd.Path, cmd.Env = other, append(os.Environ(), "GO111MODULE=off")
		}
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%w\n%s", err, out)
		}
		return nil
	}))
	check(t, once.(func() error)())
	return path
}

// child is a process that a test started, opened for sampling.
type child struct {
	*program
	cmd *exec.Cmd
	in  io.Writer
	out *bufio.Scanner
}

func launch(t *testing.T, path string) *child {
	t.Helper()
	c := &child{cmd: exec.Command(path)}
	c.cmd.Env = []string{"GOMAXPROCS=2"}
	var err error
	c.in, err = c.cmd.StdinPipe()
	check(t, err)
	out, err := c.cmd.StdoutPipe()
	check(t, err)
	check(t, c.cmd.Start())
	t.Cleanup(func() { _, _ = c.cmd.Process.Kill(), c.cmd.Wait() })
	c.out = bufio.NewScanner(out)
	c.out.Scan()
	process, err := container.Open(container.Proc, c.cmd.Process.Pid)
	check(t, err)
	t.Cleanup(process.Close)
	c.program, err = New().open(process, "")
	check(t, err)
	t.Cleanup(func() { c.file.Close() })
	return c
}

func (c *child) tell(command string) {
	fmt.Fprintln(c.in, command)
	c.out.Scan()
}

// burn waits until the child has used 0.3 s more of CPU.
func (c *child) burn(ctx context.Context) {
	from, err := c.State()
	for now := from; err == nil && now.CPU < from.CPU+30 && ctx.Err() == nil; now, err = c.State() {
		time.Sleep(10 * time.Millisecond)
	}
}

// firstRound is a context that tells when the sampler first looks at it, which is when it has attached.
type firstRound struct {
	context.Context
	attached func()
}

func (c firstRound) Err() error {
	c.attached()
	return c.Context.Err()
}

// during samples the child for as long as f takes.
func (c *child) during(t *testing.T, o pace, f func(context.Context)) *Result {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	var wg sync.WaitGroup
	defer wg.Wait()
	defer cancel()
	r, err := c.profile(firstRound{ctx, sync.OnceFunc(func() { wg.Go(func() { f(ctx); cancel() }) })}, o, time.Hour)
	check(t, err)
	return r
}

// spelled counts a result's samples by stack, as in "main.a:12 main.b".
func spelled(t *testing.T, r *Result) (*stacks.Profile, map[string]int) {
	t.Helper()
	table, counts := stacks.NewTable(), map[string]int{}
	p, err := table.AddProfile(r.Pprof)
	check(t, err)
	for _, s := range p.Timed {
		var names []string
		for _, f := range table.Frames(s.Stack) {
			names = append(names, fmt.Sprintf("%s:%d", f.Function, f.Line))
		}
		stack := strings.Join(names, " ")
		counts[stack[:strings.LastIndexByte(stack, ':')]]++
	}
	return p, counts
}

func marked(t *testing.T, mark string) int {
	source, err := os.ReadFile("testdata/spin/main.go")
	check(t, err)
	return 1 + slices.IndexFunc(strings.Split(string(source), "\n"), func(line string) bool { return strings.HasSuffix(line, "// mark: "+mark) })
}
