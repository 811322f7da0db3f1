package container

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// ErrEnded is returned once a process has exited.
var ErrEnded = errors.New("the process has ended")

// Process is one process, for good: it holds its folder in /proc open, which a
// later process with the same ID does not inherit.
type Process struct {
	dir *os.Root
}

// State is what /proc/PID/stat tells.
type State struct {
	// CPU is the time used so far, in ticks.
	CPU uint64
	// CodeEnd and StackStart change when the process runs another program. They are zero without the right to inspect it.
	CodeEnd, StackStart uint64
}

// Open returns the process that has an ID now.
func Open(proc string, pid int) (*Process, error) {
	dir, err := os.OpenRoot(filepath.Join(proc, strconv.Itoa(pid)))
	if err != nil {
		return nil, ErrEnded
	}
	return &Process{dir}, nil
}

// Close lets go of the process.
func (p *Process) Close() { _ = p.dir.Close() }

// State fails with ErrEnded for a process that has exited, reaped or not.
func (p *Process) State() (State, error) {
	stat, err := p.dir.ReadFile("stat")
	// The name, in brackets, is the process's to choose. The fields after it count from 3.
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if err != nil || len(fields) <= 28-3 {
		return State{}, ErrEnded
	}
	if zombie, dead := fields[0] == "Z", fields[0] == "X"; zombie || dead {
		return State{}, ErrEnded
	}
	field := func(n int) uint64 {
		v, _ := strconv.ParseUint(fields[n-3], 10, 64)
		return v
	}
	return State{CPU: field(14) + field(15), CodeEnd: field(27), StackStart: field(28)}, nil
}

// Threads lists the IDs of the process's threads: none, once it has ended.
func (p *Process) Threads() []int {
	dir, err := p.dir.Open("task")
	if err != nil {
		return nil
	}
	defer dir.Close()
	return numbered(dir)
}

// Has reports whether a thread is this process's.
func (p *Process) Has(thread int) bool {
	_, err := p.dir.Stat("task/" + strconv.Itoa(thread))
	return err == nil
}

// Executable opens the program that the process runs, in whatever mount namespace, and returns its path there.
func (p *Process) Executable() (*os.File, string, error) {
	// A Root follows no link that leaves it. Reading the link last shows that the ID was still this process's.
	f, err := os.Open(filepath.Join(p.dir.Name(), "exe"))
	if err != nil {
		return nil, "", err
	}
	path, err := p.dir.Readlink("exe")
	if err != nil {
		return nil, "", errors.Join(err, f.Close())
	}
	return f, strings.TrimSuffix(path, " (deleted)"), nil
}

func numbered(dir *os.File) (ids []int) {
	names, _ := dir.Readdirnames(-1)
	for _, name := range names {
		if id, err := strconv.Atoi(name); err == nil {
			ids = append(ids, id)
		}
	}
	return ids
}
