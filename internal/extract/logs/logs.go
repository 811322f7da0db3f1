// Package logs reduces an operator's log lines to what links them to a reconcile or a
// request. It reads zap (JSON and console), klog, logrus, zerolog, slog and logfmt.
package logs

import (
	"strings"
	"time"

	"github.com/churnctl/churnctl/internal/extract/redact"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// Limits on what is kept of a line, and on what is looked at, in bytes.
const (
	maxMessage = 240
	maxError   = 480
	maxName    = 320
	maxLine    = 1 << 20
)

// Parser reads lines. It is not safe for concurrent use.
type Parser struct {
	redactor *redact.Redactor
	// now dates klog's lines, which have no year. It follows the log's own times.
	now time.Time
}

// NewParser returns a parser for lines written at or before now.
func NewParser(r *redact.Redactor, now time.Time) *Parser {
	return &Parser{redactor: r, now: now}
}

// Line reduces one line, which may have a prefix. It returns nil for a line of no interest.
func (p *Parser) Line(line string) *churnv1.LogLine {
	return p.Body(SplitPrefix(line))
}

// Body is Line for a line whose prefix has been split off.
func (p *Parser) Body(prefix Prefix, body string) *churnv1.LogLine {
	e, ok := p.dated(prefix, body)
	if !ok {
		return nil
	}
	if l := e.reduce(); !isOfNoInterest(l) {
		return p.redact(l)
	}
	return nil
}

// dated takes a line apart and gives it its whole time.
func (p *Parser) dated(prefix Prefix, body string) (entry, bool) {
	e, ok := parseEntry(prefix, body)
	if !ok {
		return e, false
	}
	switch {
	case !prefix.Time.IsZero():
		e.time = prefix.Time
	case e.yearless:
		e.time = withYear(e.time, p.now)
	}
	if !e.time.IsZero() && (!e.yearless || e.time.After(p.now)) {
		p.now = e.time
	}
	return e, true
}

func (p *Parser) redact(l *churnv1.LogLine) *churnv1.LogLine {
	l.Message, l.Error = p.clean(l.Message, maxMessage), p.clean(l.Error, maxError)
	for _, s := range []*string{&l.Controller, &l.ObjectKind, &l.Namespace, &l.Name, &l.Id, &l.User} {
		*s = p.clean(*s, maxName)
	}
	return l
}

// clean redacts before it shortens, since half a credential may not look like one.
func (p *Parser) clean(s string, limit int) string {
	s = strings.TrimSpace(p.redactor.Text(s))
	if len(s) > limit {
		return strings.ToValidUTF8(s[:limit], "") + "…"
	}
	return strings.Clone(strings.ToValidUTF8(s, "\uFFFD"))
}

// Recognizes reports whether line is a log line, of interest or not, and its
// time if it gives a whole one.
func Recognizes(line string) (at time.Time, ok bool) {
	prefix, body := SplitPrefix(line)
	e, ok := parseEntry(prefix, body)
	if !ok || e.yearless || !prefix.Time.IsZero() {
		return prefix.Time, ok
	}
	return e.time, true
}
