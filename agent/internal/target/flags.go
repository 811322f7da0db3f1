package target

import (
	"slices"
	"strconv"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
)

// setting is a flag or an environment variable. Its name is in lower case,
// letters only, so that --metrics-port, -metricsPort and METRICS_PORT are one.
type setting struct{ name, value string }

func settings(c *corev1.Container) []setting {
	var all []setting
	var references []string
	for _, env := range c.Env {
		if env.ValueFrom == nil {
			all = append(all, setting{letters(env.Name), env.Value})
			references = append(references, "$("+env.Name+")", env.Value)
		}
	}
	// Splitting again finds the flags inside "sh -c".
	words := strings.Fields(strings.NewReplacer(references...).Replace(strings.Join(slices.Concat(c.Command, c.Args), " ")))
	var flags []setting
	for i, word := range words {
		if !strings.HasPrefix(word, "-") {
			continue
		}
		name, value, joined := strings.Cut(word, "=")
		if !joined && i+1 < len(words) && !strings.HasPrefix(words[i+1], "-") {
			value = words[i+1]
		}
		flags = append(flags, setting{letters(name), strings.Trim(value, `"'`)})
	}
	return append(flags, all...)
}

func letters(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, s)
}

func containsAny(s string, words ...string) bool {
	return slices.ContainsFunc(words, func(w string) bool { return strings.Contains(s, w) })
}

// port returns the port that a setting makes its own process listen on.
func (s setting) port() (Port, bool) {
	value := strings.TrimSuffix(strings.TrimPrefix(s.value, "http://"), "/")
	colon := strings.LastIndexByte(value, ':')
	number, ok := portNumber(value[colon+1:])
	if !ok || colon < 0 && !strings.HasSuffix(s.name, "port") && !containsAny(s.name, "addr") {
		return Port{}, false
	}
	switch host := strings.Trim(value[:max(colon, 0)], "[]"); {
	case host == "localhost" || host == "::1" || strings.HasPrefix(host, "127."):
		return Port{Number: number, Loopback: true}, true
	case host == "" || host == "0.0.0.0" || host == "::" || strings.HasPrefix(host, "$"):
		return Port{Number: number}, true
	}
	return Port{}, false
}

func portNumber(s string) (int, bool) {
	n, err := strconv.ParseUint(s, 10, 16)
	return int(n), err == nil && n > 0
}

// upstream returns the local port that a container such as kube-rbac-proxy stands in front of.
func upstream(c *corev1.Container) (int, bool) {
	for _, s := range settings(c) {
		if p, ok := s.port(); ok && s.name == "upstream" && p.Loopback {
			return p.Number, true
		}
	}
	return 0, false
}

// isProxy reports whether a container only relays another's traffic.
func isProxy(c *corev1.Container) bool {
	_, relays := upstream(c)
	return relays || slices.Contains([]string{"kube-rbac-proxy", "istio-proxy", "linkerd-proxy"}, c.Name)
}

// elects reports whether a container is set up for leader election, on or off.
func elects(c *corev1.Container) bool {
	return slices.ContainsFunc(settings(c), func(s setting) bool { return strings.Contains(s.name, "leaderelect") })
}
