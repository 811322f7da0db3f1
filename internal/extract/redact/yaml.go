package redact

import "strings"

// yamlBlockAt finds the value of the key at s[key:] on the lines below, if s[i:] leaves it to them.
func yamlBlockAt(s string, key, i int) (block, bool) {
	line, _, ok := strings.Cut(s[i:min(len(s), i+maxAhead)], "\n")
	if !ok {
		return block{}, false
	}
	b := block{form: indented}
	header, _, _ := strings.Cut(line, " #")
	for word := range strings.FieldsSeq(header) {
		switch name := strings.TrimLeft(word, "&!"); {
		case (word[0] == '|' || word[0] == '>') && strings.Trim(word[1:], "+-123456789") == "":
			b.form = literal
		case name == word || name != wordAt(name): // Neither an anchor nor a tag.
			return block{}, false
		}
	}
	b.span = indentedAt(s, key, i+len(line), b.form)
	if b.form == literal {
		return b, true
	}
	body := afterComments(s[b.start:b.end])
	first, _, _ := strings.Cut(body, "\n")
	switch open := b.end - len(body); {
	case body == "":
		// What looked like a comment or an anchor may be a password in some other format.
		return b, strings.TrimSpace(line) == ""
	case body[0] == '[':
		return block{span: span{open, closing(s, open)}, form: brackets}, true
	case body[0] != '-' && body[0] != '{' && !hasKey(first):
		b.start, b.form = open, literal
	}
	return b, true
}

// indentedAt returns the lines after the newline at s[i] that lie under the key at s[key:].
func indentedAt(s string, key, i int, f form) span {
	before := s[max(0, key-maxKey):key]
	column := len(before) - 1 - strings.LastIndexByte(before, '\n')
	end, seen := i, i
	for line := range strings.Lines(s[i+1 : min(len(s), i+maxBlock)]) {
		text := strings.TrimLeft(line, " ")
		indent := len(line) - len(text)
		seen += len(line)
		switch {
		case strings.TrimSpace(text) == "":
		case indent > column, indent == column && strings.HasPrefix(text, "- "):
			end = seen
		case f == literal || text[0] != '#':
			return span{i, end + 1}
		}
	}
	return span{i, end + 1}
}

// hasKey reports whether YAML would read a line as a field of a map.
func hasKey(line string) bool {
	return strings.Contains(line, ": ") || strings.Contains(line, ":\t") || strings.HasSuffix(strings.TrimSpace(line), ":") ||
		strings.HasPrefix(line, `"`) && strings.Contains(line, `":`)
}

// afterComments drops the space and the comments that s starts with.
func afterComments(s string) string {
	for {
		if s = strings.TrimLeft(s, " \t\r\n"); !strings.HasPrefix(s, "#") {
			return s
		}
		_, s, _ = strings.Cut(s, "\n")
	}
}

// beforeComments drops the comments that s ends with, if only an indent follows them.
func beforeComments(s string) string {
	for {
		above, ok := strings.CutSuffix(strings.TrimRight(s, " "), "\n")
		if !ok {
			return s
		}
		start := strings.LastIndexByte(above, '\n') + 1
		line, _, _ := strings.Cut(above[start:], " #")
		if strings.HasPrefix(line, "#") {
			line = ""
		}
		s = above[:start+len(line)]
	}
}
