package redact

import (
	"strings"
)

// maxKey bounds each look backwards, which keeps Text linear.
const maxKey = 96

// span is the place of a credential in a text. The zero span is none.
type span struct{ start, end int }

// Text replaces what looks like a credential in s: values of telling keys and
// flags, passwords in URLs, private keys and well-known kinds of token. It
// makes one pass, and allocates nothing when there is none.
func (r *Redactor) Text(s string) string {
	var out strings.Builder
	done := 0
	for i := 0; i < len(s); i++ {
		var found span
		switch c := s[i]; {
		case c == ':' && strings.HasPrefix(s[i:], "://"):
			found = urlPassword(s, i+3)
		case c == ':' || c == '=':
			found = assigned(s, i)
		case c == '@' && (strings.HasPrefix(s[i:], "@tcp(") || strings.HasPrefix(s[i:], "@unix(")):
			found = mysqlPassword(s, max(done, i-2*maxKey), i)
		case i == 0 || !isWord(s[i-1]):
			found = wellKnown(s, i)
		}
		if found.end <= found.start {
			continue
		}
		out.WriteString(s[done:found.start])
		out.WriteString(r.hide(s[found.start:found.end]))
		done, i = found.end, found.end-1
	}
	if done == 0 {
		return s
	}
	out.WriteString(s[done:])
	return out.String()
}

// urlPassword finds the password, or the lone token, in the authority at s[i:].
func urlPassword(s string, i int) span {
	authority := s[i:]
	if end := strings.IndexAny(authority, "/ \t\n\""); end >= 0 {
		authority = authority[:end]
	}
	at := strings.LastIndexByte(authority, '@')
	if at < 0 {
		return span{}
	}
	if colon := strings.IndexByte(authority[:at], ':'); colon >= 0 {
		return span{i + colon + 1, i + at}
	}
	if at >= 16 {
		return span{i, i + at}
	}
	return span{}
}

// mysqlPassword finds the password in s[from:at], which ends in "user:password".
func mysqlPassword(s string, from, at int) span {
	from += strings.LastIndexAny(s[from:at], " \t\n\"'") + 1
	if colon := strings.IndexByte(s[from:at], ':'); colon >= 0 {
		return span{from + colon + 1, at}
	}
	return span{}
}

// keyBefore returns the word before the separator at s[i], and where it starts.
func keyBefore(s string, i int) (string, int) {
	end := i
	for end > 0 && i-end < 8 && isPadding(s[end-1]) {
		end--
	}
	start := end
	for start > 0 && end-start < maxKey && isWord(s[start-1]) {
		start--
	}
	return s[start:end], start
}

func isPadding(c byte) bool { return c == '"' || c == '\'' || c == '\\' || c == ' ' }

// assigned finds a credential after the ':' or '=' at s[i].
func assigned(s string, i int) span {
	key, start := keyBefore(s, i)
	g := gradeOf(key)
	if key == "value" || key == "Value" {
		g = gradeOf(nameBefore(s, start))
	}
	if g == plain || s[i] == ':' && start > 0 && s[start-1] == ':' { // system:serviceaccount:token:x
		return span{}
	}
	v, quoted := valueAt(s, i+1)
	value := s[v.start:v.end]
	// In "failed to get token: connection refused" the colon only joins two errors.
	prose := !quoted && s[i] == ':' && g != always && start > 1 && s[start-1] == ' ' && isAlnum(s[start-2]) &&
		!strings.ContainsFunc(value, isDigit) && len(value) < 20
	if prose || !g.hides(value) {
		return span{}
	}
	return v
}

// nameBefore returns NAME when s[:i] ends in the first half of an environment
// variable in JSON, YAML or Go's notation: "name":"NAME",
func nameBefore(s string, i int) string {
	from := max(0, i-2*maxKey)
	head := strings.TrimRight(s[from:i], "\"'\\, \t\r\n")
	name, start := keyBefore(head, len(head))
	head = strings.TrimRight(head[:start], `"'\: `)
	if !strings.HasSuffix(head, "name") && !strings.HasSuffix(head, "Name") {
		return ""
	}
	return name
}

// valueAt finds the quoted or bare value at s[i:], past an HTTP scheme.
func valueAt(s string, i int) (v span, quoted bool) {
	spaced := i < len(s) && s[i] == ' '
	for i < len(s) && (s[i] == ' ' || s[i] == '\t' && s[i-1] != '=') {
		i++
	}
	if spaced && i > 1 && emptyAssignment(s, i) {
		return span{}, false
	}
	quote := ""
	for _, q := range []string{`"`, `'`, `\"`, `\\\"`} {
		if strings.HasPrefix(s[i:], q) {
			quote, i = q, i+len(q)
			break
		}
	}
	for _, scheme := range []string{"Bearer ", "Basic ", "bearer ", "basic ", "token "} {
		if strings.HasPrefix(s[i:], scheme) {
			i += len(scheme)
		}
	}
	if quote == "" {
		return bareValue(s, i), false
	}
	end := i
	for end < len(s) && s[end] != '\n' && !strings.HasPrefix(s[end:], quote) {
		if s[end] == '\\' {
			end++
		}
		end++
	}
	return span{i, min(end, len(s))}, true
}

// emptyAssignment tells "token= next=1" from "token = value". s[i] follows the spaces.
func emptyAssignment(s string, i int) bool {
	head := strings.TrimRight(s[:i], " ")
	return strings.HasSuffix(head, "=") && !strings.HasSuffix(head, " =")
}

func bareValue(s string, i int) span {
	if i == len(s) || strings.IndexByte("{[", s[i]) >= 0 {
		return span{}
	}
	if startsWithToken(s[i:]) {
		return span{i, i + tokenLen}
	}
	stops := " \t\r\n\"'\\,;"
	if s[i-1] == '=' && !strings.Contains(s[max(0, i-maxKey):i], "--") {
		stops += "&"
	}
	end := strings.IndexAny(s[i:], stops)
	if end < 0 {
		end = len(s) - i
	}
	value := s[i : i+end]
	if !strings.ContainsAny(value, "({[") {
		value = strings.TrimRight(value, ")]}:")
	}
	return span{i, i + len(value)}
}
