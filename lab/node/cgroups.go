//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	cgroupRoot = "/sys/fs/cgroup"
	// cgroupPrefix and the keeper's process ID name the node's cgroups.
	cgroupPrefix = "churn-lab-node-"
)

// cgroup is a place in one hierarchy of cgroup v1.
type cgroup struct {
	// controllers are as the kernel lists them, such as "cpu,cpuacct" or "name=systemd".
	controllers, path string
}

type cgroups []cgroup

func ownCgroups() (own cgroups, err error) {
	list, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(string(list)) {
		if fields := strings.SplitN(strings.TrimSpace(line), ":", 3); fields[1] != "" {
			own = append(own, cgroup{controllers: fields[1], path: fields[2]})
		}
	}
	// Under v2 a child gets controllers only if its parent is emptied, which would move other people's processes.
	if !slices.ContainsFunc(own, func(g cgroup) bool { return g.has("memory") }) {
		return nil, errors.New("this machine has only cgroup v2, and the node needs v1")
	}
	return own, nil
}

func (g cgroup) has(controller string) bool {
	return slices.Contains(strings.Split(g.controllers, ","), controller)
}

func (g cgroup) mountPoint() string {
	return filepath.Join(cgroupRoot, strings.TrimPrefix(g.controllers, "name="))
}

func (g cgroup) file(names ...string) string {
	return filepath.Join(g.mountPoint(), g.path, filepath.Join(names...))
}

func (groups cgroups) makeChildren(name string) error {
	for _, g := range groups {
		if err := os.Mkdir(g.file(name), 0o755); err != nil {
			return err
		}
		settings := map[string][]byte{}
		if g.has("cpu") {
			// By default the whole node would weigh as much as one of the machine's threads.
			settings["cpu.shares"] = []byte("4096")
		}
		if g.has("cpuset") {
			// No process can enter until it has both.
			for _, key := range []string{"cpuset.cpus", "cpuset.mems"} {
				inherited, err := os.ReadFile(g.file(key))
				if err != nil {
					return err
				}
				settings[key] = inherited
			}
		}
		for key, value := range settings {
			if err := os.WriteFile(g.file(name, key), value, 0); err != nil {
				return err
			}
		}
	}
	return nil
}

// enter moves this process to the children of that name, or with "" back again.
func (groups cgroups) enter(name string) (err error) {
	for _, g := range groups {
		err = errors.Join(err, os.WriteFile(g.file(name, "cgroup.procs"), []byte(strconv.Itoa(os.Getpid())), 0))
	}
	return err
}

func (groups cgroups) removeChildren(name string) error {
	err := groups.enter("")
	for _, g := range groups {
		// A group stays busy for a moment after its last process has ended.
		var busy error
		_ = wait.PollUntilContextTimeout(context.Background(), 50*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
			busy = removeTree(g.file(name))
			return busy == nil, nil
		})
		err = errors.Join(err, busy)
	}
	return err
}

// removeTree removes folders only, since a cgroup's files go with it.
func removeTree(dir string) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if entry.IsDir() {
			err = errors.Join(err, removeTree(filepath.Join(dir, entry.Name())))
		}
	}
	if err != nil {
		return fmt.Errorf("empty %s: %w", dir, err)
	}
	return os.Remove(dir)
}
