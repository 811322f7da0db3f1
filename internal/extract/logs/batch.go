package logs

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

const (
	// maxUnkeyed bounds the lines that wait for the log's key.
	maxUnkeyed = 50_000
	// minKeyed is how many lines must have a label for it to be the key.
	minKeyed = 3
)

// Batch is one process's whole log. Where its lines name no key in a known way, the key is found by what repeats.
type Batch struct {
	parser  *Parser
	lines   []*churnv1.LogLine
	keyed   int
	unkeyed []unkeyed
	// failed is the latest line, if it reports a failure and no error.
	failed *churnv1.LogLine
}

// unkeyed is a line and the names in it. A line of no other interest is not yet redacted.
type unkeyed struct {
	line  *churnv1.LogLine
	names []field
}

// NewBatch returns an empty batch.
func (p *Parser) NewBatch() *Batch { return &Batch{parser: p} }

// Add reads a line. It returns what Parser.Body does.
func (b *Batch) Add(prefix Prefix, body string) *churnv1.LogLine {
	e, ok := b.parser.dated(prefix, body)
	if !ok {
		b.addException(body)
		return nil
	}
	l := e.reduce()
	if b.failed = nil; l.GetKind() == churnv1.LogLine_KIND_ERROR && l.GetError() == "" {
		b.failed = l
	}
	var names []field
	if l.GetName() != "" {
		b.keyed++
	} else if len(b.unkeyed) < maxUnkeyed {
		if names = e.names(); len(names) > 0 {
			b.unkeyed = append(b.unkeyed, unkeyed{l, names})
		}
	}
	if !isOfNoInterest(l) || len(names) > 0 {
		b.lines = append(b.lines, l)
	}
	if isOfNoInterest(l) {
		return nil
	}
	return b.parser.redact(l)
}

// exception is the line of a Python or Java stack trace that says what went wrong.
var exception = regexp.MustCompile(`^[\w.$]*(Error|Exception)(: |$)`)

// addException makes the exception in a stack trace the error of the line above it.
func (b *Batch) addException(text string) {
	if b.failed != nil && exception.MatchString(text) {
		b.failed.Error = b.parser.clean(text, maxError)
	}
}

// Drop takes back the line that Add has just returned.
func (b *Batch) Drop(l *churnv1.LogLine) {
	b.lines = slices.DeleteFunc(b.lines, func(other *churnv1.LogLine) bool { return other == l })
}

// Earlier returns the lines so far, but for l.
func (b *Batch) Earlier(l *churnv1.LogLine) []*churnv1.LogLine {
	return slices.DeleteFunc(slices.Clone(b.lines), func(e *churnv1.LogLine) bool { return e == l || isOfNoInterest(e) })
}

// Finish returns the lines of interest.
func (b *Batch) Finish() []*churnv1.LogLine {
	b.dropIdleNames()
	label, found := b.keyLabel()
	for _, u := range b.unkeyed {
		i := slices.IndexFunc(u.names, func(f field) bool { return f.key == label })
		if !found || i < 0 {
			continue
		}
		l := u.line
		if l.Name = u.names[i].value; strings.Contains(l.Name, "/") {
			l.Namespace, l.Name, _ = splitKey(l.Name)
		}
		l.Namespace, l.Name = b.parser.clean(l.Namespace, maxName), b.parser.clean(l.Name, maxName)
		if isOfNoInterest(l) {
			b.parser.redact(l).Kind = churnv1.LogLine_KIND_PROGRESS
		}
	}
	return slices.DeleteFunc(b.lines, isOfNoInterest)
}

func isOfNoInterest(l *churnv1.LogLine) bool { return l.GetKind() == churnv1.LogLine_KIND_UNSPECIFIED }

func isAtWork(l *churnv1.LogLine) bool {
	return containsAny(strings.ToLower(l.GetMessage()), "reconcil", "sync", "refresh", "requeu", "handler")
}

