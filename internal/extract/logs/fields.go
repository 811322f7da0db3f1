package logs

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/churnctl/churnctl/internal/extract/timestamp"
)

// field is a key and its value. A nested value stays JSON.
type field struct {
	// key is folded, so that Request.Name and request_name are one.
	key   string
	label string
	value string
}

func newField(label, value string) field { return field{fold(label), label, value} }

func fold(key string) string {
	return strings.Map(func(c rune) rune {
		switch {
		case c == '.' || c == '_' || c == '-' || c == ' ' || c == '@':
			return -1
		case 'A' <= c && c <= 'Z':
			return c | 0x20
		}
		return c
	}, key)
}

// member returns a string in the field's JSON object.
func (f field) member(name string) string {
	if !strings.HasPrefix(f.value, `{"`) && !strings.HasPrefix(f.value, `{ "`) {
		return ""
	}
	return cmp.Or(gjson.Get(f.value, name).Str, gjson.Get(f.value, strings.ToUpper(name[:1])+name[1:]).Str)
}

func jsonFields(s string) []field {
	fields := make([]field, 0, 12)
	gjson.Parse(s).ForEach(func(key, v gjson.Result) bool {
		switch v.Type {
		case gjson.String:
			fields = append(fields, newField(key.Str, v.Str))
		case gjson.Null:
		default:
			fields = append(fields, newField(key.Str, v.Raw))
		}
		return true
	})
	return fields
}

// firstPair returns where the first key=value in s starts, or -1.
func firstPair(s string) int {
	equals := strings.IndexByte(s, '=')
	if equals <= 0 {
		return -1
	}
	start := strings.LastIndexAny(s[:equals], " \t") + 1
	if start == 0 || start == equals || strings.ContainsAny(s[start:equals], `/?:"`) {
		return -1
	}
	return start
}

// pairs reads key=value pairs. It reports false if the last value is cut.
func pairs(s string) (fields []field, ok bool) {
	for s = trimBlanks(s); s != ""; s = trimBlanks(s) {
		end := strings.IndexAny(s, "= \t")
		if s[0] == '"' {
			end = valueEnd(s)
		}
		if end < 0 || end == len(s) {
			break
		}
		if s[end] != '=' {
			s = s[end:]
			continue
		}
		label, rest := strings.Trim(s[:end], `"`), s[end+1:]
		if end = valueEnd(rest); end < 0 {
			return fields, false
		}
		value := rest[:end]
		if strings.HasPrefix(value, `"`) {
			text, err := strconv.Unquote(value)
			if value = text; err != nil {
				value = rest[1 : end-1]
			}
		}
		fields, s = append(fields, newField(label, value)), rest[end:]
	}
	return fields, true
}

// valueEnd returns the length of the quoted, bracketed or bare value that s
// starts with, or -1 if it is not closed.
func valueEnd(s string) int {
	if s == "" || strings.IndexByte(`"{[`, s[0]) < 0 {
		word, _ := cutWord(s)
		return len(word)
	}
	depth, quoted := 0, false
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		}
		if depth == 0 && !quoted {
			return i + 1
		}
	}
	return -1
}

// find returns the first field of the first of keys that the line has with a value.
func (e *entry) find(keys ...string) field {
	for _, key := range keys {
		for _, f := range e.fields {
			if f.key == key && f.value != "" {
				return f
			}
		}
	}
	return field{}
}

// text is find for a value that is not nested.
func (e *entry) text(keys ...string) string {
	for _, key := range keys {
		if v := e.find(key).value; v != "" && v[0] != '{' && v[0] != '[' {
			return v
		}
	}
	return ""
}

// liftFields fills in what the line's header did not give.
func (e *entry) liftFields() {
	if e.time.IsZero() {
		if at, ok := timestamp.Parse(e.text("ts", "time", "timestamp", "t", "eventtime")); ok {
			e.time = at
		}
	}
	if e.level == noLevel {
		e.level = levelOf(e.text("level", "lvl", "severity", "loglevel"))
	}
	// In klog's JSON, only errors have no verbosity.
	if e.level == noLevel && e.text("v") == "" && e.text("err", "error") != "" {
		e.level = failure
	}
	e.logger = cmp.Or(e.logger, e.text("logger"))
	e.message = cmp.Or(e.message, e.find("msg", "message").value)
	if e.message == "" && e.level != noLevel {
		e.message = e.impliedMessage()
	}
}

// impliedMessage stands in for the message that go-kit's and structlog's lines lack: a label that is a phrase, or the event.
func (e *entry) impliedMessage() string {
	for _, f := range e.fields {
		if strings.Contains(f.label, " ") {
			return f.label
		}
	}
	return e.text("event", "op")
}
