package mask

import (
	"cmp"
	"fmt"
	"index/suffixarray"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/churnctl/churnctl/internal/extract/redact"
)

// maxSought bounds a value that is sought in other text. A longer one is sought by its lines.
const maxSought = 256

var (
	token = regexp.MustCompile(redact.Prefix + `[0-9a-f]{4,16}`)
	// measure is a number, a quantity, a duration, a version or a time, none of which is private.
	measure = regexp.MustCompile(`^(?:v?[\d.]{1,12}[A-Za-z]{0,2}|(?:\d+[hms])+|\d{4}-\d\d-\d\d[T\d:.Z+-]*)$`)
)

// scrubber returns a rewriter that masks the masked values wherever else they
// show, as in a log line or an argument. A value that is part of a name, such as
// the namespace in WATCH_NAMESPACE, is left there. It also renumbers the hashes of
// credentials, so that not even their key could confirm a guess.
func (v *values) scrubber(names map[string]bool) rewriter {
	public := suffixarray.New([]byte(strings.Join(slices.Collect(maps.Keys(names)), "\n")))
	sought := map[string]string{}
	for _, value := range slices.Sorted(maps.Keys(v.masked)) {
		if !v.counts[env][value] && !v.counts[configMap][value] {
			continue
		}
		for _, part := range partsOf(value) {
			if distinctive(part) && len(public.Lookup([]byte(part), 1)) == 0 && (sought[part] == "" || part == value) {
				sought[part] = v.standIn(value)
			}
		}
	}
	var pairs []string
	for _, part := range slices.SortedFunc(maps.Keys(sought), func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) }) {
		pairs = append(pairs, part, sought[part])
	}
	replacer, tokens := strings.NewReplacer(pairs...), numbers{}
	return func(r role, s string) string {
		if r == prose && len(pairs) > 0 {
			s = replacer.Replace(s)
		}
		if !strings.Contains(s, redact.Prefix) {
			return s
		}
		return token.ReplaceAllStringFunc(s, func(t string) string { return fmt.Sprintf("%s%016x", redact.Prefix, tokens.of(t)) })
	}
}

// partsOf returns a value and, if it is a configuration file, its settings.
func partsOf(value string) []string {
	parts := []string{strings.Trim(value, "…")}
	if !strings.Contains(value, "\n") && !strings.HasPrefix(value, "{") {
		return parts
	}
	for line := range strings.FieldsFuncSeq(value, func(c rune) bool { return c == '\n' || c == ',' }) {
		line = strings.TrimLeft(line, " \t-")
		if i := strings.IndexAny(line, ":="); i >= 0 && !strings.HasPrefix(line[i:], "://") {
			line = line[i+1:]
		}
		parts = append(parts, strings.Trim(line, " \t\r\"'{}[];"))
	}
	return parts
}

// distinctive tells a value that can be found again from one, like "info" or "8080", that is everywhere.
func distinctive(s string) bool {
	word := !strings.ContainsFunc(s, func(c rune) bool { return !unicode.IsLetter(c) && c != ' ' })
	return len(s) >= 6 && len(s) <= maxSought && (!word || len(s) >= 12) && !measure.MatchString(s) && !strings.HasPrefix(s, "masked")
}
