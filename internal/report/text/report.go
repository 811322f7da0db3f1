package text

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/internal/report/phrase"
)

// screenLines is the height that a report is cut down to.
const screenLines = 40

// limits say how many of each thing a report shows.
type limits struct {
	evidence, frames, hot, candidates, findings, processes, missing, remarks, churn, controllers int
	// change shows a sample of the change; others, the summaries of further findings.
	change, others bool
}

var everything = limits{
	evidence: math.MaxInt, frames: math.MaxInt, hot: math.MaxInt, candidates: math.MaxInt, findings: math.MaxInt,
	processes: math.MaxInt, missing: math.MaxInt, remarks: math.MaxInt, churn: math.MaxInt, controllers: math.MaxInt,
	change: true, others: true,
}

// cuts are tried in turn until a report fits. The answer and the advice are never cut.
var cuts = []limits{
	{evidence: 5, frames: 8, hot: 6, candidates: 3, findings: 5, processes: 12, missing: 6, remarks: 4, churn: 3, controllers: 3, change: true, others: true},
	{evidence: 3, frames: 6, hot: 4, candidates: 3, findings: 4, processes: 8, missing: 3, remarks: 2, churn: 2, controllers: 2, change: true, others: true},
	{evidence: 3, frames: 5, hot: 3, candidates: 2, findings: 3, processes: 4, missing: 2, controllers: 1, change: true, others: true},
	{evidence: 2, frames: 4, hot: 3, candidates: 2, findings: 3, processes: 3, missing: 1, controllers: 1, others: true},
	{evidence: 2, frames: 4, hot: 2, candidates: 1, findings: 3, processes: 2, missing: 1, controllers: 1},
	{evidence: 1, frames: 3, hot: 1, candidates: 1, findings: 2, processes: 2, missing: 1},
}

// page is one attempt at writing a report.
type page struct {
	*screen
	limits
	report *report.Report
	// cut is set once something was left out.
	cut bool
	// quoted counts the lines of source and of its repair, for which nothing else has to make room.
	quoted int
}

// Report writes the answer first and then as much support as fits one screen.
func Report(w io.Writer, r *report.Report, o Options) error {
	tries := cuts
	if o.Verbose {
		tries = []limits{everything}
	}
	var p *page
	for _, l := range tries {
		p = &page{screen: newScreen(o), limits: l, report: r}
		if p.write(); len(p.lines)-p.quoted <= screenLines {
			break
		}
	}
	return p.flush(w)
}

func (p *page) write() {
	r := p.report
	if len(r.Findings) == 0 {
		p.verdict()
	} else {
		p.paragraph(0, red, "Unhealthy: "+p.subject(r.Findings[0]))
		p.field("Source", plain, p.follows(r.Findings[0]))
		p.finding(r.Findings[0])
		p.furtherFindings()
		p.gap()
		if len(r.Processes) > 1 || p.Verbose {
			p.pods()
		}
		p.list("Missing", shown(p, r.Missing, p.missing))
	}
	p.list("Remarks", shown(p, r.Remarks, p.remarks))
	p.next()
}

func (p *page) subject(f report.Finding) string {
	if proc, _ := phrase.ProcessOf(p.report, f); proc.Leader {
		return phrase.Subject(f) + " (leader)"
	}
	return phrase.Subject(f)
}

// shown returns the first n items, and notes whether that leaves any out.
func shown[T any](p *page, items []T, n int) []T {
	p.cut = p.cut || len(items) > n
	return first(items, n)
}

// verdict writes a report that has no findings.
func (p *page) verdict() {
	r := p.report
	word := "Inconclusive"
	if r.Verdict == report.Healthy {
		word = "Healthy"
	}
	p.paragraph(0, verdictStyle(r.Verdict), phrase.Join(": ", word, r.Summary))
	p.field("Window", plain, p.window())
	if r.Verdict == report.Inconclusive {
		// What is missing is the answer here.
		p.list("Missing", r.Missing)
	}
	p.pods()
	if len(r.Processes) > 0 && !p.Verbose {
		p.account(r.Processes[0], "")
	}
	if len(r.Processes) > 0 && r.Verdict != report.Healthy {
		p.hotPath(r.Processes[0].HotPath, "", r.Processes[0].Split)
	}
	p.gap()
	var churn []string
	for _, c := range shown(p, r.Churn, p.churn) {
		if p.Verbose {
			churn = append(churn, phrase.Involvement(c.Object))
		} else {
			churn = append(churn, phrase.Join(", ", phrase.Object(c.Object), changeRate(c), phrase.Write(c.Object)))
		}
	}
	p.list("Changing", churn)
	if r.Verdict != report.Inconclusive {
		p.list("Missing", shown(p, r.Missing, p.missing))
	}
}

