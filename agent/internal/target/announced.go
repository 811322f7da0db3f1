package target

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// maxAnnounced keeps a log from turning the search into a port scan.
const maxAnnounced = 3

var (
	// address is a host, which may be empty, and a port. What comes before it tells ":6060" from JSON's "line":60.
	address = regexp.MustCompile(`(?:(?:^|[\s=(])\\?["']?|:\\?"|//)(\[[\da-f:.]+\]|[\w.-]*):(\d{1,5})\b`)
	// barePort is "port 6060", "port=6060" or "port":6060, also at the end of a longer name.
	barePort = regexp.MustCompile(`(?:\b|_|pprof|profil(?:e|er|ing))port\\?"?[\s:=]+\\?"?(\d{1,5})\b`)
	// profiling is not "profile", which many an API has as a kind.
	profiling = regexp.MustCompile(`pprof|profil(?:er|ing)|(?:debug|profile)[ _-]?(?:server|endpoint|listener|port|addr)`)
)

// AnnouncedPprof returns the ports on which a container's log says that it serves pprof, but for those in
// t.Pprof. Only a port's number is taken, so whatever the log says, the pod alone is contacted.
func (t *Target) AnnouncedPprof(log string) (ports []Port) {
	l := newLayout(t.Pod)
	for line := range strings.Lines(strings.ToLower(log)) {
		if !profiling.MatchString(line) {
			continue
		}
		for _, p := range portsIn(line, t.Pod) {
			same := func(other Port) bool { return other.Number == p.Number }
			isNew := !slices.ContainsFunc(t.Pprof, same) && !slices.ContainsFunc(ports, same)
			if isNew && !l.isAnothers(t, p) && len(ports) < maxAnnounced {
				ports = append(ports, p)
			}
		}
	}
	return ports
}

// isAnothers reports whether the spec gives a port to another of the pod's containers.
func (l *layout) isAnothers(t *Target, p Port) bool {
	for container, ports := range l.ports {
		mentions := slices.ContainsFunc(ports, func(n namedPort) bool { return n.Number == p.Number })
		if mentions && container != t.Container.Name {
			return true
		}
	}
	return false
}

// portsIn returns the ports of a pod that a line in lower case names. An address elsewhere names none.
func portsIn(line string, pod *corev1.Pod) (ports []Port) {
	for _, m := range address.FindAllStringSubmatch(line, -1) {
		host := strings.Trim(m[1], "[]")
		ip, _ := netip.ParseAddr(host) // A name gives the zero address, which is none of those below.
		isLoopback := host == "localhost" || ip.IsLoopback()
		isOwn := host == "" || ip.IsUnspecified() || host == pod.Status.PodIP
		if number, ok := portNumber(m[2]); ok && (isOwn || isLoopback) {
			ports = append(ports, Port{Number: number, Loopback: isLoopback && !isOwn})
		}
	}
	for _, m := range barePort.FindAllStringSubmatch(line, -1) {
		if number, ok := portNumber(m[1]); ok {
			ports = append(ports, Port{Number: number})
		}
	}
	return ports
}
