package sampler

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/pprof/profile"

	"github.com/churnctl/churnctl/agent/internal/container"
	"github.com/churnctl/churnctl/agent/internal/perf"
	"github.com/churnctl/churnctl/agent/internal/symbolize"
)

func TestStacksAreSpelledAsGoSpellsThem(t *testing.T) {
	// No goexit, no wrapper of the go statement or of the method, the inlined call, and the frameless leaf's caller.
	want := fmt.Sprintf("main.start:%d main.worker.run:%d main.inlined:%d main.frameless", marked(t, "start"), marked(t, "run"), marked(t, "inlined"))
	for _, flags := range [][2]string{{"exe", "internal"}, {"pie", "internal"}, {"exe", "external"}, {"pie", "external"}} {
		t.Run(flags[0]+" "+flags[1], func(t *testing.T) {
			c := launch(t, build(t, flags[0], flags[1]))
			c.tell("spin")
			before := time.Now()
			r := c.during(t, burst, c.burn)
			elapsed := time.Since(before)
			p, counts := spelled(t, r)
			if r.Samples < 100 || len(p.Timed) != r.Samples || counts[want] < r.Samples*7/10 {
				t.Errorf("want most of %d samples at %s, got %v", r.Samples, want, counts)
			}
			if p.Binary != "spin" || p.Start < before.UnixNano() || p.Duration > elapsed || p.Duration < 100*time.Millisecond {
				t.Errorf("binary %q, start %d, duration %s of %s", p.Binary, p.Start, p.Duration, elapsed)
			}
			for _, s := range p.Timed {
				if s.UnixNano < before.UnixNano() || s.UnixNano > p.Start+int64(p.Duration+time.Millisecond) {
					t.Fatalf("a sample is %s into a profile of %s", time.Duration(s.UnixNano-p.Start), p.Duration)
				}
			}
			if _, err := profile.ParseData(r.Pprof); err != nil {
				t.Errorf("pprof refuses the profile: %v", err)
			}
		})
	}
}

func TestThreadsThatStartLaterAreSampled(t *testing.T) {
	c := launch(t, build(t, "exe", "internal"))
	r := c.during(t, burst, func(ctx context.Context) {
		c.tell("threads")
		c.burn(ctx)
		c.burn(ctx)
	})
	_, counts := spelled(t, r)
	late := 0
	for stack, n := range counts {
		if strings.Contains(stack, "main.late:") {
			late += n
		}
	}
	if late < 100 {
		t.Errorf("%d samples of the new thread in %v", late, counts)
	}
}

func TestRoutineSamplesStandForTheRestsToo(t *testing.T) {
	c := launch(t, build(t, "exe", "internal"))
	c.tell("spin")
	r, err := c.profile(t.Context(), routine, 2*time.Second)
	check(t, err)
	p, _ := spelled(t, r)
	var total time.Duration
	for _, s := range p.Samples {
		total += time.Duration(s.Value)
	}
	// One thread spins, so clocks that never rested would give up to a whole duration's worth of periods.
	if sampled := time.Duration(r.Samples) * routine.Period; r.Samples == 0 || sampled > p.Duration/2 || total < 2*sampled || total > 3*p.Duration/2 {
		t.Errorf("%d samples stand for %s of CPU in %s", r.Samples, total, p.Duration)
	}
}

func TestAProfileEndsWithItsProgram(t *testing.T) {
	for name, end := range map[string]func(*child){
		"exit": func(c *child) { _ = c.cmd.Process.Kill() },
		"exec": func(c *child) { fmt.Fprintln(c.in, "exec") },
	} {
		t.Run(name, func(t *testing.T) {
			c := launch(t, build(t, "exe", "internal"))
			c.tell("spin")
			r := c.during(t, burst, func(ctx context.Context) {
				c.burn(ctx)
				c.burn(ctx)
				end(c)
				<-ctx.Done()
			})
			if !r.Ended || r.Samples < 100 || !slices.ContainsFunc(r.Gaps, func(g Gap) bool { return strings.Contains(g.Reason, "ended") }) {
				t.Errorf("ended %v, %d samples, gaps %v", r.Ended, r.Samples, r.Gaps)
			}
		})
	}
}

// A second child stands for whoever has got a thread's ID between the listing and the opening.
func TestAnotherProcesssThreadIsNotSampled(t *testing.T) {
	path := build(t, "exe", "internal")
	ours, other := launch(t, path), launch(t, path)
	session := &perf.Session{Options: routine.Options}
	defer session.Close()
	id := other.cmd.Process.Pid
	err := session.Follow(id, func() bool { return ours.Has(id) })
	if errors.Is(err, perf.ErrRefused) {
		check(t, err)
	}
	if !errors.Is(err, perf.ErrGone) || session.Active() {
		t.Errorf("got %v, active %v", err, session.Active())
	}
}

func TestLostSamplesAreAGap(t *testing.T) {
	c := launch(t, build(t, "exe", "internal"))
	c.tell("spin")
	// The reader stalls in its first round, while the smallest buffer overflows.
	stall := firstRound{t.Context(), sync.OnceFunc(func() { c.burn(t.Context()) })}
	r, err := c.profile(stall, pace{Options: perf.Options{Period: 100 * time.Microsecond, Buffer: os.Getpagesize()}, round: burst.round}, time.Second)
	check(t, err)
	if len(r.Gaps) == 0 || r.Gaps[0].Count < 500 || !strings.Contains(r.Gaps[0].Reason, "dropped") {
		t.Errorf("gaps %v", r.Gaps)
	}
}

func TestAProgramThatIsNotGoIsNamed(t *testing.T) {
	cmd := exec.Command("/bin/sleep", "600")
	check(t, cmd.Start())
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
	process, err := container.Open(container.Proc, cmd.Process.Pid)
	check(t, err)
	defer process.Close()
	if _, err := New().open(process, ""); !errors.Is(err, symbolize.ErrNotGo) || !strings.Contains(err.Error(), "the container runs") {
		t.Errorf("got %v", err)
	}
}