func (p *page) window() string {
	window := phrase.Window(p.report.Window)
	if window == "" {
		window = "unknown: the input carries no times"
	}
	if p.report.Cluster != "" {
		window += ", cluster " + p.report.Cluster
	}
	return window
}

// follows names the finding that f results from, if any.
func (p *page) follows(f report.Finding) string {
	if n := phrase.Source(p.report, f); n > 0 {
		return fmt.Sprintf("a result of finding %d", n)
	}
	return ""
}

func (p *page) furtherFindings() {
	rest := p.report.Findings[1:]
	p.gap()
	for i, f := range shown(p, rest, p.findings) {
		source := p.follows(f)
		if p.Verbose {
			p.gap()
			p.paragraph(0, red, fmt.Sprintf("Finding %d: %s", i+2, p.subject(f)))
			p.field("Source", plain, source)
			p.finding(f)
			continue
		}
		p.cut = true
		if phrase.Source(p.report, f) == 1 {
			source = "a result of the above"
		}
		headline := phrase.Headline(f)
		if phrase.Subject(f) == phrase.Subject(p.report.Findings[0]) {
			headline = phrase.Join(": ", f.Cause, phrase.Cost(f))
		}
		p.field(fmt.Sprintf("Also (%d)", i+2), bold, phrase.Join(", ", headline, source))
		if p.others {
			p.wrap(plain, f.Summary)
			p.wrap(plain, phrase.Culprit(f))
		}
	}
	if len(rest) > p.findings {
		p.wrap(plain, "and "+phrase.Count(len(rest)-p.findings, "more finding"))
	}
}

func (p *page) pods() {
	all := p.report.Processes
	limit := p.processes
	if len(all)-1 == limit {
		limit++ // The last pod takes no more room than saying that it is left out.
	}
	p.label = "Pods"
	for _, proc := range shown(p, all, limit) {
		name := phrase.Marked(proc, all)
		p.wrap(plain, phrase.Join(": ", name, phrase.Join(", ", string(proc.Verdict), phrase.Use(proc))))
		if p.Verbose {
			p.wrap(faint, phrase.Join(" ", proc.Image, proc.ImageDigest))
			p.wrap(faint, phrase.Versions(proc))
			p.wrap(faint, phrase.Split(proc.Split, 0))
			for _, line := range phrase.Account(proc) {
				p.wrap(plain, line)
			}
		}
		if p.Verbose || len(all) == 1 {
			p.wrap(faint, strings.Join(proc.Signals, ", "))
		}
	}
	if len(all) > limit {
		p.wrap(plain, "and "+phrase.Count(len(all)-limit, "more pod"))
	}
}

// account writes what the accused controller of a process and the busiest others do, and what is unexplained.
func (p *page) account(proc report.Process, accused string) {
	if i := slices.IndexFunc(proc.Controllers, func(c report.Controller) bool { return c.Name == accused }); i > 0 {
		proc.Controllers = slices.Concat(proc.Controllers[i:i+1], proc.Controllers[:i], proc.Controllers[i+1:])
	}
	proc.Controllers = shown(p, proc.Controllers, p.controllers)
	p.list("Work", phrase.Account(proc))
}

// next says where the capture is and what to run. Neither is wrapped, so that both can be copied.
func (p *page) next() {
	r := p.report
	if len(r.Findings) > 0 {
		p.field("Window", plain, p.window())
	}
	p.capturePath()
	p.label = "Next"
	source := p.source(r)
	if len(r.Findings) > 0 && len(source) > 0 {
		if len(r.Findings[0].Defects) > 0 && p.Checkout != "" {
			source = slices.Concat(source, []string{"--source", p.Checkout})
		}
		p.row(bold, p.command(slices.Concat([]string{"export"}, source, []string{"--out", "report.md"})...))
	}
	if p.cut {
		p.field("More", faint, "analyze --verbose shows all that was found.")
	}
}

func (p *page) capturePath() {
	if path := p.report.Capture; path != "" {
		p.label = "Capture"
		p.row(plain, path)
		p.wrap(faint, p.CaptureNote)
	}
}

// source returns the arguments that name r's capture.
func (s *screen) source(r *report.Report) []string {
	switch {
	case len(s.Source) > 0 || r.Capture == "":
		return s.Source
	case strings.HasPrefix(r.Capture, "-"):
		return []string{"./" + r.Capture}
	}
	return []string{r.Capture}
}
