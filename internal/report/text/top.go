package text

import (
	"cmp"
	"io"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/internal/report/phrase"
)

// screenRows is how many rows of rankings fit one screen.
const screenRows = 16

// Ranking is what Top ranks.
type Ranking string

// ByOperator lists the objects that change most as well.
const (
	ByOperator Ranking = "operator"
	ByClient   Ranking = "client"
	ByObject   Ranking = "object"
)

// Top writes a ranking, and then the verdict.
func Top(w io.Writer, r *report.Report, by Ranking, o Options) error {
	p := &page{screen: newScreen(o), report: r}
	switch by {
	case ByOperator:
		p.rankOperators(screenRows / 2)
		p.rankObjects(r.Churn, screenRows/2)
	case ByClient:
		p.rankClients(screenRows)
	case ByObject:
		// The report has the objects of findings first.
		p.rankObjects(slices.SortedStableFunc(slices.Values(r.Churn), func(a, b report.Churn) int {
			return cmp.Or(cmp.Compare(b.Changes, a.Changes), cmp.Compare(b.RequestsPerSecond, a.RequestsPerSecond))
		}), screenRows)
	}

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

func (p *page) rankOperators(rows int) {
	r := p.report
	var pods []entry
	for _, proc := range r.Processes {
		var wasted string
		if proc.WastedCores > 0 || proc.Cores > 0 && proc.Verdict == report.Healthy {
			wasted = phrase.CoreCount(proc.WastedCores)
		}
		causes := strings.Join(proc.Causes, ", ")
		pods = append(pods, entry{[]string{
			wasted, known(proc.Cores, phrase.CoreCount), known(proc.PassesPerSecond, phrase.Rate), string(proc.Verdict),
			phrase.Marked(proc, r.Processes), causes,
		}, causes})
	}
	p.ranking([]string{"WASTED", "CORES", "RECONCILES/S", "VERDICT", "POD", "CAUSE"}, 5, pods, rows, "No process was captured.")
}

func (p *page) rankObjects(churn []report.Churn, rows int) {
	var objects []entry
	for _, c := range churn {
		objects = append(objects, entry{[]string{
			known(c.RequestsPerSecond, perSecond), changeRate(c), known(c.BytesPerSecond, phrase.ByteRate), phrase.Object(c.Object),
			strings.Join(c.Fields, ", "), strings.Join(c.Writers, ", "), c.Cause,
		}, phrase.Join(": ", c.Cause, phrase.Write(c.Object))})
	}
	header, narrow := []string{"REQUESTS", "CHANGES", "WRITTEN", "OBJECT", "FIELD", "WRITER", "CAUSE"}, 4
	if !slices.ContainsFunc(churn, func(c report.Churn) bool { return c.RequestsPerSecond > 0 }) {
		header, narrow = header[1:], narrow-1
		for i := range objects {
			objects[i].cells = objects[i].cells[1:]
		}
	}
	p.ranking(header, narrow, objects, rows, "No object was seen to change.")
}

func perSecond(rate float64) string { return phrase.Rate(rate) + "/s" }

func (p *page) rankClients(rows int) {
	var clients []entry
	for _, c := range p.report.Clients {
		pod := phrase.Join("/", c.Namespace, c.Pod)
		// Where both are known, the user is the longer and the less telling.
		user := c.User
		if c.Manager == "" {
			user = ""
		}
		clients = append(clients, entry{[]string{
			known(c.RequestsPerSecond, perSecond), known(c.ChangesPerSecond, perSecond), known(c.BytesPerSecond, phrase.ByteRate),
			cmp.Or(c.Manager, c.User), pod, user,
		}, phrase.Join(", as ", pod, user)})
	}
	p.ranking([]string{"REQUESTS", "CHANGES", "WRITTEN", "CLIENT", "POD", "USER"}, 4, clients, rows, "No client was seen to write.")
}

// entry is a row of a ranking, and the same as a note for the cells that a narrow screen has no room for.
type entry struct {
	cells []string
	note  string
}

// ranking writes a table. If it is too wide, it keeps the first narrow columns and puts the rest in a note under each row.
func (p *page) ranking(header []string, narrow int, entries []entry, rows int, empty string) {
	defer p.gap()
	if len(entries) == 0 {
		p.paragraph(0, plain, empty)
		return
	}
	total := len(entries)
	if !p.Verbose {
		entries = first(entries, rows)
	}
	layout := func(columns int) (*screen, int) {
		var cells [][]string
		for _, e := range entries {
			cells = append(cells, e.cells[:columns])
		}
		s := newScreen(p.Options)
		return s, s.table(header[:columns], cells)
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
	if c.Changes == 0 && c.ChangesPerSecond == 0 {
		return ""
	} else if c.ChangesPerSecond == 0 {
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
