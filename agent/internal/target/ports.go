package target

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/churnctl/churnctl/internal/kube"
)

// Port is a place where a signal may be served.
type Port struct {
	// Host is set only by [Local], from the user's own words. A pod is only ever reached at its address.
	Host   string
	Number int
	// TLS says to try HTTPS first.
	TLS bool
	// Loopback says that the process listens on the pod's loopback address only.
	Loopback bool
	// Guess says that nothing names the port for this signal.
	Guess bool
	// Shared says that any of the pod's containers may be the one that listens.
	Shared bool
}

// signal says how a pod names the port of pprof or of metrics.
type signal struct {
	annotation string
	// foreign are other collectors' annotations.
	foreign []string
	// words occur in the names of flags and ports.
	words []string
	// usual is the port that many programs use without declaring it.
	usual int
}

var (
	pprofSignal = signal{pprofAnnotation, []string{
		"profiles.grafana.com/cpu.port", "profiles.grafana.com/cpu.port_name", "pyroscope.io/port", "parca.dev/port",
	}, []string{"pprof", "profil", "debug"}, 6060}
	metricsSignal = signal{metricsAnnotation, []string{"prometheus.io/port"}, []string{"metric", "prom", "telemetry"}, 8080}
)

// layout tells a pod's ports apart: its containers share one network.
type layout struct {
	pod        *corev1.Pod
	containers []*corev1.Container
	// main gets the ports that no container claims.
	main *corev1.Container
	// ports holds what each container's spec mentions, by the container's name.
	ports map[string][]namedPort
}

type namedPort struct {
	Port
	name string
}

func newLayout(pod *corev1.Pod) *layout {
	l := &layout{pod: pod, containers: kube.Containers(pod), ports: map[string][]namedPort{}}
	best := -1
	for _, c := range l.containers {
		l.ports[c.Name] = mentioned(c)
		rank := 1
		switch {
		case c.Name == pod.Annotations["kubectl.kubernetes.io/default-container"]:
			rank = 3
		case isProxy(c):
			rank = 0
		case elects(c) || c.Name == "manager":
			rank = 2
		}
		if rank > best {
			l.main, best = c, rank
		}
	}
	return l
}

// mentioned lists a container's ports, those of its flags first: a declared port is only a label.
func mentioned(c *corev1.Container) []namedPort {
	var ports []namedPort
	for _, s := range settings(c) {
		if p, ok := s.port(); ok && s.name != "upstream" && containsAny(s.name, slices.Concat(pprofSignal.words, metricsSignal.words, []string{"listen", "bind", "secureport", "diagnostics"})...) {
			ports = append(ports, namedPort{p, s.name})
		}
	}
	for _, p := range c.Ports {
		if p.Protocol == "" || p.Protocol == corev1.ProtocolTCP {
			ports = append(ports, namedPort{Port{Number: int(p.ContainerPort)}, p.Name})
		}
	}
	for i, p := range ports {
		ports[i].TLS = containsAny(p.name, "https", "secure") || p.Number%1000 == 443
	}
	return ports
}

// lookup finds the container that mentions a port, given by name or number.
func (l *layout) lookup(port string) (string, Port, bool) {
	number, isNumber := portNumber(port)
	for _, c := range l.containers {
		for _, p := range l.ports[c.Name] {
			if isNumber && p.Number == number || !isNumber && p.name == port {
				return c.Name, p.Port, true
			}
		}
	}
	return l.main.Name, Port{Number: number}, false
}

// annotated resolves an annotation's value to a container and a port.
func (l *layout) annotated(key string) (container string, p Port, err error) {
	value := l.pod.Annotations[key]
	if value == "" {
		return "", Port{}, nil
	}
	container, p, declared := l.lookup(value)
	switch {
	case p.Number == 0:
		return container, Port{}, fmt.Errorf("annotation %s is ignored: %.40q is neither a port's number nor its name", key, value)
	case !declared && l.pod.Spec.HostNetwork:
		// On the node's network, any other port may be another program's.
		return container, Port{}, fmt.Errorf("annotation %s is ignored: a pod on the host's network must declare port %d in its spec", key, p.Number)
	}
	return container, p, nil
}

