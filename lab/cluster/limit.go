package cluster

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"
)

// cfsPeriod is the kubelet's default: a limit is a quota of CPU time for each period.
const cfsPeriod = 100 * time.Millisecond

// limiter holds a process to a CPU limit until the process ends.
type limiter interface {
	throttling() throttling
	// release is called after the process has ended.
	release()
}

// throttling holds the counters of a cgroup's cpu.stat.
type throttling struct {
	periods, throttledPeriods int64
	throttled                 time.Duration
}

func (c *Cluster) limit(p *Process, milliCores int64) limiter {
	quota := cfsPeriod * time.Duration(milliCores) / 1000
	if !c.options.NoCgroups {
		if group, err := newCgroup(p.PID(), quota); err == nil {
			return group
		}
	}
	d := &dutyCycle{}
	go d.run(p, quota)
	return d
}

// cgroup is the folder of a control group below this process's own.
type cgroup string

func newCgroup(pid int, quota time.Duration) (cgroup, error) {
	own, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return "", err
	}
	err = errors.New("no CPU controller")
	for line := range strings.Lines(string(own)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) != 3 {
			continue
		}
		file, value := "cpu.cfs_quota_us", strconv.FormatInt(quota.Microseconds(), 10)
		switch fields[1] {
		case "cpu", "cpu,cpuacct":
		case "":
			file, value = "cpu.max", fmt.Sprint(quota.Microseconds(), cfsPeriod.Microseconds())
		default:
			continue
		}
		parent := filepath.Join("/sys/fs/cgroup", fields[1], fields[2])
		if _, err := os.Stat(filepath.Join(parent, "cgroup.procs")); err != nil {
			continue
		}
		g := cgroup(filepath.Join(parent, fmt.Sprint("churn-lab-", pid)))
		if err = os.Mkdir(string(g), 0o755); err != nil {
			continue
		}
		if err = g.set(file, value); err == nil {
			if err = g.set("cgroup.procs", strconv.Itoa(pid)); err == nil {
				return g, nil
			}
		}
		g.release()
	}
	return "", err
}

func (g cgroup) set(file, value string) error {
	return os.WriteFile(filepath.Join(string(g), file), []byte(value), 0)
}

func (g cgroup) release() { os.Remove(string(g)) }

func (g cgroup) throttling() (t throttling) {
	stat, _ := os.ReadFile(filepath.Join(string(g), "cpu.stat"))
	for line := range strings.Lines(string(stat)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		n, _ := strconv.ParseInt(value, 10, 64)
		switch name {
		case "nr_periods":
			t.periods = n
		case "nr_throttled":
			t.throttledPeriods = n
		case "throttled_time":
			t.throttled = time.Duration(n)
		case "throttled_usec":
			t.throttled = time.Duration(n) * time.Microsecond
		}
	}
	return t
}

// dutyCycle does the scheduler's job where no cgroup can be made: it stops the
// process when its quota is spent and lets it go on in the next period.
type dutyCycle struct {
	mu       sync.Mutex
	counters throttling
}

func (d *dutyCycle) run(p *Process, quota time.Duration) {
	// allowed is the reading of the CPU clock at which to stop. An overrun is paid back.
	var allowed time.Duration
	for !p.ended() {
		end := time.Now().Add(cfsPeriod)
		before, _ := cpuTime(p.PID())
		allowed = min(allowed, before) + quota
		used := before
		if used < allowed {
			p.Signal(continueSignal)
		}
		for used < allowed && time.Now().Before(end) {
			time.Sleep(min(time.Until(end), max(time.Millisecond, (allowed-used)/time.Duration(runtime.NumCPU()))))
			used, _ = cpuTime(p.PID())
		}
		var stopped time.Duration
		if used >= allowed {
			p.Signal(stopSignal)
			stopped = max(0, time.Until(end))
			time.Sleep(stopped)
		}
		d.mu.Lock()
		if used >= allowed {
			d.counters.throttledPeriods++
			d.counters.throttled += stopped
		}
		if used >= allowed || used > before {
			d.counters.periods++
		}
		d.mu.Unlock()
	}
}

func (d *dutyCycle) release() {}

func (d *dutyCycle) throttling() throttling {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.counters
}
