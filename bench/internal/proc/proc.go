// Package proc runs processes, and tells what they use as the kernel counts it.
package proc

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"time"
)

// Usage is what a process has used since it started.
type Usage struct {
	Wall, CPU time.Duration
	// PeakBytes is the most memory that it had resident, mapped files included.
	PeakBytes int64
	// HeapBytes is the resident memory of a running process, without mapped files.
	HeapBytes int64
}

// Median returns the middle value of each figure.
func Median(runs []Usage) Usage {
	middle := func(figure func(Usage) int64) int64 {
		var values []int64
		for _, u := range runs {
			values = append(values, figure(u))
		}
		slices.Sort(values)
		return values[len(values)/2]
	}
	return Usage{
		Wall:      time.Duration(middle(func(u Usage) int64 { return int64(u.Wall) })),
		CPU:       time.Duration(middle(func(u Usage) int64 { return int64(u.CPU) })),
		PeakBytes: middle(func(u Usage) int64 { return u.PeakBytes }),
	}
}

// Run runs a command through the launch program, and returns its standard output.
func Run(ctx context.Context, launcher string, command ...string) (Usage, []byte, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return Usage{}, nil, err
	}
	defer r.Close()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, launcher, command...)
	cmd.Stderr, cmd.ExtraFiles = &stderr, []*os.File{w}
	out, err := cmd.Output()
	w.Close()
	if err != nil {
		return Usage{}, nil, fmt.Errorf("%s: %s (%w)", filepath.Base(command[0]), bytes.TrimSpace(stderr.Bytes()), err)
	}
	var u Usage
	_, err = fmt.Fscan(r, &u.Wall, &u.CPU, &u.PeakBytes)
	return u, out, err
}

// Process is a program that runs until it is stopped.
type Process struct {
	cmd     *exec.Cmd
	started time.Time
	done    chan struct{}
	output  lockedBuffer
}

// Start starts a program.
func Start(path string, args ...string) (*Process, error) {
	p := &Process{cmd: exec.Command(path, args...), started: time.Now(), done: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = &p.output, &p.output
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		defer close(p.done)
		_ = p.cmd.Wait() // Its output tells more.
	}()
	return p, nil
}

// Usage returns what the running process has used so far.
func (p *Process) Usage() (Usage, error) {
	u, err := UsageOf(p.cmd.Process.Pid)
	if err != nil {
		return Usage{}, fmt.Errorf("measure %s: %w\n%s", filepath.Base(p.cmd.Path), err, p.Output())
	}
	u.Wall = time.Since(p.started)
	return u, nil
}

// PID is the process's ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Done is closed when the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Output returns all that it has printed.
func (p *Process) Output() string { return p.output.String() }

// Stop asks the process to end, and kills it if it does not.
func (p *Process) Stop() {
	_ = p.cmd.Process.Signal(os.Interrupt) // It may have ended.
	select {
	case <-p.done:
	case <-time.After(20 * time.Second):
		_ = p.cmd.Process.Kill()
		<-p.done
	}
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
