// Package target decides, from pods' specs and a few hints, which containers
// are worth scraping and on which ports. It connects to none of them.
package target

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/churnctl/churnctl/internal/kube"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// A pod's annotations. Each also takes the suffix ".CONTAINER".
const (
	scrapeAnnotation  = "churnctl.io/scrape"
	pprofAnnotation   = "churnctl.io/pprof-port"
	metricsAnnotation = "churnctl.io/metrics-port"
)

// Target is one container, or a local process.
type Target struct {
	Pod       *corev1.Pod
	Container *corev1.Container
	Workload  kube.Workload
	// Pprof and Metrics are the ports to try, the likeliest first.
	Pprof, Metrics []Port
	// PprofMayBeAnnounced says that the container's log may add to Pprof. It may not where a person fixed
	// the port, nor on the host's network, where an undeclared port may be another program's.
	PprofMayBeAnnounced bool
	// MetricsPath is a path, never a URL. So is PprofPath, which is empty for Go's usual one.
	MetricsPath, PprofPath string
	// BadAnnotation says which of our annotations was ignored, and why.
	BadAnnotation string
	// IsLocal marks a process outside the cluster, whose Pod has only a name. It may have a LogFile.
	IsLocal bool
	LogFile string
}

// PprofPage returns the path of one of pprof's pages, such as "profile".
func (t *Target) PprofPage(name string) string {
	return cmp.Or(t.PprofPath, "/debug/pprof") + "/" + name
}

// Overrides are ports that the user named. Zero means none.
type Overrides struct{ Pprof, Metrics int }

// Of returns a pod's targets: its containers, but for proxies and those that opt out.
func Of(pod *corev1.Pod, o Overrides) []*Target {
	l := newLayout(pod)
	var targets []*Target
	for _, c := range l.containers {
		wish := pod.Annotations[scrapeAnnotation+"."+c.Name]
		if wish == "false" || wish != "true" && c != l.main && isProxy(c) {
			continue
		}
		t := &Target{Pod: pod, Container: c, Workload: kube.WorkloadOf(pod)}
		l.fill(t, o)
		targets = append(targets, t)
	}
	return targets
}

// String names the target, with its container if the pod has several.
func (t *Target) String() string {
	if t.IsLocal {
		return t.Pod.Name
	}
	name := t.Pod.Namespace + "/" + t.Pod.Name
	if len(kube.Containers(t.Pod)) > 1 {
		name += "/" + t.Container.Name
	}
	return name
}

// Proto returns the target as records carry it.
func (t *Target) Proto() *churnv1.Target {
	if t.IsLocal {
		return &churnv1.Target{Pod: t.Pod.Name}
	}
	return &churnv1.Target{
		Namespace: t.Pod.Namespace, Pod: t.Pod.Name, Container: t.Container.Name,
		Workload: t.Workload.String(), Node: t.Pod.Spec.NodeName, Image: t.Container.Image,
	}
}

// CPULimit returns the container's limit in cores, or zero.
func (t *Target) CPULimit() float64 {
	return float64(t.Container.Resources.Limits.Cpu().MilliValue()) / 1000
}

// MemoryLimit returns the container's limit in bytes, or zero.
func (t *Target) MemoryLimit() float64 {
	return float64(t.Container.Resources.Limits.Memory().Value())
}

// StatusIn returns the container's status in a version of its pod, or nil.
func (t *Target) StatusIn(pod *corev1.Pod) *corev1.ContainerStatus {
	all := slices.Concat(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses)
	if i := slices.IndexFunc(all, func(s corev1.ContainerStatus) bool { return s.Name == t.Container.Name }); i >= 0 {
		return &all[i]
	}
	return nil
}

// Running reports whether a pod has started and is not on its way out.
func Running(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil
}

// OptedOut reports whether a pod asks to be left alone.
func OptedOut(pod *corev1.Pod) bool { return pod.Annotations[scrapeAnnotation] == "false" }
