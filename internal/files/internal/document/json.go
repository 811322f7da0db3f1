package document

import (
	"strings"

	"github.com/churnctl/churnctl/internal/files/internal/limit"
	"github.com/churnctl/churnctl/internal/files/internal/plaintext"
)

// jsonState is a document that has begun. It is zero between documents.
type jsonState struct {
	doc   Document
	buf   []byte
	depth int
	// last is the last byte that is not blank, and compact says that the first line held more than a brace.
	last    byte
	compact bool
}

// continues reports whether line can belong to the open document.
func (j *jsonState) continues(line string) bool {
	trimmed := strings.TrimLeft(line, " \t")
	if trimmed == "" {
		return true
	}
	if trimmed[0] == '{' {
		return strings.IndexByte("[,:", j.last) >= 0 && (!j.compact || line[0] != '{')
	}
	return strings.IndexByte(`"}[],:-0123456789tfn`, trimmed[0]) >= 0
}

func (s *splitter) cutJSON() {
	if j := s.json; j.depth > 0 {
		j.doc.JSON, j.doc.Err = string(j.buf), ErrCut
		s.json = jsonState{}
		s.send(j.doc)
	}
}

// opening returns where an object starts in s, or -1. A brace in prose is none.
func opening(s string) int {
	for from := 0; ; {
		i := strings.IndexByte(s[from:], '{')
		if i < 0 {
			return -1
		}
		from += i + 1
		if rest := strings.TrimLeft(s[from:], " \t"); rest == "" || rest[0] == '"' {
			return from - 1
		}
	}
}

func (s *splitter) jsonLine(l plaintext.Line) {
	j := &s.json
	for rest := l.Text; rest != "" && !s.stopped; {
		if j.depth == 0 {
			start := opening(rest)
			if start < 0 {
				return
			}
			j.doc = Document{Line: l.Number, Prefix: strings.Trim(rest[:start], " \t[],>\x1e")}
			rest = rest[start:]
			j.compact = strings.TrimSpace(rest) != "{"
		}
		end, quoted := j.scan(rest)
		switch {
		case j.depth > limit.Depth:
			s.fail(tooDeep(l.Number))
		case len(j.buf)+end > limit.ItemBytes:
			s.fail(limit.Exceeded("split it, or collect less", "the document at line %d is larger than the limit of %d MiB", j.doc.Line, limit.ItemBytes>>20))
		case j.depth == 0:
			doc := j.doc
			if doc.JSON = rest[:end]; len(j.buf) > 0 {
				doc.JSON, j.buf = string(append(j.buf, strings.TrimLeft(rest[:end], " \t")...)), j.buf[:0]
			}
			s.send(doc)
		default:
			if trimmed := strings.TrimSpace(rest); trimmed != "" {
				j.buf, j.last = append(append(j.buf, trimmed...), ' '), trimmed[len(trimmed)-1]
			}
			if quoted {
				s.cutJSON()
			}
		}
		rest = rest[end:]
	}
}

// scan follows the brackets in s until they close or nest too deep. quoted says that s ends inside a string.
func (j *jsonState) scan(s string) (end int, quoted bool) {
	for i := 0; i < len(s); i++ {
		switch s[i] {
		case '"':
			for i++; i < len(s) && s[i] != '"'; i++ {
				if s[i] == '\\' {
					i++
				}
			}
			if i >= len(s) {
				return len(s), true
			}
		case '{', '[':
			if j.depth++; j.depth > limit.Depth {
				return i + 1, false
			}
		case '}', ']':
			if j.depth--; j.depth == 0 {
				return i + 1, false
			}
		}
	}
	return len(s), false
}

func tooDeep(line int) error {
	return limit.Exceeded("no API object nests like that, so leave the file out", "line %d nests deeper than the limit of %d levels", line, limit.Depth)
}
