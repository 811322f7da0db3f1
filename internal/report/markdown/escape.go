package markdown

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/churnctl/churnctl/internal/report/safetext"
)

var (
	// plainWord matches what means nothing to Markdown or GitHub. A backslash
	// does not stop a mention, a link or an emoji, so all else goes into a code span.
	plainWord = regexp.MustCompile(`^(?:[\pL\pN(),;'"%/=+?.…→-]+:?|->)$`)
	// linkLike matches the plain words that GitHub would make a link of.
	linkLike = regexp.MustCompile(`(?i)www\.|gh-\d`)
	// blockMarker matches what starts a list or a rule at the start of a line.
	blockMarker = regexp.MustCompile(`^(?:\d+[.)]|[-+=]+)$`)
	// command matches a word that the analysis put between backticks.
	command   = regexp.MustCompile("^(\\(?)`([^`]+)`([.,;:)]*)$")
	backticks = regexp.MustCompile("`+")
)

// prose returns text as inline Markdown that reads the same and does nothing.
func prose(text string) string {
	// A blank word would vanish, and leave the next at the start of the line.
	words := slices.DeleteFunc(safetext.Words(safetext.Line(text)), func(w string) bool { return strings.TrimSpace(w) == "" })
	for i, w := range words {
		if m := command.FindStringSubmatch(w); m != nil && strings.TrimSpace(m[2]) != "" {
			words[i] = m[1] + code(m[2]) + m[3]
		} else if !plainWord.MatchString(w) || linkLike.MatchString(w) || i == 0 && blockMarker.MatchString(w) {
			core := strings.TrimRight(w, ",;:.")
			if core == "" {
				core = w
			}
			words[i] = code(core) + w[len(core):]
		}
	}
	return strings.Join(words, " ")
}

// code returns text as a code span.
func code(text string) string {
	text = strings.TrimSpace(safetext.Line(text))
	if text == "" {
		return ""
	}
	fence := fenceFor(text, 1)
	if len(fence) > 1 {
		text = " " + text + " "
	}
	return fence + text + fence
}

// fenceFor returns more backticks than text has in a row.
func fenceFor(text string, least int) string {
	for _, run := range backticks.FindAllString(text, -1) {
		least = max(least, len(run)+1)
	}
	return strings.Repeat("`", least)
}

// clip escapes text and cuts it to about n bytes.
func clip(text string, n int) string {
	if text = safetext.Line(text[:min(len(text), n+utf8.UTFMax)]); len(text) <= n {
		return text
	}
	for !utf8.RuneStart(text[n]) {
		n--
	}
	return text[:n] + "…"
}
