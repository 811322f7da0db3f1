package redact

import "strings"

// valueAt finds the quoted or bare value at s[i:], past an HTTP scheme.
func valueAt(s string, i int) (v span, quoted bool) {
	if strings.HasPrefix(s[i-1:], "=>") {
		i++
	}
	spaced := i < len(s) && s[i] == ' '
	for i < len(s) && (s[i] == ' ' || s[i] == '\t' && s[i-1] != '=') {
		i++
	}
	if spaced && i > 1 && emptyAssignment(s, i) {
		return span{}, false
	}
	if v, ok := tripleQuoted(s, i); ok {
		return v, true
	}
	quote := quoteAt(s, i)
	i += len(quote)
	for _, scheme := range []string{"Bearer ", "Basic ", "bearer ", "basic ", "token "} {
		if strings.HasPrefix(s[i:], scheme) {
			i += len(scheme)
		}
	}
	if quote == "" {
		return bareValue(s, i), false
	}
	return span{i, quotedEnd(s, i, quote)}, true
}

// emptyAssignment tells "token= next=1" from "token = value". s[i] follows the spaces.
func emptyAssignment(s string, i int) bool {
	head := strings.TrimRight(s[:i], " ")
	return strings.HasSuffix(head, "=") && !strings.HasSuffix(head, " =") && !strings.HasSuffix(head, "\t=")
}

func bareValue(s string, i int) span {
	if i == len(s) || (s[i] == '{' || s[i] == '[') && !startsScalar(s[i:]) {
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

// startsScalar reports whether s starts with a bracket that opens no map or list: {bcrypt}X, ODBC's {X}.
func startsScalar(s string) bool {
	if s == "" || s[0] != '{' && s[0] != '[' {
		return false
	}
	word := wordAt(s[1:min(len(s), maxKey)])
	rest := s[1+len(word):]
	if word == "" || rest == "" {
		return false
	}
	if s[0] == '[' {
		return rest[0] == ']' && len(rest) > 1 && isWord(rest[1])
	}
	return rest[0] == '}'
}

// startsLine reports whether s[i] begins a line of a file, or an item of a YAML list there.
// The value of a key in that place may hold any punctuation.
func startsLine(s string, i int) bool {
	head := strings.TrimRight(s[max(0, i-maxKey):i], " \t-")
	return strings.HasSuffix(head, "\n") || head == "" && i < maxKey && strings.Contains(s, "\n")
}

// firstWord extends a bare value to the next space.
func firstWord(s string, v span) span {
	word := s[v.start:min(len(s), v.start+maxAhead)]
	if end := strings.IndexAny(word, " \t\r\n"); end >= 0 {
		word = word[:end]
	}
	return span{v.start, max(v.end, v.start+len(strings.TrimRight(word, ",;")))}
}

// restOfLine extends a bare value to the end of its line, less a comment.
func restOfLine(s string, v span) span {
	rest, _, _ := strings.Cut(s[v.end:], "\n")
	rest, _, _ = strings.Cut(rest, " #")
	return span{v.start, v.end + len(strings.TrimRight(rest, " \t\r"))}
}
