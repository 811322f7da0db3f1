package markdown

import (
	"math"
	"strings"

	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/internal/report/phrase"
	"github.com/churnctl/churnctl/internal/report/safetext"
)

// defects writes the line that is wrong, or why the search found none.
func (d *document) defects(f report.Finding) {
	if len(f.Defects) == 0 && f.NoDefect != "" {
		d.markup("**No defect was found.** " + d.prose(f.NoDefect))
	}
	for i, defect := range f.Defects {
		if i > 0 {
			d.markup("**Or:** " + d.code(phrase.Defect(defect)) + ". " + d.prose(defect.Reason))
			continue
		}
		d.markup("**Defect:** " + d.code(phrase.Defect(defect)) + ". " + d.prose(defect.Reason))
		d.fenced("go", phrase.Excerpt(defect), math.MaxInt)
		var steps []string
		for _, step := range phrase.Chain(defect) {
			steps = append(steps, d.code(step))
		}
		if len(steps) > 0 {
			d.markup("**Chain:** " + strings.Join(steps, " → "))
		}
	}
}

// verbatim writes a code block with its tabs. It leaves out one that is too long, since half a diff does not apply.
func (d *document) verbatim(language, text string) {
	if text = safetext.Lines(text); text != "" && len(text) <= d.block {
		fence := fenceFor(text, 3)
		d.markup(fence + language + "\n" + strings.TrimSuffix(text, "\n") + "\n" + fence)
	}
}
