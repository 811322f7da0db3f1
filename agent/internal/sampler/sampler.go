// Package sampler takes CPU profiles of a Go program in a container on this
// node, without the program's help and without stopping or changing it.
package sampler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"time"

	"github.com/churnctl/churnctl/agent/internal/container"
	"github.com/churnctl/churnctl/agent/internal/perf"
	"github.com/churnctl/churnctl/agent/internal/symbolize"
)

// An odd rate falls in step with no timer. This one catches the encoding of a
// request, which takes some tens of microseconds, once in a few reconciles.
const period = time.Second / 1999

// pace is how a profile is taken: in rounds, with rests of about that length between them.
// A new thread or an exit is noticed after each round.
type pace struct {
	perf.Options
	round, rest time.Duration
}

var (
	routine = pace{perf.Options{Period: period, Buffer: 64 << 10}, 20 * time.Millisecond, 480 * time.Millisecond}
	burst   = pace{perf.Options{Period: period, Buffer: 256 << 10}, 50 * time.Millisecond, 0}
)

// Sampler is safe for concurrent use.
type Sampler struct {
	proc    string
	symbols *symbolize.Cache
}

// New returns a sampler for the processes in this PID namespace.
func New() *Sampler { return &Sampler{proc: container.Proc, symbols: symbolize.NewCache()} }

// Request says what to sample.
type Request struct {
	ContainerID string
	// Image is the image's digest, if known. Containers of one image share their symbols.
	Image    string
	Duration time.Duration
	// Burst says that detail matters more than cost.
	Burst bool
}

// Result is a profile, and what it lacks.
type Result struct {
	// Pprof is gzipped. Each sample has the numeric label "time", in Unix nanoseconds.
	Pprof   []byte
	Start   time.Time
	Samples int
	// Ended says that the process exited or ran another program, which cut the profile short.
	Ended bool
	Gaps  []Gap
}

// Gap is something that a profile lacks. Count is of samples, where that is known.
type Gap struct {
	Count          uint64
	Reason, Advice string
}

// Profile samples the container's busiest Go process. If ctx ends first, it returns what it has.
func (s *Sampler) Profile(ctx context.Context, r Request) (*Result, error) {
	processes, err := container.Processes(s.proc, r.ContainerID)
	if err != nil {
		return nil, err
	}
	defer func() {
		for _, p := range processes {
			p.Close()
		}
	}()
	options := routine
	if r.Burst {
		options = burst
	}
	for _, p := range processes {
		found, failure := s.open(p, cmp.Or(r.Image, r.ContainerID))
		if failure == nil {
			defer found.file.Close()
			return found.profile(ctx, options, r.Duration)
		}
		// That a shell beside it is not Go says less than why the operator could not be read.
		if err == nil || errors.Is(err, symbolize.ErrNotGo) && !errors.Is(failure, container.ErrEnded) {
			err = failure
		}
	}
	return nil, err
}

// program is a process and the Go binary that it runs.
type program struct {
	*container.Process
	state  container.State
	path   string
	file   *os.File
	binary *symbolize.Binary
}

func (s *Sampler) open(process *container.Process, origin string) (*program, error) {
	p := &program{Process: process}
	var err error
	if p.state, err = p.State(); err != nil {
		return nil, err
	}
	if p.file, p.path, err = p.Executable(); errors.Is(err, fs.ErrPermission) {
		return nil, errors.New("the process's binary may not be read: that takes root with the capability SYS_PTRACE, and DAC_READ_SEARCH if only its owner may read it")
	} else if err != nil {
		return nil, container.ErrEnded
	}
	info, err := p.file.Stat()
	if err == nil {
		p.binary, err = s.symbols.Open(p.file, info.Size(), origin)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("the container runs %q, and %w", p.path, err), p.file.Close())
	}
	return p, nil
}

func (p *program) profile(ctx context.Context, options pace, d time.Duration) (*Result, error) {
	session := &perf.Session{Options: options.Options}
	defer session.Close()
	missed := p.follow(session)
	if missed != nil && !session.Active() {
		return nil, missed
	}
	r := &Result{Start: time.Now()}
	taken := newRecording(p.binary, p.state.CodeEnd-p.binary.CodeEnd())
	var length, rested time.Duration
	for length < d && !r.Ended && ctx.Err() == nil {
		session.Wait(min(options.round, d-length))
		before := len(taken.samples)
		session.Drain(taken.add)
		session.Ignore(taken.monitor)
		length = time.Since(r.Start)
		switch now, err := p.State(); {
		case err != nil || now.CodeEnd == 0:
			r.Ended = true
		case now.CodeEnd != p.state.CodeEnd || now.StackStart != p.state.StackStart:
			// The latest samples may be of the next program, whose addresses mean something else.
			r.Ended, taken.samples = true, taken.samples[:before]
		case options.rest > 0:
			// An event costs its thread at each context switch, whatever its period, and even while it is disabled.
			session.Close()
			began := time.Now()
			// Rests of random length fall in step with none of the process's own periods.
			select {
			case <-time.After(min(time.Duration((0.5+rand.Float64())*float64(options.rest)), d-length)):
			case <-ctx.Done():
			}
			rested, length = rested+time.Since(began), time.Since(r.Start)
			fallthrough
		default:
			missed = cmp.Or(p.follow(session), missed)
		}
	}
	r.note(session.Close(), taken.dropped, missed, session.UserOnly)
	weight := options.Period
	if rested > 0 && len(taken.samples) > 0 {
		// Each round cuts off part of a period. The clocks' count makes up for it, unless it holds system calls that the samples lack.
		if !session.UserOnly {
			weight = session.CPU / time.Duration(len(taken.samples))
		}
		// A sample also stands for the time at rest.
		weight = time.Duration(float64(weight) * float64(length) / float64(length-rested))
	}
	r.Samples, r.Pprof = len(taken.samples), taken.encode(p.path, r.Start, length, weight)
	if err := p.binary.Err(); err != nil {
		return nil, fmt.Errorf("the container runs %q, and %w", p.path, err)
	}
	return r, nil
}

// follow takes on the threads that are new, and returns why it could not take one.
func (p *program) follow(session *perf.Session) error {
	for _, id := range p.Threads() {
		if err := session.Follow(id, func() bool { return p.Has(id) }); err != nil && !errors.Is(err, perf.ErrGone) {
			return err
		}
	}
	return nil
}

func (r *Result) note(lost, dropped uint64, missed error, userOnly bool) {
	if lost > 0 {
		r.Gaps = append(r.Gaps, Gap{lost, "the kernel dropped CPU samples: the agent did not read them in time, or their rate was throttled", "Give the agent more CPU, and check kernel.perf_event_max_sample_rate."})
	}
	if dropped > 0 {
		r.Gaps = append(r.Gaps, Gap{Count: dropped, Reason: "the process gave more CPU samples than one profile holds"})
	}
	if missed != nil {
		r.Gaps = append(r.Gaps, Gap{Reason: "some threads were not sampled: " + missed.Error()})
	}
	if userOnly {
		r.Gaps = append(r.Gaps, Gap{Reason: "the CPU samples leave out the time in system calls", Advice: "Give the agent the capability PERFMON."})
	}
	if r.Ended {
		r.Gaps = append(r.Gaps, Gap{Reason: "the process ended or ran another program while it was sampled"})
	}
}
