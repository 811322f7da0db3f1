package metrics

import (
	"math"
	"strconv"
	"strings"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

var unescape = strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\n`, "\n")

// nameOf returns the metric name that a line starts with.
func nameOf(line string) string {
	for i := range len(line) {
		switch c := line[i]; {
		case 'a' <= c|0x20 && c|0x20 <= 'z', c == '_', c == ':', i > 0 && '0' <= c && c <= '9':
		default:
			return line[:i]
		}
	}
	return line
}

// parseSample reads `name{label="value"} 1.5 [time]`.
func parseSample(line string) (*churnv1.Metrics_Series, bool) {
	s := &churnv1.Metrics_Series{Name: strings.Clone(nameOf(line))}
	rest := strings.TrimLeft(line[len(s.Name):], " \t")
	if strings.HasPrefix(rest, "{") {
		var ok bool
		if s.Labels, rest, ok = parseLabels(rest[1:]); !ok {
			return nil, false
		}
	}
	rest, _, _ = strings.Cut(rest, "#") // An exemplar.
	words := strings.Fields(rest)
	if s.Name == "" || len(words) == 0 || len(words) > 2 {
		return nil, false
	}
	var err error
	if s.Value, err = strconv.ParseFloat(words[0], 64); err != nil {
		return nil, false
	}
	if len(words) == 2 {
		at, err := strconv.ParseFloat(words[1], 64)
		if at < 1e10 { // OpenMetrics counts seconds, Prometheus text milliseconds.
			at *= 1e3
		}
		if err != nil || !(at >= 0 && at < 9e12) {
			return nil, false
		}
		s.TimeUnixNano = int64(math.Round(at)) * 1e6
	}
	return s, true
}

func parseLabels(s string) (labels map[string]string, rest string, ok bool) {
	for {
		s = strings.TrimLeft(s, " \t,")
		if rest, ok := strings.CutPrefix(s, "}"); ok {
			return labels, rest, true
		}
		name, after, _ := strings.Cut(s, "=")
		after, quoted := strings.CutPrefix(strings.TrimLeft(after, " \t"), `"`)
		end := 0
		for end < len(after) && after[end] != '"' {
			if after[end] == '\\' {
				end++
			}
			end++
		}
		if !quoted || end >= len(after) {
			return nil, "", false
		}
		if labels == nil {
			labels = map[string]string{}
		}
		labels[own(strings.Trim(name, "\" \t"))] = own(unescape.Replace(after[:end]))
		s = after[end+1:]
	}
}

// own copies s out of its line, as the valid UTF-8 that protobuf requires.
func own(s string) string { return strings.Clone(strings.ToValidUTF8(s, "\uFFFD")) }
