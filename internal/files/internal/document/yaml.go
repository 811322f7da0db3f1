package document

import (
	"bytes"
	"errors"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/churnctl/churnctl/internal/files/internal/limit"
	"github.com/churnctl/churnctl/internal/files/internal/plaintext"
)

// yamlState is a document that has begun. It is zero between documents.
type yamlState struct {
	buf          []byte
	line, indent int
	// keys holds the top-level keys. One that comes again starts the next document.
	keys    map[string]bool
	unended bool
}

// keyOf returns the key that s starts with. Kubernetes' keys start in lower case, and sentences do not.
func keyOf(s string) string {
	key, rest, ok := strings.Cut(s[:min(len(s), 80)], ":")
	key = strings.Trim(strings.TrimRight(key, " "), `"'`)
	if !ok || key == "" || key[0] < 'a' || key[0] > 'z' || strings.ContainsAny(key, " \t=\"") || rest != "" && rest[0] != ' ' && rest[0] != '\t' {
		return ""
	}
	return key
}

// yamlLine reports whether the line is YAML's.
func (s *splitter) yamlLine(l plaintext.Line) bool {
	y := &s.yaml
	body := strings.TrimLeft(l.Text, " \t")
	indent, key := len(l.Text)-len(body), keyOf(body)
	item := strings.HasPrefix(body, "- ") || body == "-"
	// A last line may be cut inside its key.
	belongs := body == "" || body[0] == '#' || indent > y.indent ||
		indent == y.indent && (item || key != "" && !y.keys[key] || !l.Ended && keyOf(body+":") != "")
	if y.keys == nil || !belongs {
		s.endYAML()
		if key == "" && (!item || keyOf(strings.TrimLeft(body[1:], " ")) == "") || body[0] == '"' {
			return false
		}
		*y = yamlState{line: l.Number, indent: indent, keys: map[string]bool{}}
	}
	if indent == y.indent && key != "" {
		y.keys[key] = true
	}
	y.buf, y.unended = append(append(y.buf, l.Text[min(indent, y.indent):]...), '\n'), !l.Ended
	if len(y.buf) > limit.YAMLBytes {
		s.fail(limit.Exceeded("dump it with -o json", "the YAML document at line %d is larger than the limit of %d MiB", y.line, limit.YAMLBytes>>20))
	}
	return true
}

var alias = regexp.MustCompile(`(?m)(?:[:-] +|[\[,] *)\*[\w-]+ *(?:[,\]}#]|$)`)

func (s *splitter) endYAML() {
	y := s.yaml
	s.yaml = yamlState{}
	if !bytes.Contains(y.buf, []byte("apiVersion")) && !bytes.Contains(y.buf, []byte("protoPayload")) {
		return
	}
	if bytes.Contains(y.buf, []byte(" &")) && len(alias.FindAllIndex(y.buf, -1))*len(y.buf) > limit.ItemBytes {
		s.fail(limit.Exceeded("dump it with -o json", "the aliases in the YAML document at line %d could expand past the limit of %d MiB", y.line, limit.ItemBytes>>20))
		return
	}
	ending := endingOf(y.buf)
	doc := Document{Line: y.line, MayBeCut: y.unended && !s.endings[ending]}
	s.endings[ending] = true
	data, err := toJSON(y.buf)
	if errors.Is(err, errIndivisible) {
		s.fail(limit.Exceeded("dump it with -o json", "the YAML document at line %d has more than the limit of %d entries "+
			"in flow style, or between an anchor and its alias", y.line, limit.YAMLEntries))
		return
	}
	if err != nil && y.unended {
		data, doc.Err = withoutLastLines(y.buf), ErrCut
	} else if err != nil {
		doc.Err = yamlError(err)
	}
	doc.JSON = string(data)
	var j jsonState
	if j.scan(doc.JSON); j.depth > limit.Depth {
		s.fail(tooDeep(y.line))
		return
	}
	if !strings.HasPrefix(doc.JSON, "[") {
		s.send(doc)
		return
	}
	for _, item := range gjson.Parse(doc.JSON).Array() {
		doc.JSON = item.Raw
		s.send(doc)
	}
}

// endingOf returns a document's last line, blind to its digits.
func endingOf(buf []byte) string {
	buf = bytes.TrimSpace(buf)
	return string(bytes.Map(func(c rune) rune {
		if '0' <= c && c <= '9' {
			return '0'
		}
		return c
	}, buf[bytes.LastIndexByte(buf, '\n')+1:]))
}

// withoutLastLines decodes a cut document. A quoted string may span a few lines.
func withoutLastLines(buf []byte) []byte {
	for range 3 {
		buf = buf[:bytes.LastIndexByte(bytes.TrimRight(buf, "\n"), '\n')+1]
		if data, err := toJSON(buf); err == nil {
			return data
		}
	}
	return nil
}

// yamlError keeps a syntax error's words, and drops those that quote the document, which may be a Secret.
func yamlError(err error) error {
	if message, ok := strings.CutPrefix(err.Error(), "yaml: line "); ok {
		return errors.New("it is not valid YAML (its line " + message + ")")
	}
	return errors.New("it is not valid YAML")
}
