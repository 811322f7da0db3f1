// Package container finds a container's processes on its node, with no help
// from the runtime: the ID is in the name of their control group.
package container

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// ErrNoProcess is returned when no process of a container is visible.
var ErrNoProcess = errors.New("no process of the container is visible: it has stopped, or the agent is not in the node's PID namespace (hostPID)")

var wholeID = regexp.MustCompile(`^[0-9a-f]{64}$`)

// Proc is where Linux shows its processes.
const Proc = "/proc"

// maxProcesses bounds the candidates of a container that forks without end.
const maxProcesses = 256

// parseID takes an ID with or without the runtime's prefix, as in "containerd://ID".
func parseID(s string) (string, error) {
	if id := s[strings.LastIndexByte(s, '/')+1:]; wholeID.MatchString(id) {
		return id, nil
	}
	return "", fmt.Errorf("%q is not a container's ID: give all 64 digits, as the pod's status has them", s)
}

// Processes returns a container's processes, those that have used the most CPU first. The caller closes them.
func Processes(proc, containerID string) ([]*Process, error) {
	id, err := parseID(containerID)
	if err != nil {
		return nil, err
	}
	dir, err := os.Open(proc)
	if err != nil {
		return nil, fmt.Errorf("processes cannot be listed, which takes Linux: %w", err)
	}
	defer dir.Close()
	var found []*Process
	cpu := map[*Process]uint64{}
	for _, pid := range numbered(dir) {
		p, err := Open(proc, pid)
		if err != nil {
			continue
		}
		if groups, _ := p.dir.ReadFile("cgroup"); len(found) < maxProcesses && names(string(groups), id) {
			if state, err := p.State(); err == nil {
				found, cpu[p] = append(found, p), state.CPU
				continue
			}
		}
		p.Close()
	}
	if len(found) == 0 {
		return nil, ErrNoProcess
	}
	slices.SortStableFunc(found, func(a, b *Process) int { return cmp.Compare(cpu[b], cpu[a]) })
	return found, nil
}

// names reports whether a /proc/PID/cgroup is a container's. CRI-O's monitor has the ID in its group's name too.
func names(groups, id string) bool {
	return strings.Contains(groups, id) && !strings.Contains(groups, "conmon-"+id)
}

// IDs returns the IDs of a pod's containers by name, those of earlier runs
// included. It needs no API server: the kubelet names its log links after them.
func IDs(root, namespace, pod string) (map[string][]string, error) {
	entries, err := os.ReadDir(filepath.Join(root, "var/log/containers"))
	ids := map[string][]string{}
	for _, e := range entries {
		rest, ours := strings.CutPrefix(strings.TrimSuffix(e.Name(), ".log"), pod+"_"+namespace+"_")
		if i := strings.LastIndexByte(rest, '-'); ours && i > 0 && wholeID.MatchString(rest[i+1:]) {
			ids[rest[:i]] = append(ids[rest[:i]], rest[i+1:])
		}
	}
	return ids, err
}
