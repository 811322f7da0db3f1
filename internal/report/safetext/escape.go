// Package safetext keeps text from a cluster or a user harmless on a terminal
// and in a shell, and fits it to a width.
package safetext

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Line spells out, as Go does, all that a terminal would obey or hide: control
// and direction characters, line breaks and invalid UTF-8. It is idempotent.
func Line(s string) string { return escape(s, "") }

// Lines is Line, but keeps line feeds and tabs.
func Lines(s string) string { return escape(s, "\n\t") }

func escape(s, keep string) string {
	var b strings.Builder
	copied := 0
	for i := 0; i < len(s); {
		r, size := utf8.DecodeRuneInString(s[i:])
		if !visible(r, size) && !strings.ContainsRune(keep, r) {
			b.WriteString(s[copied:i])
			b.WriteString(spell(r, s[i:i+size]))
			copied = i + size
		}
		i += size
	}
	if copied == 0 {
		return s
	}
	return b.String() + s[copied:]
}

func visible(r rune, size int) bool {
	return unicode.IsGraphic(r) && (r != utf8.RuneError || size > 1)
}

func spell(r rune, encoded string) string {
	switch {
	case r == '\n':
		return `\n`
	case r == '\r':
		return `\r`
	case r == '\t':
		return `\t`
	case len(encoded) == 1:
		return fmt.Sprintf(`\x%02x`, encoded[0])
	case r <= 0xffff:
		return fmt.Sprintf(`\u%04x`, r)
	}
	return fmt.Sprintf(`\U%08x`, r)
}
