package container

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"
)

var id, otherID = strings.Repeat("a1", 32), strings.Repeat("b2", 32)

func write(t testing.TB, text string, path ...string) {
	t.Helper()
	name := filepath.Join(path...)
	if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(text), 0o644)); err != nil {
		t.Fatal(err)
	}
}

func stat(state string, cpu int) string {
	return fmt.Sprintf("7 (a) Z (b) %s 1 1 1 0 -1 0 0 0 0 0 %d 0 0 0 20 0 1 0 5 0 0 0 4096 8192 9000 0 0\n", state, cpu)
}

func TestProcessesOfEachRuntime(t *testing.T) {
	proc := t.TempDir()
	for i, p := range []struct{ state, group string }{
		{"S", "0::/kubepods.slice/kubepods-pod1.slice/cri-containerd-" + id + ".scope"},
		{"R", "0::/../../kubepods-burstable-pod1.slice/crio-" + id + ".scope/container"},
		{"S", "4:cpu,cpuacct:/kubepods/besteffort/pod1/" + id},
		{"S", "0::/kubepods.slice/crio-conmon-" + id + ".scope"},
		{"S", "0::/kubepods.slice/cri-containerd-" + otherID + ".scope"},
		{"Z", "0::/kubepods.slice/cri-containerd-" + id + ".scope"},
	} {
		write(t, p.group+"\n", proc, strconv.Itoa(i+1), "cgroup")
		write(t, stat(p.state, i+1), proc, strconv.Itoa(i+1), "stat")
	}
	processes, err := Processes(proc, "cri-o://"+id)
	var got []State
	for _, p := range processes {
		state, _ := p.State()
		got = append(got, state)
		p.Close()
	}
	if want := []State{{3, 8192, 9000}, {2, 8192, 9000}, {1, 8192, 9000}}; err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := Processes(proc, strings.Repeat("c", 64)); !errors.Is(err, ErrNoProcess) {
		t.Errorf("an absent container: %v", err)
	}
	// Part of an ID would match other containers, and none would match all.
	for _, bad := range []string{"", "containerd://", id[:12]} {
		if _, err := Processes(proc, bad); err == nil || !strings.Contains(err.Error(), "64 digits") {
			t.Errorf("%q: %v", bad, err)
		}
	}
}

func TestAReusedIDIsAnotherProcess(t *testing.T) {
	proc := t.TempDir()
	write(t, stat("S", 1), proc, "7", "stat")
	p, err := Open(proc, 7)
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	if err := os.RemoveAll(filepath.Join(proc, "7")); err != nil {
		t.Fatal(err)
	}
	write(t, stat("S", 1), proc, "7", "stat")
	write(t, "", proc, "7", "task", "7")
	write(t, "", proc, "7", "exe")
	_, _, exeErr := p.Executable()
	if _, err := p.State(); !errors.Is(err, ErrEnded) || p.Has(7) || len(p.Threads()) > 0 || exeErr == nil {
		t.Errorf("the newcomer is taken for the process: %v, %v, %v", err, p.Threads(), exeErr)
	}
}

func TestIDs(t *testing.T) {
	root := t.TempDir()
	for _, name := range []string{"op_ns_kube-rbac-proxy-" + id, "op_ns_manager-" + id, "op_ns_manager-" + otherID, "op_other_x-" + id, "op-2_ns_y-" + id, "op_ns_z"} {
		write(t, "", root, "var/log/containers", name+".log")
	}
	got, err := IDs(root, "ns", "op")
	if want := map[string][]string{"kube-rbac-proxy": {id}, "manager": {id, otherID}}; err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func FuzzState(f *testing.F) {
	f.Add(stat("S", 1))
	f.Add(") R")
	proc := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		write(t, text, proc, "1", "stat")
		p, err := Open(proc, 1)
		if err != nil {
			t.Fatal(err)
		}
		defer p.Close()
		if state, err := p.State(); err != nil && state != (State{}) {
			t.Errorf("%v with %v", state, err)
		}
	})
}
