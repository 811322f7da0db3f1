package logs

import (
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

type level int

const (
	noLevel level = iota
	info
	warning
	failure
)

// entry is a line taken apart, whatever its format.
type entry struct {
	time     time.Time
	yearless bool
	level    level
	logger   string
	message  string
	fields   []field
	// spans is the context that a tracing library prints before the message.
	spans string
}

// parseEntry reports false for prose, stack traces and lines that are cut.
func parseEntry(prefix Prefix, s string) (e entry, ok bool) {
	if s = strings.TrimRight(trimBlanks(s), " \t\r\n`"); s == "" || len(s) > maxLine {
		return e, false
	}
	e.time, s, _ = cutTime(s)
	dated := !e.time.IsZero() || !prefix.Time.IsZero()
	switch {
	case strings.HasPrefix(s, "{"):
		// An object or an audit event can have a message and a time too.
		mayBeLogged := strings.Contains(s, `"msg"`) || containsAny(s, `"message"`, `"level"`) && !strings.Contains(s, `auditID`)
		if !mayBeLogged || !gjson.Valid(s) {
			return e, false
		}
		e.fields = jsonFields(s)
		e.liftFields()
		return e, e.message != "" && (dated || e.level != noLevel || !e.time.IsZero())
	case isKlog(s):
		return e, e.klog(s)
	case isLogfmt(s):
		e.fields, ok = pairs(s)
		e.liftFields()
		return e, ok && e.message != ""
	}
	shouted := s != "" && s[0] < 'a' && len(s) > 2 && s[1] < 'a'
	if e.level, s = cutLevel(s); !dated && (e.level == noLevel || !shouted) {
		return e, false
	}
	if at, rest, ok := cutTime(s); ok {
		e.time, s = at, rest
	}
	if e.level == noLevel {
		e.level = laterLevel(s)
	}
	if strings.Contains(s, "}:") {
		e.spans = spans.FindString(s)
		s = s[len(e.spans):]
	}
	ok = e.console(s)
	e.liftFields()
	return e, ok
}

// spans matches `outer{a=1 b=2}:inner: `.
var spans = regexp.MustCompile(`^[\w :]+\{[\w.]+=[^{}]*\}(:\w[\w ]*(\{[^{}]*\})?)*: `)

// laterLevel finds a level in capitals after the name of a thread or a logger.
func laterLevel(s string) level {
	for range 3 {
		var word string
		word, s = cutWord(s)
		if name := strings.Trim(word, "[]:"); name == strings.ToUpper(name) && levelOf(name) != noLevel {
			return levelOf(name)
		}
	}
	return noLevel
}

func isKlog(s string) bool {
	return len(s) > 22 && strings.IndexByte("IWEF", s[0]) >= 0 && s[5] == ' ' && s[8] == ':' && s[11] == ':' && strings.Trim(s[1:5], "0123456789") == ""
}

func isLogfmt(s string) bool {
	for _, key := range []string{"time=", "ts=", "t=", "level=", "lvl=", "timestamp=", "msg=", "caller="} {
		if strings.HasPrefix(s, key) {
			return true
		}
	}
	return false
}

// klog reads `I0102 15:04:05.000000 1 file.go:12] "message" key="value"`.
func (e *entry) klog(s string) bool {
	clock, _ := cutWord(s[6:])
	at, err := time.Parse("0102 15:04:05", s[1:6]+clock)
	_, rest, found := strings.Cut(s, "] ")
	if err != nil || !found {
		return false
	}
	if e.time.IsZero() {
		e.time, e.yearless = at, true
	}
	e.level = levelOf(s[:1] + "!")
	ok := true
	if logger, after := cutWord(rest); strings.HasPrefix(after, `"msg"=`) { // klogr
		e.logger, rest = strings.TrimSuffix(logger, ":"), after
	}
	if quoted, err := strconv.QuotedPrefix(rest); err != nil {
		e.message = rest
	} else if after := rest[len(quoted):]; strings.HasPrefix(after, "=") {
		e.fields, ok = pairs(rest)
	} else {
		e.message, _ = strconv.Unquote(quoted)
		e.fields, ok = pairs(after)
	}
	e.liftFields()
	return ok
}

// console reads `[logger] [file.go:12] message [fields]`, set apart by tabs or by spaces.
func (e *entry) console(s string) bool {
	s, ok := e.cutFields(s)
	word, rest := cutWord(s)
	next, _ := cutWord(rest)
	if rest != "" && !isCaller(word) {
		gap := s[len(word) : len(s)-len(rest)]
		dotted := strings.ContainsAny(strings.TrimRight(word, ".:"), "._-/") && !strings.HasSuffix(word, ":") && word[0] >= 'a'
		if gap != " " || dotted || isCaller(next) {
			e.logger, s = word, rest
		}
	}
	if word, rest = cutWord(s); isCaller(word) {
		s = strings.TrimPrefix(rest, "> ")
	}
	e.message = strings.TrimSpace(s)
	return ok && e.message != ""
}

// cutFields takes the JSON object or the key=value pairs from the end of s.
func (e *entry) cutFields(s string) (head string, ok bool) {
	const tries = 4
	brace, equals := strings.Index(s, `{"`), firstPair(s)
	for i, n := brace, 0; i >= 0 && n < tries; n++ {
		if gjson.Valid(s[i:]) && (i == 0 || s[i-1] != '=') {
			e.fields = jsonFields(s[i:])
			return strings.TrimRight(s[:i], " \t"), true
		}
		next := strings.Index(s[i+1:], `{"`)
		if next < 0 {
			break
		}
		i += 1 + next
	}
	if equals >= 0 && (brace < 0 || equals < brace) {
		if fields, ok := pairs(s[equals:]); ok {
			e.fields = fields
			return strings.TrimRight(s[:equals], " \t"), true
		}
	}
	return s, brace < 0 && !strings.HasSuffix(s, "{") || strings.Count(s, "{") <= strings.Count(s, "}")
}

func isCaller(word string) bool { return strings.Contains(word, ".go:") }

// cutLevel takes "INFO", "[info]" or logrus's "INFO[0012]" from the start of s.
func cutLevel(s string) (level, string) {
	word, rest := cutWord(s)
	if name, stamp, ok := strings.Cut(word, "["); ok && name != "" && levelOf(name) != noLevel {
		if _, _, dated := cutTime(stamp); dated {
			rest = s[len(name):]
		}
		return levelOf(name), rest
	}
	name := strings.Trim(word, "[]:")
	// "Error syncing" starts a message.
	if l := levelOf(name); l != noLevel && (name == strings.ToUpper(name) || name == strings.ToLower(name)) {
		return l, strings.TrimPrefix(rest, "] ") // Python pads a level inside its brackets.
	}
	return noLevel, s
}

func levelOf(word string) level {
	if len(word) > 12 {
		return noLevel
	}
	switch word = strings.ToLower(word); word {
	case "i!", "info", "inf", "debug", "debu", "dbg", "trace", "trac", "trc", "notice":
		return info
	case "w!", "warn", "warning", "wrn":
		return warning
	case "e!", "f!", "error", "erro", "err", "dpanic", "panic", "fatal", "fata", "ftl", "critical":
		return failure
	}
	if strings.HasPrefix(word, "level(") || strings.HasPrefix(word, "debug-") || strings.HasPrefix(word, "debug+") {
		return info
	}
	return noLevel
}
