package text

import (
	"io"

	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/internal/report/phrase"
)

// Cause explains one cause.
func Cause(w io.Writer, c report.Cause, o Options) error {
	s := newScreen(o)
	s.paragraph(0, bold, phrase.Join(": ", c.Name, c.Title))
	s.gap()
	s.paragraph(2, plain, c.Explanation)
	for _, section := range [][2]string{
		{"How it is recognised", c.Signature},
		{"What looks like it and is healthy", c.LookAlike},
		{"The fix, for the maintainer", c.Fix},
		{"Until then, for the person on call", c.Mitigation},
	} {
		if section[1] != "" {
			s.gap()
			s.paragraph(0, cyan, section[0])
			s.paragraph(2, plain, section[1])
		}
	}
	return s.flush(w)
}

// Causes lists causes with their titles.
func Causes(w io.Writer, causes []report.Cause, o Options) error {
	s := newScreen(o)
	var rows [][]string
	for _, c := range causes {
		rows = append(rows, []string{c.Name, c.Title})
	}
	s.table([]string{"CAUSE", "WHAT HAPPENS"}, rows)
	s.gap()
	s.paragraph(0, plain, "Run `"+s.command("explain", "CAUSE")+"` for its signature and fix.")
	return s.flush(w)
}
