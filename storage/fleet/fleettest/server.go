//go:build linux

package fleettest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	startTimeout = 3 * time.Minute
	probeTimeout = 20 * time.Second
)

// Server is a program that can be killed, and started again on the same ports and data.
type Server struct {
	command []string
	dir     string
	user    *syscall.Credential
	ready   func() error

	pid   int
	ended chan struct{}
}

// Start returns once the server answers.
func (s *Server) Start() error {
	var err error
	for deadline := time.Now().Add(startTimeout); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		// PostgreSQL exits at once while children of the killed one are left.
		if !s.running() {
			if err := s.launch(); err != nil {
				return err
			}
		}
		if err = s.ready(); err == nil {
			return nil
		}
	}
	log, _ := os.ReadFile(filepath.Join(s.dir, "log"))
	return fmt.Errorf("%s does not answer: %w\n%s", s.command[0], err, log[max(len(log)-4000, 0):])
}

func (s *Server) launch() error {
	log, err := os.Create(filepath.Join(s.dir, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(s.command[0], s.command[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = s.dir, []string{"HOME=" + s.dir, "TMPDIR=" + s.dir}, log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: s.user, Pdeathsig: syscall.SIGKILL}
	started, ended := make(chan error), make(chan struct{})
	go func() {
		defer close(ended)
		// The kernel kills the child when the thread that forked it ends.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		if started <- err; err == nil {
			_ = cmd.Wait() // It ends by being killed.
		}
	}()
	if err := <-started; err != nil {
		return err
	}
	s.pid, s.ended = cmd.Process.Pid, ended
	return nil
}

func (s *Server) running() bool {
	if s == nil || s.ended == nil {
		return false
	}
	select {
	case <-s.ended:
		return false
	default:
		return true
	}
}

// Kill ends the server and its children without warning.
func (s *Server) Kill() {
	if !s.running() {
		return
	}
	// PostgreSQL's children each have a process group of their own. A stopped parent starts no more.
	_ = syscall.Kill(s.pid, syscall.SIGSTOP)
	children, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", s.pid))
	for child := range strings.FieldsSeq(string(children)) {
		if pid, err := strconv.Atoi(child); err == nil {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
	_ = syscall.Kill(s.pid, syscall.SIGKILL)
	<-s.ended
}
