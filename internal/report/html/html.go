// Package html writes a report or a comparison as one page that needs no network, or as a part of another page.
package html

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"strings"

	"github.com/churnctl/churnctl/internal/extract/stacks"
	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/internal/report/compare"
	"github.com/churnctl/churnctl/internal/report/flame"
	"github.com/churnctl/churnctl/internal/report/phrase"
	"github.com/churnctl/churnctl/internal/report/safetext"
	"github.com/churnctl/churnctl/internal/report/svg"
	"github.com/churnctl/churnctl/internal/version"
)

var (
	//go:embed *.tmpl
	templates embed.FS
	//go:embed page.css
	pageStyle string
)

// Style and Script are what a page must include to show a part.
// Browsers drop carriage returns before they hash, and a checkout on Windows has them.
var (
	Style  = strings.ReplaceAll(pageStyle+svg.Style, "\r", "")
	Script = strings.ReplaceAll(svg.Script, "\r", "")
)

// policy is the page's Content-Security-Policy: its own style and script, and nothing else.
func policy() string {
	hash := func(s string) string {
		sum := sha256.Sum256([]byte(s))
		return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
	}
	return "default-src 'none'; style-src " + hash(Style) + "; script-src " + hash(Script) +
		"; img-src data:; base-uri 'none'; form-action 'none'"
}

// Report writes the page of a report. tree may be nil. command is how the capture was made.
func Report(w io.Writer, r *report.Report, d *report.Detail, tree *flame.Tree, command []string) error {
	page := newReportPage(r, d, tree)
	page.Command = safetext.Shell(command...)
	return write(w, "report.tmpl", page)
}

// Host is what the page around a part has said already.
type Host int

const (
	// GivesVerdict has the page's title, and the verdict.
	GivesVerdict Host = iota + 1
	// GivesIncident has the first finding's headline and figures too. The part then judges no pod.
	GivesIncident
)

// ReportPart returns a report for a page that has its own head. tree may be nil.
func ReportPart(r *report.Report, d *report.Detail, tree *flame.Tree, host Host) (template.HTML, error) {
	page := newReportPage(r, d, tree)
	// Without a finding, these two are of the whole cluster, and not of what the page is about.
	page.Charts, page.Churn = nil, nil
	page.OfIncident = host == GivesIncident
	for i := range page.Sections {
		page.Sections[i].Titles, page.Sections[i].Introduced = false, page.OfIncident && i == 0
	}
	return fill("report", page)
}

func newReportPage(r *report.Report, d *report.Detail, tree *flame.Tree) reportPage {
	page := reportPage{Report: new(*r), Title: phrase.Join(": ", string(r.Verdict), r.Summary)}
	if tree != nil {
		page.Flame = markup(svg.ForReport(r, tree))
	}
	for i, f := range r.Findings {
		page.Sections = append(page.Sections, section{
			Finding: f, Number: i + 1, Titles: i == 0, Follows: phrase.Source(r, f), Charts: charts(r, d, i),
		})
	}
	if len(r.Findings) > 0 {
		page.Title = phrase.Headline(r.Findings[0])
	} else {
		page.Charts = charts(r, d, 0)
	}
	return page
}

// Diff writes the page of a comparison.
func Diff(w io.Writer, d *compare.Diff) error { return write(w, "diff.tmpl", newDiffPage(d)) }

// DiffPart returns a comparison for a page that gives its summary.
func DiffPart(d *compare.Diff) (template.HTML, error) { return fill("diff", newDiffPage(d)) }

func newDiffPage(d *compare.Diff) diffPage {
	page := diffPage{Diff: d, Title: d.Summary}
	if d.Tree != nil {
		page.Flame = markup(svg.ForDiff(d))
	}
	return page
}

type reportPage struct {
	*report.Report
	Title, Command string
	Sections       []section
	Charts         []chart
	Flame          template.HTML
	OfIncident     bool
}

type section struct {
	report.Finding
	Number, Follows int
	Charts          []chart
	// Titles makes its headline the page's. Introduced leaves out its headline and figures.
	Titles, Introduced bool
}

type diffPage struct {
	*compare.Diff
	Title string
	Flame template.HTML
}

func markup(g svg.Graph) template.HTML {
	return template.HTML(g.Element()) // Package svg escapes every name.
}

func write(w io.Writer, name string, page any) error {
	out, err := fill(name, page)
	if err == nil {
		_, err = io.WriteString(w, string(out))
	}
	return err
}

func fill(name string, page any) (template.HTML, error) {
	t, err := template.New("").Funcs(template.FuncMap{
		"policy":  policy,
		"style":   func() template.CSS { return template.CSS(Style) },
		"script":  func() template.JS { return template.JS(Script) },
		"version": version.String,
		"short":   stacks.Short, "place": phrase.Place, "site": phrase.Site, "fork": phrase.Fork, "subject": phrase.Subject,
		"code": phrase.Code, "helper": phrase.Helper, "defect": phrase.Defect, "excerpt": excerptLines, "chain": phrase.Chain, "patch": patchLines,
		"trigger": phrase.Trigger, "involvement": phrase.Involvement, "process": phrase.Process, "account": phrase.Account,
		"cores": phrase.CoreCount, "delta": phrase.Delta, "rate": phrase.Rate, "percent": phrase.Percent,
		"seconds": phrase.Seconds, "window": phrase.Window, "split": phrase.Split, "versions": phrase.Versions,
		"object": phrase.Object, "write": phrase.Write, "hot": phrase.HotPath, "join": strings.Join, "diff": diffLines, "prose": Prose,
	}).ParseFS(templates, "*.tmpl")
	if err != nil {
		return "", fmt.Errorf("parse page: %w", err)
	}
	var out strings.Builder
	if err := t.ExecuteTemplate(&out, name, page); err != nil {
		return "", fmt.Errorf("fill page: %w", err)
	}
	// The template escapes markup; this spells out what would reorder or hide text.
	return template.HTML(safetext.Lines(strings.ReplaceAll(out.String(), "\r\n", "\n"))), nil
}

// Span is a piece of text with a CSS class.
type Span struct{ Class, Text string }

// Prose splits text into what stands between backticks and the rest.
func Prose(text string) []Span {
	pieces := strings.Split(text, "`")
	if len(pieces)%2 == 0 {
		return []Span{{Text: text}}
	}
	spans := make([]Span, len(pieces))
	for i, piece := range pieces {
		spans[i] = Span{[]string{"", "code"}[i%2], piece}
	}
	return spans
}

const maxDiffLines = 400

func diffLines(c *report.Change) []Span {
	var spans []Span
	lines := phrase.Diff(*c)
	for i, line := range lines {
		if i == maxDiffLines {
			return append(spans, Span{Text: " … " + phrase.Count(len(lines)-i, "more line")})
		}
		spans = append(spans, Span{map[byte]string{'-': "removed", '+': "added"}[line[0]], line[:1] + " " + line[1:]})
	}
	return spans
}
