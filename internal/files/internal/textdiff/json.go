package textdiff

import (
	"regexp"
	"slices"
	"strings"
)

var jsonMember = regexp.MustCompile(`^ +"[^"]*": .*[,{\[]$`)

// asYAML rewrites a hunk of indented JSON, whose brackets need not match, as the YAML that nests alike.
func asYAML(hunk []line) []line {
	if !slices.ContainsFunc(hunk, func(l line) bool { return jsonMember.MatchString(l.text) }) {
		return hunk
	}
	// kubectl indents by four, and jq by two.
	step := 4
	if slices.ContainsFunc(hunk, func(l line) bool { return indentOf(l.text)%4 != 0 }) {
		step = 2
	}
	var lines []line
	for _, l := range hunk {
		depth, text := indentOf(l.text)/step, strings.TrimSuffix(strings.TrimSpace(l.text), ",")
		switch {
		case depth == 0 || text == "}" || text == "]":
			continue
		case text == "{":
			text = "- "
		case strings.Contains(text, `": `):
			text = strings.TrimSuffix(strings.TrimSuffix(text, " {"), " [")
		default:
			text = "- " + text
		}
		lines = append(lines, line{l.side, strings.Repeat("  ", depth-1) + text})
	}
	return lines
}
