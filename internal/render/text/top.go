package text

import (
	"io"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/render/phrase"
	"github.com/churnctl/churnctl/internal/report"
)

// topRows is the length of each table, so that both fit one screen.
const topRows = 12

// Top writes the operators by wasted CPU, then the objects that change most.
func Top(w io.Writer, r *report.Report, o Options) error {
	p := &page{screen: newScreen(o), report: r}
	limit := topRows
	if o.Verbose {
		limit = len(r.Processes) + len(r.Churn)
	}
	var rows [][]string
	for _, proc := range shown(p, r.Processes, limit) {
		name := phrase.Process(proc, r.Processes)
		if proc.Leader {
			name += " (leader)"
		}
		rows = append(rows, []string{
			name, string(proc.Verdict), known(proc.WastedCores, phrase.CoreCount), known(proc.Cores, phrase.CoreCount),
			known(proc.PassesPerSecond, phrase.Rate), strings.Join(proc.Causes, ","),
		})
	}
	p.ranking([]string{"POD", "VERDICT", "WASTED", "CORES", "PASSES/S", "CAUSE"}, rows, []int{0, 5},
		len(r.Processes), "No process was captured.")

	rows = nil
	for _, c := range shown(p, r.Churn, limit) {
		rate := known(c.ChangesPerSecond, phrase.Rate)
		if rate == "" {
			rate = phrase.Count(c.Changes, "time")
		} else {
			rate += "/s"
		}
		rows = append(rows, []string{phrase.Object(c.Object), rate, strings.Join(c.Fields, ","), strings.Join(c.Writers, ","), c.Cause})
	}
	p.ranking([]string{"OBJECT", "CHANGES", "FIELD", "WRITER", "CAUSE"}, rows, []int{0, 2, 3},
		len(r.Churn), "No object was seen to change.")

	p.field("Verdict", verdictStyle(r.Verdict), phrase.Join(": ", string(r.Verdict), r.Summary))
	p.field("Window", plain, p.window())
	if r.Verdict == report.Inconclusive || o.Verbose {
		p.list("Missing", r.Missing)
	}
	p.label = "Next"
	if source := p.source(r); len(source) > 0 && r.Verdict != report.Healthy {
		p.row(bold, p.command(slices.Concat([]string{"analyze"}, source)...))
	} else if r.Capture != "" {
		p.label = "Capture"
		p.row(plain, r.Capture)
	}
	return p.flush(w)
}

func (p *page) ranking(header []string, rows [][]string, elastic []int, total int, empty string) {
	if total == 0 {
		p.paragraph(0, plain, empty)
	} else {
		p.table(header, rows, elastic)
	}
	if total > len(rows) {
		p.paragraph(0, faint, phrase.Count(total-len(rows), "more row")+" with --verbose")
	}
	p.gap()
}

// known formats a figure, unless it is zero, which stands for unknown.
func known(value float64, format func(float64) string) string {
	if value == 0 {
		return ""
	}
	return format(value)
}
