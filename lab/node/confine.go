//go:build linux

package main

import (
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/churnctl/churnctl/lab/cluster"
)

const (
	nodeName = "node-1"
	bridge   = "cni0"
	// stateDir and tempDir are in memory, like all that the node writes.
	stateDir = "/run/node"
	tempDir  = "/run/tmp"
)

// kubeletSysctls are machine-wide, and the kubelet starts only if it reads these values.
var kubeletSysctls = map[string]string{
	"vm/overcommit_memory":      "1",
	"vm/panic_on_oom":           "0",
	"kernel/panic":              "10",
	"kernel/panic_on_oops":      "1",
	"kernel/keys/root_maxkeys":  "1000000",
	"kernel/keys/root_maxbytes": "25000000",
}

// confine furnishes the new namespaces.
func confine() error {
	for _, step := range []func() error{mountOwnFiles, mountOwnCgroups, shieldKernel, shareMounts, makeNetwork} {
		if err := step(); err != nil {
			return fmt.Errorf("confine the node: %w", err)
		}
	}
	return os.Setenv("TMPDIR", tempDir)
}

func mount(source, target, kind string, flags uintptr, options string) error {
	if err := unix.Mount(source, target, kind, flags, options); err != nil {
		return &os.PathError{Op: "mount", Path: target, Err: err}
	}
	return nil
}

func bind(source, target string) error { return mount(source, target, "", unix.MS_BIND, "") }

// readOnly changes this namespace's mount, and not the file system behind it.
func readOnly(target string, flags uint) error {
	if err := unix.MountSetattr(unix.AT_FDCWD, target, flags, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}); err != nil {
		return &os.PathError{Op: "make read-only", Path: target, Err: err}
	}
	return nil
}

func mountOwnFiles() error {
	// This comes first, or the mounts that follow could spread to the machine.
	if err := mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	if err := readOnly("/", unix.AT_RECURSIVE); err != nil {
		return err
	}
	for _, dir := range []string{"/run", "/var/lib", "/var/log"} {
		if err := mount("tmpfs", dir, "tmpfs", 0, "mode=755"); err != nil {
			return err
		}
	}
	for _, dir := range []string{stateDir, tempDir} {
		if err := os.Mkdir(dir, 0o700); err != nil {
			return err
		}
	}
	return mount("proc", "/proc", "proc", 0, "")
}

// mountOwnCgroups replaces /sys, so that it shows only the node's links and cgroups.
func mountOwnCgroups() error {
	groups, err := ownCgroups()
	if err != nil {
		return err
	}
	if err := unix.Unmount("/sys", unix.MNT_DETACH); err != nil {
		return &os.PathError{Op: "unmount", Path: "/sys", Err: err}
	}
	if err := mount("sysfs", "/sys", "sysfs", 0, ""); err != nil {
		return err
	}
	if err := readOnly("/sys", 0); err != nil {
		return err
	}
	if err := mount("tmpfs", cgroupRoot, "tmpfs", 0, "mode=755"); err != nil {
		return err
	}
	for _, g := range groups {
		if err := os.Mkdir(g.mountPoint(), 0o755); err != nil {
			return err
		}
		if err := mount("cgroup", g.mountPoint(), "cgroup", 0, strings.Replace(g.controllers, "name=", "none,name=", 1)); err != nil {
			return err
		}
	}
	return nil
}

// shieldKernel leaves writable only the sysctls of the node's own network.
func shieldKernel() error {
	for _, dir := range []string{"/proc/sys", "/proc/sys/net"} {
		if err := bind(dir, dir); err != nil {
			return err
		}
	}
	if err := readOnly("/proc/sys", 0); err != nil {
		return err
	}
	for name, value := range kubeletSysctls {
		copied := filepath.Join(stateDir, filepath.Base(name))
		if err := os.WriteFile(copied, []byte(value), 0o600); err != nil {
			return err
		}
		if err := bind(copied, "/proc/sys/"+name); err != nil {
			return err
		}
	}
	// The kubelet would take the machine's out-of-memory kills for its own.
	return bind(os.DevNull, "/dev/kmsg")
}

// shareMounts lets the kubelet's volumes reach its containers. The tie to the machine is already cut.
func shareMounts() error { return mount("", "/", "", unix.MS_REC|unix.MS_SHARED, "") }

func makeNetwork() error {
	address := netip.PrefixFrom(netip.MustParseAddr(cluster.RealHost), netip.MustParsePrefix(cluster.RealPods).Bits())
	ip := exec.Command("ip", "-batch", "-")
	// A bridge with no address of its own would change it as pods come and go.
	ip.Stdin = strings.NewReader(fmt.Sprintf(`link set lo up
link add %[1]s address 02:00:00:00:00:01 up type bridge
address add %[2]s dev %[1]s
route add %[3]s dev %[1]s
`, bridge, address, cluster.RealServices))
	if out, err := ip.CombinedOutput(); err != nil {
		return fmt.Errorf("ip: %w: %s", err, out)
	}
	return unix.Sethostname([]byte(nodeName))
}