func (l *layout) fill(t *Target, o Overrides) {
	metrics, metricsFixed := l.named(t, metricsSignal, o.Metrics)
	pprof, pprofFixed := l.named(t, pprofSignal, o.Pprof)
	metrics = append(metrics, l.proxies(t, metricsFixed)...)
	if !pprofFixed {
		pprof = slices.Concat(pprof, l.guesses(t, pprofSignal, metrics))
	}
	if !metricsFixed {
		metrics = slices.Concat(metrics, l.guesses(t, metricsSignal, pprof))
	}
	t.Pprof, t.Metrics = distinct(pprof), distinct(metrics)
	t.PprofMayBeAnnounced = !pprofFixed && !l.pod.Spec.HostNetwork
	t.MetricsPath = cmp.Or(l.pod.Annotations["prometheus.io/path"], "/metrics")
	if !strings.HasPrefix(t.MetricsPath, "/") {
		t.MetricsPath = "/" + t.MetricsPath
	}
}

// named returns the ports that something names for a signal, and whether a
// person fixed the choice, so that no other may be tried.
func (l *layout) named(t *Target, s signal, override int) (ports []Port, fixed bool) {
	name := t.Container.Name
	if override != 0 {
		// A proxy's port stands for the container behind it.
		if owner, p, _ := l.lookup(fmt.Sprint(override)); l.behind(owner) == name {
			return []Port{p}, true
		}
	}
	own := s.annotation + "." + name
	for _, key := range slices.Concat([]string{own, s.annotation}, s.foreign) {
		owner, p, err := l.annotated(key)
		ours := strings.HasPrefix(key, s.annotation)
		switch {
		case owner == "" || key != own && l.behind(owner) != name:
		case err != nil && ours:
			t.BadAnnotation = err.Error()
		case err == nil && ours:
			return []Port{p}, true
		case err == nil:
			ports = append(ports, p)
		}
	}
	for _, p := range l.ports[name] {
		if containsAny(p.name, s.words...) {
			ports = append(ports, p.Port)
		}
	}
	return ports, false
}

// behind returns the container that a proxy stands in front of, else the container itself.
func (l *layout) behind(name string) string {
	for _, c := range l.containers {
		if c.Name == name {
			if number, ok := upstream(c); ok {
				name, _, _ = l.lookup(fmt.Sprint(number))
				break
			}
		}
	}
	return name
}

// proxies returns the ports of the sidecars that guard a target's metrics.
func (l *layout) proxies(t *Target, fixed bool) (ports []Port) {
	for _, c := range l.containers {
		if !fixed && c.Name != t.Container.Name && l.behind(c.Name) == t.Container.Name {
			for _, p := range l.ports[c.Name] {
				ports = append(ports, p.Port)
			}
		}
	}
	return ports
}

// guesses returns the other ports worth one request. Programs often serve both
// signals on one port, so the other signal's come first.
func (l *layout) guesses(t *Target, s signal, other []Port) []Port {
	ports := slices.DeleteFunc(slices.Clone(other), func(p Port) bool { return p.Guess })
	for _, p := range l.ports[t.Container.Name] {
		if !containsAny(p.name, "webhook", "grpc") && p.Number != 9443 {
			ports = append(ports, p.Port)
		}
	}
	ports = distinct(ports)
	ports = ports[:min(len(ports), maxGuesses)]
	// A profile tells which container it is from, and metrics do not.
	mayServe := t.Container == l.main || s.usual == pprofSignal.usual
	if _, _, claimed := l.lookup(fmt.Sprint(s.usual)); !claimed && mayServe && !l.pod.Spec.HostNetwork {
		ports = append(ports, Port{Number: s.usual, Shared: len(l.containers) > 1})
	}
	for i := range ports {
		ports[i].Guess = true
	}
	return ports
}

// maxGuesses keeps the search from becoming a port scan.
const maxGuesses = 5

func distinct(ports []Port) (kept []Port) {
	for _, p := range ports {
		if i := slices.IndexFunc(kept, func(k Port) bool { return k.Number == p.Number }); i >= 0 {
			kept[i].TLS = kept[i].TLS || p.TLS
		} else {
			kept = append(kept, p)
		}
	}
	return kept
}
