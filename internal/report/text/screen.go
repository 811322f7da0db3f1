// Package text writes reports for a terminal.
package text

import (
	"io"
	"strings"

	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/internal/report/safetext"
)

// Options say how to write.
type Options struct {
	// Width is the terminal's, in columns. Zero means 100.
	Width int
	Color bool
	// Verbose shows everything, however long it gets.
	Verbose bool
	// Source holds the arguments that name this capture again. It defaults to Report.Capture.
	Source []string
	// Checkout is the folder that was searched for defects, if any.
	Checkout string
	// CaptureNote says how long Report.Capture will last.
	CaptureNote string
	// Program is how the user calls this tool. It defaults to "churnctl".
	Program string
}

const (
	defaultWidth = 100
	minWidth     = 40
	// Longer lines of prose are hard to read, however wide the terminal.
	maxWidth = 140
	// margin is the column at which the text of a labelled field starts.
	margin = 12
)

// style is the parameter of an SGR escape sequence.
type style string

const (
	plain  style = ""
	bold   style = "1"
	faint  style = "2"
	red    style = "1;31"
	green  style = "1;32"
	yellow style = "1;33"
	cyan   style = "36"
)

func verdictStyle(v report.Verdict) style {
	switch v {
	case report.Unhealthy:
		return red
	case report.Healthy:
		return green
	default:
		return yellow
	}
}

// screen collects lines. All text reaches it through paint, which escapes it.
type screen struct {
	Options
	lines []string
	// label is written beside the next line of a field.
	label string
}

func newScreen(o Options) *screen {
	if o.Width <= 0 {
		o.Width = defaultWidth
	}
	o.Width = min(max(o.Width, minWidth), maxWidth)
	if o.Program == "" {
		o.Program = "churnctl"
	}
	return &screen{Options: o}
}

func (s *screen) paint(st style, text string) string {
	text = safetext.Line(text)
	if !s.Color || st == plain || text == "" {
		return text
	}
	return "\x1b[" + string(st) + "m" + text + "\x1b[0m"
}

// gap ends a paragraph.
func (s *screen) gap() {
	if len(s.lines) > 0 && s.lines[len(s.lines)-1] != "" {
		s.lines = append(s.lines, "")
	}
}

// paragraph writes wrapped text at an indent.
func (s *screen) paragraph(indent int, st style, text string) {
	for _, line := range safetext.Wrap(safetext.Line(text), s.Width-indent) {
		s.lines = append(s.lines, strings.Repeat(" ", indent)+s.paint(st, line))
	}
}

// room is the width of a field's text.
func (s *screen) room() int { return s.Width - margin }

// row writes one line of the current field as it is.
func (s *screen) row(st style, text string) {
	s.lines = append(s.lines, "  "+s.paint(cyan, s.label)+strings.Repeat(" ", margin-2-len(s.label))+s.paint(st, text))
	s.label = ""
}

// wrap continues the current field with wrapped text.
func (s *screen) wrap(st style, text string) {
	if text = safetext.Line(text); text != "" && safetext.Width(text) <= s.room() {
		s.row(st, text)
		return
	}
	for _, line := range safetext.Wrap(text, s.room()) {
		s.row(st, line)
	}
}

// field writes a label and its text, or nothing if there is no text.
func (s *screen) field(label string, st style, text string) {
	s.label = label
	s.wrap(st, text)
}

// list writes a label and its items, with bullets if there are several.
func (s *screen) list(label string, items []string) {
	if len(items) == 1 {
		s.field(label, plain, items[0])
		return
	}
	s.label = label
	for _, item := range items {
		bullet := "- "
		for _, line := range safetext.Wrap(safetext.Line(item), s.room()-len(bullet)) {
			s.row(plain, bullet+line)
			bullet = "  "
		}
	}
}

// command returns a command of this tool, quoted for a shell.
func (s *screen) command(args ...string) string {
	return safetext.Shell(append(strings.Fields(s.Program), args...)...)
}

func (s *screen) flush(w io.Writer) error {
	_, err := io.WriteString(w, strings.TrimRight(strings.Join(s.lines, "\n"), "\n")+"\n")
	return err
}

func pad(text string, width int) string {
	return text + strings.Repeat(" ", max(0, width-safetext.Width(text)))
}

func first[T any](items []T, n int) []T { return items[:min(n, len(items))] }
