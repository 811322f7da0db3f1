package cluster

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Contain moves the pod's process into a control group that is named after its
// container, as a runtime would. That is how the sampler finds it. It takes the
// right to make groups below this process's own.
func (p *Pod) Contain() (release func(), err error) {
	own, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, err
	}
	err = errors.New("no hierarchy without controllers is mounted")
	for line := range strings.Lines(string(own)) {
		// In these hierarchies a new group changes none of the process's limits.
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		for _, mount := range map[string][]string{"": {"unified", ""}, "name=systemd": {"systemd"}}[fields[1]] {
			parent := cgroup(filepath.Join("/sys/fs/cgroup", mount, fields[2]))
			if _, absent := os.Stat(filepath.Join(string(parent), "cgroup.procs")); absent != nil {
				continue
			}
			g, pid := cgroup(filepath.Join(string(parent), "cri-containerd-"+p.containerID()+".scope")), strconv.Itoa(p.process.PID())
			if err = os.Mkdir(string(g), 0o755); err != nil {
				continue
			}
			if err = g.set("cgroup.procs", pid); err == nil {
				return func() {
					if !p.process.ended() {
						_ = parent.set("cgroup.procs", pid)
					}
					g.release()
				}, nil
			}
			g.release()
		}
	}
	return nil, fmt.Errorf("make a control group for %s: %w", p.Name, err)
}
