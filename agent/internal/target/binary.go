package target

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Runs reports whether the target is the likeliest of its pod's containers to run a binary: by its command, else
// by its image's name, else as the main one.
func (t *Target) Runs(binary string) bool {
	byCommand := func(c *corev1.Container) bool { return len(c.Command) > 0 && path.Base(c.Command[0]) == binary }
	byImage := func(c *corev1.Container) bool {
		name, _, _ := strings.Cut(c.Image, "@")
		name, _, _ = strings.Cut(path.Base(name), ":")
		return name == binary
	}
	l := newLayout(t.Pod)
	owner := l.main
	for _, fits := range []func(*corev1.Container) bool{byImage, byCommand} {
		if i := slices.IndexFunc(l.containers, fits); i >= 0 && !fits(owner) {
			owner = l.containers[i]
		}
	}
	return owner.Name == t.Container.Name
}
