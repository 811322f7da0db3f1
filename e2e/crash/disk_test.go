//go:build linux

package crash

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

const ownMounts = "CHURN_TEST_OWN_MOUNTS"

// TestMain moves into a mount namespace where it may, so that no mount outlives the test.
func TestMain(m *testing.M) {
	if os.Getenv(ownMounts) == "" {
		runtime.LockOSThread() // Pdeathsig follows the thread.
		cmd := exec.Command("/proc/self/exe", os.Args[1:]...)
		cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), ownMounts+"=1"), os.Stdout, os.Stderr
		cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
		if cmd.Start() == nil {
			_ = cmd.Wait()
			os.Exit(cmd.ProcessState.ExitCode())
		}
	}
	m.Run()
}

// disk is a small file system of our own or, without the right to mount one, a folder.
type disk struct {
	dir     string
	mounted bool
}

func newDisk(t *testing.T) disk {
	d := disk{dir: t.TempDir()}
	if d.mounted = os.Getenv(ownMounts) != "" && unix.Mount("tmpfs", d.dir, "tmpfs", 0, "size=128m") == nil; d.mounted {
		t.Cleanup(func() { must(t, unix.Unmount(d.dir, unix.MNT_DETACH)) })
	} else {
		t.Log("no right to mount: a limit on file size stands in for a full disk")
	}
	return d
}

// fill makes the processes' writes fail until free is called.
func (d disk) fill(t *testing.T, processes ...*program) (free func()) {
	if !d.mounted {
		var usual unix.Rlimit
		must(t, unix.Getrlimit(unix.RLIMIT_FSIZE, &usual))
		limit := func(size uint64) {
			for _, p := range processes {
				must(t, unix.Prlimit(p.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: usual.Max}, nil))
			}
		}
		limit(100)
		return func() { limit(usual.Cur) }
	}
	ballast, err := os.Create(filepath.Join(d.dir, "ballast"))
	must(t, err)
	stop, stopped := make(chan struct{}), make(chan struct{})
	// It also takes the room that the spool gives back.
	go func() {
		defer close(stopped)
		for block := make([]byte, 1<<20); ; {
			if _, err := ballast.Write(block); err == nil {
				continue
			} else if !errors.Is(err, unix.ENOSPC) {
				t.Error(err)
			}
			select {
			case <-stop:
				return
			case <-time.After(10 * time.Millisecond):
			}
		}
	}()
	return func() {
		close(stop)
		<-stopped
		must(t, errors.Join(ballast.Close(), os.Remove(ballast.Name())))
	}
}
