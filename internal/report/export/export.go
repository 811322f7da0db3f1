// Package export writes a report or a comparison in the format that a file's name asks for.
package export

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/internal/report/compare"
	"github.com/churnctl/churnctl/internal/report/flame"
	"github.com/churnctl/churnctl/internal/report/html"
	"github.com/churnctl/churnctl/internal/report/markdown"
	"github.com/churnctl/churnctl/internal/report/svg"
)

// Format is a file format, spelled as its extension.
type Format string

// HTML and Markdown show a whole report. The others show its CPU samples.
const (
	SVG        Format = ".svg"
	HTML       Format = ".html"
	Markdown   Format = ".md"
	Pprof      Format = ".pb.gz"
	Folded     Format = ".folded"
	Speedscope Format = ".speedscope.json"
)

var writers = []struct {
	format       Format
	needsSamples bool
	write        func(io.Writer, input) error
}{
	{SVG, true, func(w io.Writer, in input) error { return writeGraph(w, svg.ForReport(in.report, in.tree())) }},
	{HTML, false, func(w io.Writer, in input) error { return html.Report(w, in.report, in.detail, in.tree(), in.Command) }},
	{Markdown, false, func(w io.Writer, in input) error {
		return markdown.Write(w, in.report, in.detail, in.FlameFile, in.Command)
	}},
	{Pprof, true, writePprof},
	{Folded, true, writeFolded},
	{Speedscope, true, writeSpeedscope},
}

// errNoSamples is returned, before anything is written, for a format that shows nothing but CPU samples when there are none.
var errNoSamples = errors.New("there are no CPU samples to show: capture a CPU profile, or export to .html or .md, which need none")

// Options say how to write.
type Options struct {
	// Raw leaves out the trigger and the controller, and keeps stacks as they were observed.
	Raw bool
	// FlameFile is the base name of the SVG that the caller writes beside a Markdown file, if any.
	FlameFile string
	// Command is how the capture was made. It is published as given.
	Command []string
}

type input struct {
	Options
	report *report.Report
	detail *report.Detail
}

func (in input) tree() *flame.Tree {
	switch {
	case !HasFlame(in.detail):
		return nil
	case in.Raw:
		return flame.Raw(in.report, in.detail)
	}
	return flame.Build(in.report, in.detail)
}

// Extensions lists the extensions of all formats.
func Extensions() []string {
	var all []string
	for _, w := range writers {
		all = append(all, string(w.format))
	}
	return all
}

// FormatOf returns the format that a file's name ends in, in any case.
func FormatOf(filename string) (Format, bool) {
	for _, w := range writers {
		if strings.HasSuffix(strings.ToLower(filename), string(w.format)) {
			return w.format, true
		}
	}
	return "", false
}

// HasFlame tells whether there is a flame graph to draw.
func HasFlame(d *report.Detail) bool { return d != nil && len(d.Samples) > 0 }

// Write writes a report in a format.
func Write(w io.Writer, format Format, r *report.Report, d *report.Detail, o Options) error {
	for _, writer := range writers {
		if writer.format != format {
			continue
		}
		if writer.needsSamples && !HasFlame(d) {
			return errNoSamples
		}
		return writer.write(w, input{o, r, d})
	}
	return fmt.Errorf("unknown format %q: use one of %s", format, strings.Join(Extensions(), ", "))
}

// WriteDiff writes a comparison as SVG or HTML.
func WriteDiff(w io.Writer, format Format, d *compare.Diff) error {
	switch {
	case format == HTML:
		return html.Diff(w, d)
	case format != SVG:
		return fmt.Errorf("a comparison cannot be written as %s: use %s or %s", format, SVG, HTML)
	case d.Tree == nil:
		return errors.New("a differential flame graph takes a CPU profile on both sides: write .html, which needs none")
	}
	return writeGraph(w, svg.ForDiff(d))
}

func writeGraph(w io.Writer, g svg.Graph) error {
	_, err := io.WriteString(w, g.Document())
	return err
}
