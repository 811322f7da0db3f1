package redact

import "strings"

const betweenFields = "\"'\\, \t\r\n"

// nameBefore returns NAME when s[:i] ends in the first half of a pair in JSON,
// YAML, logfmt or Go's notation: "name":"NAME",
func nameBefore(s string, i int) string {
	head := strings.TrimRight(beforeComments(s[max(0, i-maxAhead):i]), betweenFields)
	name, start := keyBefore(head, len(head))
	for start > 0 && (head[start-1] == '/' || isWord(head[start-1])) {
		start--
	}
	head = strings.TrimRight(head[:start], `"'\:= `)
	key, _ := keyBefore(head, len(head))
	if _, last := readKey(key); !isLabel(last) {
		return ""
	}
	return name
}

// nameAfter returns NAME when the value of the key at s[key:], which follows s[i], comes first in its pair.
func nameAfter(s string, key, i int) string {
	s = s[:min(len(s), i+maxAhead)]
	v, _ := valueAt(s, i+1)
	if v.end == 0 {
		return ""
	}
	name := nameAt(s[v.end:])
	if name == "" && startsLine(s, key) {
		_, below, _ := strings.Cut(s[v.end:], "\n")
		name = nameAt(afterComments(below))
	}
	return name
}

// nameAt returns NAME when s starts with a pair's name: NAME.
func nameAt(s string) string {
	s = strings.TrimLeft(s, betweenFields)
	key := wordAt(s)
	s = strings.TrimLeft(s[len(key):], `"'\`)
	if _, last := readKey(key); !isLabel(last) || s == "" || s[0] != ':' && s[0] != '=' {
		return ""
	}
	return wordAt(strings.TrimLeft(s[1:], `"'\ `))
}
