package text

import (
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/internal/report/phrase"
	"github.com/churnctl/churnctl/internal/report/safetext"
)

// chainEnds is how many steps a long chain keeps at each end.
const chainEnds = 3

var diffLooks = map[byte]style{'-': red, '+': green, '@': faint, ' ': plain, '\\': faint}

// defects writes the line that is wrong, or why the search found none.
func (p *page) defects(f report.Finding) {
	if len(f.Defects) == 0 && f.NoDefect != "" {
		p.field("Defect", yellow, "None found. "+f.NoDefect)
	}
	for i, d := range f.Defects {
		if i == 0 {
			p.field("Defect", bold, phrase.Defect(d))
		} else {
			p.field("Or", plain, phrase.Defect(d))
		}
		if i > 0 && !p.Verbose {
			p.cut = true
			continue
		}
		p.wrap(plain, d.Reason)
		for _, line := range phrase.Excerpt(d) {
			look := faint
			if strings.HasPrefix(line, ">") {
				look = bold
			}
			p.row(look, safetext.Truncate(safetext.Line(line), p.room()))
			p.quoted++
		}
		chain := phrase.Chain(d)
		if len(chain) > 2*chainEnds+1 && !p.Verbose {
			chain, p.cut = slices.Replace(chain, chainEnds, len(chain)-chainEnds, "…"), true
		}
		p.field("Chain", plain, strings.Join(chain, " -> "))
		if i > 0 {
			p.field("Its fix", plain, d.Fix)
		}
	}
	if len(f.Defects) > 0 {
		p.gap()
	}
}

// repair writes the first defect's diff at the margin and with its tabs, so that it can be pasted into git apply.
func (p *page) repair(f report.Finding) {
	if len(f.Defects) == 0 || f.Defects[0].Diff == "" {
		return
	}
	p.gap()
	for line := range strings.Lines(f.Defects[0].Diff) {
		look, isDiff := diffLooks[line[0]]
		if !isDiff {
			line = " " + line // No text may pass for a line of the report.
		}
		pieces := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		for i, piece := range pieces {
			pieces[i] = p.paint(look, piece)
		}
		p.lines = append(p.lines, strings.Join(pieces, "\t"))
		p.quoted++
	}
	p.gap()
}
