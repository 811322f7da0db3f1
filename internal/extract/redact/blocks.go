package redact

import "strings"

// maxBlock bounds each look forwards for the end of a block.
const maxBlock = 16 << 10

// block is a map or a list inside a text, in JSON, YAML or Go's notation.
type block struct {
	span
	hint
	form form
	// selects says that a field called key names a key, as in {name: db, key: password}.
	selects bool
}

type form uint8

const (
	braces form = iota
	brackets
	indented
	// literal is YAML's string of several lines.
	literal
)

// blocks are those open at a place in a text, from the outermost with a telling key.
type blocks struct {
	open  [8]block
	depth int
	// skip is the end of a kept value, whose colons and commas are not the block's.
	skip int
}

// at returns the innermost block around position i, or nil.
func (in *blocks) at(i int) *block {
	for in.depth > 0 && i >= in.open[in.depth-1].end {
		in.depth--
	}
	if in.depth == 0 || i < in.skip || i < in.open[in.depth-1].start {
		return nil
	}
	return &in.open[in.depth-1]
}

func (in *blocks) full() bool { return in.depth == len(in.open) }

// enter opens b, for which there must be room, or returns it if it is a credential as a whole.
func (in *blocks) enter(s string, b block, h hint) span {
	body := s[b.start:b.end]
	if b.form == literal {
		if text := strings.TrimSpace(body); h.grade.hides(text) {
			start := b.start + strings.Index(body, text)
			return span{start, start + len(text)}
		}
		b.form, h = indented, hint{}
	}
	b.hint = h
	for _, word := range []string{"name", "Name", "path", "ecret", "alue"} {
		b.selects = b.selects || strings.Contains(body, word)
	}
	in.open[in.depth] = b
	in.depth++
	return span{}
}

// item finds a credential that is an item of a list and starts after s[i].
func (in *blocks) item(s string, i int) span {
	b := in.at(i)
	switch {
	case b == nil, strings.HasPrefix(s[i+1:], " "):
		return span{}
	case b.form == brackets && s[i] == '{' && !in.full():
		return in.enter(s, block{span: span{i, closing(s, i)}}, b.hint)
	case b.form == brackets && (s[i] == ',' || isSpace(s[i]) || s[i] == '[' && !isWord(s[i-1])):
	case b.form == indented && s[i] == ' ' && s[i-1] == '-' && isSpace(s[i-2]):
	default:
		return span{}
	}
	s = s[:b.end]
	v, quoted := valueAt(s, i+1)
	whole, value := v, s[v.start:v.end]
	switch {
	case quoted:
	case b.form == indented && v.end > 0 && startsLine(s, i):
		v = firstWord(s, v)
		if whole = restOfLine(s, v); hasKey(s[whole.start:whole.end]) {
			return span{}
		}
	case strings.ContainsAny(value, "{[") || strings.HasSuffix(value, ":") || strings.HasPrefix(s[v.end:], ":"):
		return span{}
	}
	if !b.grade.hides(s[v.start:v.end]) {
		in.skip = max(in.skip, v.end)
		return span{}
	}
	return whole
}

// blockAt finds the block that is the value at s[i:] of the key at s[key:].
func blockAt(s string, key, i int) (block, bool) {
	if s[i-1] == ':' {
		if b, ok := yamlBlockAt(s, key, i); ok {
			return b, true
		}
	}
	for i < len(s) && s[i] == ' ' {
		i++
	}
	head := s[i:min(len(s), i+maxKey)]
	// Go prints a type first: map[a:b], &SecretKeySelector{Key:a}, v1.Secret{}.
	kind := wordAt(strings.TrimPrefix(head, "&"))
	open := i + len(kind)
	if strings.HasPrefix(head, "&") {
		open++
	}
	switch {
	case open == len(s), startsScalar(head):
	case s[open] == '[' && kind == "":
		return block{span: span{open, closing(s, open)}, form: brackets}, true
	case s[open] == '[' && kind == "map", s[open] == '{' && (kind == "" || head[0] == '&' || strings.HasPrefix(kind, "v1")):
		return block{span: span{open, closing(s, open)}}, true
	}
	return block{}, false
}

// closing returns the place of the bracket that closes s[i], or where the search ends.
func closing(s string, i int) int {
	s = s[:min(len(s), i+maxBlock)]
	for depth := 0; i < len(s); i++ {
		// An apostrophe in a word opens nothing.
		switch c, quote := s[i], quoteAt(s, i); {
		case quote != "" && (c != '\'' || !isAlnum(s[i-1])):
			i = quotedEnd(s, i+len(quote), quote) + len(quote) - 1
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			if depth--; depth == 0 {
				return i
			}
		}
	}
	return len(s)
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\t' }
