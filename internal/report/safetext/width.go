package safetext

import (
	"regexp"
	"strings"
	"unicode"

	"golang.org/x/text/width"
)

// Width returns the number of terminal columns that an escaped line takes.
func Width(s string) int {
	n := 0
	for _, r := range s {
		n += runeWidth(r)
	}
	return n
}

func runeWidth(r rune) int {
	if r < 0x300 {
		return 1
	}
	if unicode.In(r, unicode.Mn, unicode.Me) {
		return 0
	}
	if k := width.LookupRune(r).Kind(); k == width.EastAsianWide || k == width.EastAsianFullwidth {
		return 2
	}
	return 1
}

// Truncate cuts an escaped line to at most n columns, and ends it in "…" if it was cut.
func Truncate(s string, n int) string {
	if Width(s) <= n {
		return s
	}
	if n < 1 {
		return ""
	}
	return s[:fit(s, n-1)] + "…"
}

// fit returns how many bytes of s fit in n columns.
func fit(s string, n int) int {
	for i, r := range s {
		if n -= runeWidth(r); n < 0 {
			return i
		}
	}
	return len(s)
}

var word = regexp.MustCompile("[^ `]*`[^`]+`[^ ]*|[^ ]+")

// Words splits a line at spaces, except between backticks, where commands stand.
func Words(s string) []string { return word.FindAllString(s, -1) }

// Wrap breaks an escaped line into lines of at most n columns. A command
// between backticks is never broken, so that it can be copied.
func Wrap(s string, n int) []string {
	n = max(n, 2)
	var lines []string
	line := ""
	for _, w := range Words(s) {
		if line != "" && Width(line)+1+Width(w) <= n {
			line += " " + w
			continue
		}
		if line != "" {
			lines = append(lines, line)
		}
		if strings.Count(w, "`") < 2 {
			for cut := fit(w, n); cut < len(w); cut = fit(w, n) {
				lines, w = append(lines, w[:cut]), w[cut:]
			}
		}
		line = w
	}
	if line != "" {
		lines = append(lines, line)
	}
	return lines
}
