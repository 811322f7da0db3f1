//go:build node

package main

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/churnctl/churnctl/internal/testutil"
	"github.com/churnctl/churnctl/lab/scenario"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// machine describes what a careless node would change.
func machine(t *testing.T, temp string) map[string]string {
	facts := map[string]string{}
	sysctls := []string{"kernel/hostname", "net/ipv4/ip_forward", "net/ipv4/conf/all/route_localnet", "net/netfilter/nf_conntrack_max"}
	for name := range kubeletSysctls {
		sysctls = append(sysctls, name)
	}
	for _, name := range sysctls {
		value, _ := os.ReadFile("/proc/sys/" + name) // The kernel may lack it.
		facts[name] = string(value)
	}
	mounts, err := os.ReadFile("/proc/self/mountinfo")
	must(t, err)
	links, err := net.Interfaces()
	must(t, err)
	facts["mounts"], facts["links"] = string(mounts), fmt.Sprint(links)
	for _, pattern := range []string{
		temp + "/*", stateDir, "/run/containerd", "/run/netns/cni-*", "/var/lib/kubelet", "/var/lib/cni", "/var/log/pods",
		"/opt/containerd", "/usr/libexec/kubernetes", cgroupRoot + "/*/kubepods",
	} {
		found, err := filepath.Glob(pattern)
		must(t, err)
		facts[pattern] = fmt.Sprint(found)
	}
	return facts
}

// cgroupsOf returns those that a keeper has made. No process of the node can outlast them.
func cgroupsOf(t *testing.T, keeper string) (dirs []string) {
	groups, err := ownCgroups()
	must(t, err)
	for _, g := range groups {
		if _, err := os.Stat(g.file(cgroupPrefix + keeper)); err == nil {
			dirs = append(dirs, g.file(cgroupPrefix+keeper))
		}
	}
	return dirs
}

// script runs a pod, and tries to write to the machine's folder $1. It fails when its input ends.
const script = `kubectl run pod --image ` + busyboxImage + ` >&2
kubectl wait pod/pod --for condition=Ready --timeout 4m >&2
touch "$1/file" 2>/dev/null || echo running
cat
exit 7`

func TestTheNodeLeavesNothingBehind(t *testing.T) {
	program, err := scenario.Build(t.Context(), t.TempDir(), "node", "lab/node")
	must(t, err)
	for _, end := range []struct {
		name string
		// early ends it before the node is up.
		early  bool
		signal syscall.Signal
		status string
	}{
		{name: "the command fails", status: "exit status 7"},
		{name: "Ctrl-C during the start", early: true, signal: syscall.SIGINT, status: "exit status 137"},
		{name: "kill -9 of the whole process group", signal: syscall.SIGKILL, status: "signal: killed"},
	} {
		t.Run(end.name, func(t *testing.T) {
			t.Parallel()
			temp := t.TempDir()
			before := machine(t, temp)
			node := exec.CommandContext(t.Context(), program, "sh", "-ec", script, "sh", temp)
			node.Env, node.Stderr, node.SysProcAttr = append(os.Environ(), "TMPDIR="+temp), os.Stderr, &syscall.SysProcAttr{Setpgid: true}
			input, err := node.StdinPipe()
			must(t, err)
			output, err := node.StdoutPipe()
			must(t, err)
			must(t, node.Start())

			var keeper string
			testutil.Eventually(t, "the node has cgroups", func() bool {
				children, _ := exec.Command("pgrep", "--parent", fmt.Sprint(node.Process.Pid)).Output()
				keeper = strings.TrimSpace(string(children))
				return len(cgroupsOf(t, keeper)) > 0
			})
			if !end.early {
				if line, err := bufio.NewReader(output).ReadString('\n'); line != "running\n" {
					t.Fatalf("the command printed %q: %v", line, err)
				}
				if diff := cmp.Diff(before, machine(t, temp)); diff != "" {
					t.Errorf("the running node has changed the machine:\n%s", diff)
				}
			}

			if end.signal == 0 {
				must(t, input.Close())
			} else {
				must(t, syscall.Kill(-node.Process.Pid, end.signal))
			}
			if err := node.Wait(); fmt.Sprint(err) != end.status {
				t.Errorf("got %v, want %s", err, end.status)
			}
			testutil.Eventually(t, "the cgroups are gone", func() bool { return len(cgroupsOf(t, keeper)) == 0 })
			if diff := cmp.Diff(before, machine(t, temp)); diff != "" {
				t.Errorf("the node has left something behind:\n%s", diff)
			}
		})
	}
}