// dropIdleNames forgets the names in messages that no line about a controller's work has. They share no label that would vouch for them.
func (b *Batch) dropIdleNames() {
	worked := map[string]bool{}
	for _, u := range b.unkeyed {
		if last := u.names[len(u.names)-1]; last.key == "" && isAtWork(u.line) {
			worked[last.value] = true
		}
	}
	for i, u := range b.unkeyed {
		b.unkeyed[i].names = slices.DeleteFunc(u.names, func(f field) bool { return f.key == "" && !worked[f.value] })
	}
}

// keyLabel picks the label that most lines have, whose values come again, and that goes with a controller's work.
// Of two such labels, the one that tells more objects apart is the key, and the other a group of them.
func (b *Batch) keyLabel() (label string, found bool) {
	type use struct {
		lines  int
		values map[string]bool
		atWork bool
	}
	uses := map[string]*use{}
	for _, u := range b.unkeyed {
		atWork := isAtWork(u.line)
		for _, f := range u.names {
			if uses[f.key] == nil {
				uses[f.key] = &use{values: map[string]bool{}}
			}
			uses[f.key].lines++
			uses[f.key].values[f.value] = true
			uses[f.key].atWork = uses[f.key].atWork || atWork
		}
	}
	maps.DeleteFunc(uses, func(_ string, u *use) bool {
		repeats := u.lines >= minKeyed && 2*len(u.values) <= u.lines
		return !repeats || !u.atWork || u.lines <= b.keyed
	})
	if len(uses) == 0 {
		return "", false
	}
	// A name with a hyphen or a namespace is less likely a word, such as a phase.
	compound := func(u *use) int {
		for value := range u.values {
			if strings.ContainsAny(value, "-/") {
				return 1
			}
		}
		return 0
	}
	return slices.MaxFunc(slices.Sorted(maps.Keys(uses)), func(a, b string) int {
		x, y := uses[a], uses[b]
		return cmp.Or(compound(x)-compound(y), x.lines-y.lines, len(x.values)-len(y.values))
	}), true
}

// notAName matches numbers, lengths of time, digests, UIDs and switches.
var notAName = regexp.MustCompile(`^([\d.-]+|([\d.]+[a-z]{1,2})+|v\d.*|[0-9a-f-]{12,}|true|false|null|nil|none)$`)

// names returns the fields whose values may be an object's name. The message gives
// its first "namespace/name" or quoted name, under an empty label.
func (e *entry) names() (names []field) {
	for _, f := range e.fields {
		if !isAboutTheLine(f.key) && isName(f.value) && !notAName.MatchString(f.value) {
			names = append(names, f)
		}
	}
	for word := range strings.FieldsSeq(e.logger + " " + e.message[:min(len(e.message), 2*maxMessage)]) {
		bare := strings.Trim(word, `[]()<>"':,;.`)
		if isHTTPMethod(bare) {
			break // What follows is a URL's path.
		}
		_, name, isKey := splitKey(bare)
		isKey = isKey && bare[0] != '/' && len(name) > 1 && !strings.HasSuffix(name, ".go")
		isQuoted := strings.ContainsAny(word[:1], `"'`) && isPodName(bare) && !notAName.MatchString(bare)
		if isKey || isQuoted {
			return append(names, field{value: bare})
		}
	}
	return names
}

func isHTTPMethod(word string) bool {
	return slices.Contains([]string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"}, word)
}

// isAboutTheLine reports the labels of who wrote a line, from where, and with what outcome.
func isAboutTheLine(key string) bool {
	switch key {
	case "level", "lvl", "severity", "loglevel", "stream", "host", "hostname", "thread", "threadname", "loggername", "module",
		"target", "system", "subsystem", "subsys", "env", "namespace", "ns", "kind", "method", "verb", "action", "operation",
		"op", "event", "type", "status", "state", "phase", "result", "reason", "worker", "queue", "controllername":
		return true
	}
	return isNeverKey(key)
}
