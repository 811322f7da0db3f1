package redact

import (
	"encoding/json"
	"strconv"
	"strings"
)

// quoteAt returns the quote that s[i:] starts with, if any: ' or ", or " as a string inside a string has it.
func quoteAt(s string, i int) string {
	for _, q := range []string{`"`, `'`, `\"`, `\\\"`} {
		if strings.HasPrefix(s[i:], q) {
			return q
		}
	}
	return ""
}

// quotedEnd returns where the string at s[i:], which quote has opened, ends: at its closing quote or with its line.
func quotedEnd(s string, i int, quote string) int {
	// One backslash of the string takes as many bytes as its quote does.
	slashes, unit := 0, len(quote)
	for ; i < len(s) && s[i] != '\n'; i++ {
		switch {
		case s[i] == '\\':
			slashes++
			continue
		case s[i] != quote[unit-1]:
		case quote == "'" && strings.HasPrefix(s[i:], "''"): // YAML's and SQL's escape.
			i++
		case quote == "'" && (i+1 == len(s) || s[i+1] == '\n'): // YAML has no other.
			return i
		case slashes%(2*unit) != 2*unit-1:
			return i - slashes%unit
		}
		slashes = 0
	}
	return i
}

// tripleQuoted finds the inside of TOML's """string""" at s[i:].
func tripleQuoted(s string, i int) (span, bool) {
	rest := s[i:min(len(s), i+maxAhead)]
	if !strings.HasPrefix(rest, `"""`) && !strings.HasPrefix(rest, "'''") || !strings.HasSuffix(strings.TrimRight(s[:i], " \t"), "=") {
		return span{}, false
	}
	n := strings.Index(rest[3:], rest[:3])
	return span{i + 3, i + 3 + n}, n >= 0
}

// maxNesting bounds the strings within strings that are decoded.
const maxNesting = 3

// documents redacts the strings in s that have escaped line breaks, such as a YAML file in the
// last-applied annotation. Their shape shows only when they are decoded.
func (r *Redactor) documents(s string, depth int) string {
	if depth == maxNesting || !strings.Contains(s, `\n`) {
		return s
	}
	var out strings.Builder
	done := 0
	// Both sides of each quote are tried, so that a stray one misleads nothing.
	for start, end := 0, 0; start < len(s); start = end + 1 {
		end = quotedEnd(s, start, `"`)
		if !strings.Contains(s[start:end], `\n`) {
			continue
		}
		text := unescape(s[start:end])
		if clean := r.text(text, depth+1); clean != text {
			out.WriteString(s[done:start])
			out.WriteString(escape(clean))
			done = end
		}
	}
	if done == 0 {
		return s
	}
	return out.String() + s[done:]
}

// unescape decodes the inside of a string of JSON or Go, and returns nothing if it is neither.
func unescape(s string) (text string) {
	if s = `"` + s + `"`; json.Unmarshal([]byte(s), &text) != nil {
		text, _ = strconv.Unquote(s)
	}
	return text
}

func escape(text string) string {
	quoted, _ := json.Marshal(text) // A string always encodes.
	return string(quoted[1 : len(quoted)-1])
}
