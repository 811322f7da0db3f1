package measure

import (
	"strings"
	"unicode"
)

// NamedAfter reports whether some run of a name's words spells a kind, or its plural.
func NamedAfter(name, kind string) bool {
	words := Words(name)
	for i := range words {
		for j := i + 1; j <= len(words); j++ {
			if run := strings.Join(words[i:j], ""); kind != "" && (strings.EqualFold(run, kind) || strings.EqualFold(run, kind+"s")) {
				return true
			}
		}
	}
	return false
}

// Words splits a name at punctuation and at capitals, in lower case.
func Words(name string) []string {
	var b strings.Builder
	runes := []rune(name)
	for i, r := range runes {
		startsWord := unicode.IsUpper(r) && i > 0 && (unicode.IsLower(runes[i-1]) || i+1 < len(runes) && unicode.IsLower(runes[i+1]))
		if startsWord {
			b.WriteByte(' ')
		}
		b.WriteRune(unicode.ToLower(r))
	}
	return strings.FieldsFunc(b.String(), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}
