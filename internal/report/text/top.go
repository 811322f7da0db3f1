package text

import (
	"io"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/internal/report/phrase"
)

// topRows is the length of each ranking, so that both fit one screen.
const topRows = 8

// Top writes the operators by wasted CPU, then the objects that change most.
func Top(w io.Writer, r *report.Report, o Options) error {
	p := &page{screen: newScreen(o), report: r}
	var pods, objects []entry
	for _, proc := range r.Processes {
		var wasted, leader string
		if proc.WastedCores > 0 || proc.Cores > 0 && proc.Verdict == report.Healthy {
			wasted = phrase.CoreCount(proc.WastedCores)
		}
		if proc.Leader {
			leader = " (leader)"
		}
		causes := strings.Join(proc.Causes, ", ")
		pods = append(pods, entry{[]string{
			wasted, known(proc.Cores, phrase.CoreCount), known(proc.PassesPerSecond, phrase.Rate), string(proc.Verdict),
			phrase.Process(proc, r.Processes) + leader, causes,
		}, causes})
	}
	for _, c := range r.Churn {
		objects = append(objects, entry{
			[]string{changeRate(c), phrase.Object(c.Object), strings.Join(c.Fields, ", "), strings.Join(c.Writers, ", "), c.Cause},
			phrase.Join(": ", c.Cause, phrase.Write(c.Object)),
		})
	}
	p.ranking([]string{"WASTED", "CORES", "RECONCILES/S", "VERDICT", "POD", "CAUSE"}, 5, pods, "No process was captured.")
	p.ranking([]string{"CHANGES", "OBJECT", "FIELD", "WRITER", "CAUSE"}, 2, objects, "No object was seen to change.")

	p.field("Verdict", verdictStyle(r.Verdict), phrase.Join(": ", string(r.Verdict), r.Summary))
	p.field("Window", plain, p.window())
	if r.Verdict == report.Inconclusive || o.Verbose {
		p.list("Missing", r.Missing)
	}
	p.capturePath()
	p.label = "Next"
	if source := p.source(r); len(source) > 0 && r.Verdict != report.Healthy {
		p.row(bold, p.command(slices.Concat([]string{"analyze"}, source)...))
	}
	return p.flush(w)
}

// entry is a row of a ranking, and the same as a note for the cells that a narrow screen has no room for.
type entry struct {
	cells []string
	note  string
}

// ranking writes a table. If it is too wide, it keeps the first narrow columns and puts the rest in a note under each row.
func (p *page) ranking(header []string, narrow int, entries []entry, empty string) {
	defer p.gap()
	if len(entries) == 0 {
		p.paragraph(0, plain, empty)
		return
	}
	total := len(entries)
	if !p.Verbose {
		entries = first(entries, topRows)
	}
	layout := func(columns int) (*screen, int) {
		var rows [][]string
		for _, e := range entries {
			rows = append(rows, e.cells[:columns])
		}
		s := newScreen(p.Options)
		return s, s.table(header[:columns], rows)
	}
	if wide, width := layout(len(header)); width <= p.Width {
		p.lines = append(p.lines, wide.lines...)
	} else {
		_, indent := layout(narrow - 1)
		indent = min(indent+2, p.Width/2)
		s, _ := layout(narrow)
		p.lines = append(p.lines, s.lines[0])
		for i, e := range entries {
			p.lines = append(p.lines, s.lines[i+1])
			p.paragraph(indent+2, faint, e.note)
		}
	}
	if total > len(entries) {
		p.paragraph(0, faint, phrase.Count(total-len(entries), "more row")+" with --verbose")
	}
}

func changeRate(c report.Churn) string {
	if c.ChangesPerSecond == 0 {
		return phrase.Count(c.Changes, "time")
	}
	return phrase.Rate(c.ChangesPerSecond) + "/s"
}

// known formats a figure, unless it is zero, which stands for unknown.
func known(value float64, format func(float64) string) string {
	if value == 0 {
		return ""
	}
	return format(value)
}
