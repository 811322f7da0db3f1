package logs

import (
	"regexp"
	"strings"
	"time"
)

// Prefix is what kubectl, stern, a container runtime or a log shipper put around a line.
type Prefix struct {
	Namespace, Pod, Container string
	Time                      time.Time
	// Partial marks a piece of a long line, which the next piece continues.
	Partial bool
}

var colour = regexp.MustCompile("\x1b\\[[0-9;]*[A-Za-z]")

// SplitPrefix separates what the process wrote from what was put around it.
func SplitPrefix(line string) (Prefix, string) {
	if strings.Contains(line, "\x1b") {
		line = colour.ReplaceAllString(line, "")
	}
	line = strings.TrimLeft(strings.ReplaceAll(line, "\u00a0", " "), " \t>`")
	var p Prefix
	if strings.HasPrefix(line, "{") || strings.HasPrefix(line, `[{"`) {
		// It may be an item of an array.
		if item := strings.Trim(line, "[], "); strings.HasSuffix(item, "}") {
			line = item
		}
		return p.envelope(line)
	}
	line = p.names(cutJournal(line))
	at, rest, ok := cutTime(line)
	if !ok {
		return p, line
	}
	p.Time = at
	for _, tag := range []string{"stdout F", "stderr F", "stdout P", "stderr P"} {
		if after, ok := strings.CutPrefix(rest, tag); ok {
			p.Partial = strings.HasSuffix(tag, "P")
			return p, strings.TrimPrefix(after, " ")
		}
	}
	return p, p.names(rest)
}

// names takes "[pod/POD/CONTAINER]", "[POD]" or stern's "[NAMESPACE] POD CONTAINER".
func (p *Prefix) names(line string) string {
	if inner, ok := strings.CutPrefix(line, "["); ok {
		inner, rest, closed := strings.Cut(inner, "]")
		if !closed {
			return line
		}
		if path, ok := strings.CutPrefix(inner, "pod/"); ok {
			p.Pod, p.Container, _ = strings.Cut(path, "/")
			return trimBlanks(rest)
		}
		if pod, container := cutWord(inner); isPodName(pod) && startsEntry(trimBlanks(rest)) {
			p.Pod, p.Container = pod, container
			return trimBlanks(rest)
		}
		return line
	}
	var words [3]string
	for n, rest := 1, line; n <= len(words); n++ {
		if words[n-1], rest = cutWord(rest); !isName(words[n-1]) || levelOf(words[n-1]) != noLevel {
			break
		}
		if rest = cutShortTime(strings.TrimPrefix(rest, "| ")); !startsEntry(rest) {
			continue
		}
		switch {
		case n == 1 && isPodName(words[0]) && strings.ContainsAny(words[0], "0123456789"):
			p.Pod = words[0]
		case n == 2 && isPodName(words[0]):
			p.Pod, p.Container = words[0], words[1]
		case n == 3 && isPodName(words[1]):
			p.Namespace, p.Pod, p.Container = words[0], words[1], words[2]
		}
		return rest
	}
	return line
}

// journal is what journalctl and syslog put before a line: a time without a year, the host and the unit.
var journal = regexp.MustCompile(`^[A-Z][a-z]{2} [ \d]?\d \d\d:\d\d:\d\d(\.\d+)? \S+ \S+: `)

// cutJournal drops that prefix in favour of the line's own time.
func cutJournal(line string) string {
	if len(line) < 4 || line[3] != ' ' {
		return line
	}
	return line[len(journal.FindString(line)):]
}

// cutShortTime drops the time of stern --timestamps=short, which has no year or zone, in favour of the line's own.
func cutShortTime(s string) string {
	const layout = "01-02 15:04:05 "
	if len(s) > len(layout) && s[2] == '-' {
		if _, err := time.Parse(layout, s[:len(layout)]); err == nil {
			return trimBlanks(s[len(layout):])
		}
	}
	return s
}

// startsEntry reports whether s begins as only a log line does.
func startsEntry(s string) bool {
	if _, _, ok := cutTime(s); ok {
		return true
	}
	level, _ := cutLevel(s)
	return strings.HasPrefix(s, `{"`) || isKlog(s) || isLogfmt(s) || level != noLevel && s[0] < 'a'
}

// isName accepts the names of most objects.
func isName(s string) bool {
	return s != "" && len(s) <= 253 && s[0] != '-' && s[0] != '.' && strings.Trim(s, "abcdefghijklmnopqrstuvwxyz0123456789.-") == ""
}

// isPodName tells the names of pods, nearly all generated, from words and dates.
func isPodName(s string) bool {
	return isName(s) && strings.Contains(s, "-") && strings.Trim(s, "0123456789.-") != ""
}
