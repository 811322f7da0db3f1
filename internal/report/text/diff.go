package text

import (
	"fmt"
	"io"
	"strings"

	"github.com/churnctl/churnctl/internal/extract/stacks"
	"github.com/churnctl/churnctl/internal/report/compare"
	"github.com/churnctl/churnctl/internal/report/phrase"
)

// Diff writes a comparison: the findings that went and came, then the call paths that changed.
func Diff(w io.Writer, d *compare.Diff, o Options) error {
	s := newScreen(o)
	headline := bold
	if d.Worse() {
		headline = red
	} else if len(d.Unchecked) > 0 {
		headline = yellow
	}
	s.paragraph(0, headline, d.Summary)
	s.capture("Before", d.Before)
	s.capture("After", d.After)
	s.gap()
	s.compared("New", red, d.New)
	s.compared("Unchecked", yellow, d.Unchecked)
	s.compared("Gone", green, d.Gone)
	s.compared("Unchanged", yellow, d.Unchanged)
	s.gap()
	s.changedPaths("Grew", d.Grew)
	s.changedPaths("Shrank", d.Shrank)
	if d.Tree != nil && len(d.Grew)+len(d.Shrank) == 0 {
		s.field("Paths", plain, "No call path changed by more than sampling noise.")
	}
	s.gap()
	s.list("Remarks", d.Remarks)
	return s.flush(w)
}

func (s *screen) capture(label string, c compare.Capture) {
	s.field(label, plain, c.Label)
	s.wrap(plain, phrase.Join(", ", string(c.Verdict), known(c.Cores, phrase.Cores), phrase.Window(c.Window)))
	if s.Verbose {
		s.wrap(faint, strings.Join(c.Images, ", "))
	}
}

func (s *screen) compared(label string, st style, findings []compare.Finding) {
	for _, f := range findings {
		var cores string
		switch {
		case f.BeforeCores+f.AfterCores == 0:
		case f.Reason != "":
			cores = phrase.Cores(f.BeforeCores) + " before"
		default:
			cores = phrase.CoreCount(f.BeforeCores) + " -> " + phrase.Cores(f.AfterCores)
		}
		s.field(label, st, phrase.Join(": ", f.Cause+" in "+phrase.Subject(f.Finding), cores))
		s.wrap(plain, f.Reason)
		s.wrap(plain, phrase.Trigger(f.Finding))
		s.wrap(plain, phrase.Site(f.RootCause, f.Call))
	}
}

func (s *screen) changedPaths(label string, paths []compare.Path) {
	for _, p := range paths {
		s.field(label, bold, phrase.Delta(p.DeltaCores)+" cores")
		for i, step := range p.Steps {
			s.wrap(plain, fmt.Sprintf("%6s -> %-6s %s%s", phrase.CoreCount(step.BeforeCores), phrase.CoreCount(step.AfterCores),
				strings.Repeat(" ", min(i, 8)), stacks.Short(step.Function)))
		}
	}
}
