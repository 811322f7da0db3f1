//go:build linux

// Command node runs a command on a real one-node cluster, with containerd, a
// kubelet and kube-proxy, and removes the cluster when the command ends.
//
// The node has namespaces and child cgroups of its own, no way to the machine's
// network, and a read-only view of the machine's files. That keeps the machine
// tidy. It is no security boundary, since root in a privileged pod is root.
//
// Four processes of this program each start the next:
//
//	node          what the user started, and may kill in any way
//	node-keeper   outlives it, to remove the cgroups
//	node-init     is process 1 of the namespaces, which end with it
//	node-cluster  runs Kubernetes and the command
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"
)

const usage = `Usage: node [-image TARBALL]... COMMAND [ARG]...

Runs COMMAND on a real one-node cluster, with an administrator's KUBECONFIG. It
can write only under /run, /var/lib, /var/log and $TMPDIR, which are the node's.
It takes root, cgroup v1, and the programs that ".ci/run node" installs.

`

const (
	keeperStage  = "node-keeper"
	initStage    = "node-init"
	clusterStage = "node-cluster"
)

func main() {
	// A child's parent-death signal is sent when the thread that started it ends.
	runtime.LockOSThread()

	var images []string
	flag.Func("image", "load the image in this `tarball`, since none can be pulled", func(path string) error {
		images = append(images, path)
		_, err := os.Stat(path)
		return err
	})
	flag.Usage = func() {
		fmt.Fprint(flag.CommandLine.Output(), usage)
		flag.PrintDefaults()
	}
	if flag.Parse(); flag.NArg() == 0 {
		flag.Usage()
		os.Exit(2)
	}

	var err error
	switch os.Args[0] {
	default:
		err = launch()
	case keeperStage:
		err = keep()
	case initStage:
		err = initialize()
	case clusterStage:
		err = runCluster(images, flag.Args())
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		os.Exit(int(status))
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "node:", err)
		os.Exit(1)
	}
}

func launch() error {
	if os.Geteuid() != 0 {
		return errors.New("a real node needs root")
	}
	for _, program := range []string{"containerd", "ctr", "runc", "iptables", "ip", "busybox", flag.Arg(0)} {
		if _, err := exec.LookPath(program); err != nil {
			return err
		}
	}
	// In its own session, the keeper is spared a signal to the caller's whole process group.
	keeper := stage(keeperStage, syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGTERM})
	interrupts := notifyInterrupts()
	if err := keeper.Start(); err != nil {
		return err
	}
	return supervise(keeper, interrupts, syscall.SIGTERM)
}

func keep() (err error) {
	interrupts := notifyInterrupts()
	groups, err := ownCgroups()
	if err != nil {
		return err
	}
	name := fmt.Sprint(cgroupPrefix, os.Getpid())
	defer func() {
		if failure := groups.removeChildren(name); failure != nil {
			err = fmt.Errorf("remove the node's cgroups: %w", failure)
		}
	}()
	if err := groups.makeChildren(name); err != nil {
		return err
	}
	// A new cgroup namespace has its root where its creator is.
	if err := groups.enter(name); err != nil {
		return err
	}
	first := stage(initStage, syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWPID | syscall.CLONE_NEWNET |
			syscall.CLONE_NEWIPC | syscall.CLONE_NEWUTS | syscall.CLONE_NEWCGROUP,
		Pdeathsig: syscall.SIGKILL,
	})
	if err := first.Start(); err != nil {
		return err
	}
	return supervise(first, interrupts, syscall.SIGKILL)
}

func initialize() error {
	if os.Getpid() != 1 {
		return errors.New("not in namespaces of its own")
	}
	if err := confine(); err != nil {
		return err
	}
	cluster := stage(clusterStage, syscall.SysProcAttr{})
	if err := cluster.Start(); err != nil {
		return err
	}
	// Process 1 also inherits containerd's shims, and must collect them.
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		if pid == cluster.Process.Pid {
			return exitOf(status)
		} else if err != nil && !errors.Is(err, syscall.EINTR) {
			return err
		}
	}
}

// stage returns this program under another name, with the same arguments.
func stage(name string, attributes syscall.SysProcAttr) *exec.Cmd {
	return &exec.Cmd{
		Path: "/proc/self/exe", Args: append([]string{name}, os.Args[1:]...), SysProcAttr: &attributes,
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
	}
}

func notifyInterrupts() <-chan os.Signal {
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	return interrupts
}

// supervise waits for a child, and sends it stop at the first interrupt.
func supervise(child *exec.Cmd, interrupts <-chan os.Signal, stop syscall.Signal) error {
	go func() {
		<-interrupts
		_ = child.Process.Signal(stop) // It may have ended.
	}()
	return passOn(child.Wait())
}

// exitStatus is the failure of a child that has already said why.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

func passOn(err error) error {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exitOf(exit.Sys().(syscall.WaitStatus))
	}
	return err
}

// exitOf gives a shell's status.
func exitOf(status syscall.WaitStatus) exitStatus {
	if status.Signaled() {
		return exitStatus(128 + status.Signal())
	}
	return exitStatus(status.ExitStatus())
}
