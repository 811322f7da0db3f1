// Package textdiff rebuilds, from a diff of an object's YAML or JSON, as much of the two versions as it shows.
// It reads unified diffs, as diff -u, git and kubectl diff print them, and plain diff's own form.
package textdiff

import (
	"io"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/churnctl/churnctl/internal/files/internal/plaintext"
)

var (
	unifiedHunk = regexp.MustCompile(`^@@ -(\d+)(?:,(\d+))? \+\d+(?:,(\d+))? @@`)
	plainHunk   = regexp.MustCompile(`^(\d+)(?:,\d+)?[acd]\d+(?:,\d+)?$`)
)

// fence starts a diff in Markdown, where people leave out the hunk's header.
const fence = "```diff"

// Recognizes reports whether a line starts a hunk.
func Recognizes(line string) bool {
	if line == fence {
		return true
	}
	if strings.HasPrefix(line, "@@ ") {
		return unifiedHunk.MatchString(line)
	}
	return len(line) < 32 && line != "" && line[0] <= '9' && plainHunk.MatchString(line)
}

// Diff is the comparison of two versions.
type Diff struct {
	// Line is where it starts, and File the name in its header, if it has one.
	Line int
	File string
	// Before and After hold what the hunks show. Fields whose parents they do not show lie under Unknown.
	Before, After map[string]any
	// Err says that a hunk is neither YAML nor JSON.
	Err error
}

// line is a line of a hunk, whose side is ' ', '-' or '+'.
type line struct {
	side byte
	text string
}

// Scanner tells the lines of diffs from those around them. Its zero value is ready for use.
type Scanner struct {
	// margin is the indentation of the paste.
	margin int
	plain  bool
	// before and after count the lines that a unified hunk has left.
	before, after int
	// start is the number of the first line that the last hunk shows.
	start int
}

// Inside reports whether a line belongs to a hunk or starts one. It must be given every line, in order.
func (s *Scanner) Inside(text string) bool {
	l, starts := s.scan(text)
	return starts || l.side != 0
}

// scan returns a line with no side for what lies outside a hunk, and '\\' for what is neither version's.
func (s *Scanner) scan(text string) (l line, starts bool) {
	if body := strings.TrimSpace(text); Recognizes(body) {
		count := func(digits string) int {
			if n, err := strconv.Atoi(digits); err == nil {
				return n
			}
			return 1
		}
		*s = Scanner{margin: indentOf(text)}
		if m := unifiedHunk.FindStringSubmatch(body); m != nil {
			s.start, s.before, s.after = count(m[1]), count(m[2]), count(m[3])
		} else if body == fence {
			s.before, s.after = math.MaxInt, math.MaxInt
		} else {
			s.start, s.plain = count(plainHunk.FindStringSubmatch(body)[1]), true
		}
		return line{}, true
	}
	if !s.plain && s.before <= 0 && s.after <= 0 {
		return line{}, false
	}
	text = strings.TrimRight(text[min(s.margin, indentOf(text)):], " \t")
	switch {
	case text == "" || text[0] == '\\' || s.plain && text == "---":
		return line{side: '\\'}, false
	case s.plain && text[0] == '<':
		return line{'-', text[min(2, len(text)):]}, false
	case s.plain && text[0] == '>':
		return line{'+', text[min(2, len(text)):]}, false
	case s.plain || strings.HasPrefix(text, "--- ") || !strings.Contains(" -+", text[:1]):
		s.plain, s.before, s.after = false, 0, 0
		return line{}, false
	}
	if text[0] != '+' {
		s.before--
	}
	if text[0] != '-' {
		s.after--
	}
	return line{text[0], text[1:]}, false
}

func indentOf(s string) int { return len(s) - len(strings.TrimLeft(s, " ")) }

// Parse returns the diffs in a reader from plaintext.NewReader.
func Parse(r io.Reader) (diffs []Diff, err error) {
	var s Scanner
	var hunk []line
	var file string
	endHunk := func() {
		if len(hunk) > 0 {
			diffs[len(diffs)-1].add(asYAML(hunk))
		}
		hunk = nil
	}
	// Without a header, a hunk that lies no further down than the last one starts the next diff.
	headed, last := true, 0
	for text, err := range plaintext.Lines(r) {
		if err != nil {
			return nil, err
		}
		l, starts := s.scan(text.Text)
		switch words := strings.Fields(text.Text); {
		case starts:
			endHunk()
			if headed || s.start <= last {
				diffs = append(diffs, Diff{Line: text.Number, File: file, Before: map[string]any{}, After: map[string]any{}})
			}
			headed, last = false, s.start
		case l.side == 0 && len(words) > 1 && words[0] == "+++":
			headed, file = true, words[1]
		case l.side != 0 && l.side != '\\' && l.text != "":
			hunk = append(hunk, l)
		}
	}
	endHunk()
	return diffs, nil
}
