package phrase

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/churnctl/churnctl/internal/extract/stacks"
	"github.com/churnctl/churnctl/internal/report"
)

// Code is the most specific line on a finding's root-cause path.
func Code(f report.Finding) string {
	if !hasHelper(f) {
		return Site(f.RootCause, f.Call)
	}
	return Site(f.RootCause[:len(f.RootCause)-f.Helpers], "")
}

// Helper is the line of the shared helper that Code goes through, if there is one.
func Helper(f report.Finding) string {
	if !hasHelper(f) {
		return ""
	}
	return "via " + Site(f.RootCause, f.Call)
}

func hasHelper(f report.Finding) bool { return 0 < f.Helpers && f.Helpers < len(f.RootCause) }

// Culprit is a finding's defect or, without one, its Code.
func Culprit(f report.Finding) string {
	if len(f.Defects) > 0 {
		return Defect(f.Defects[0])
	}
	return Code(f)
}

// Defect is "controllers.build  controllers/app.go:46", with a path that an editor can open.
func Defect(d report.Defect) string {
	return fmt.Sprintf("%s  %s:%d", stacks.Short(d.Function), d.File, d.Line)
}

// Chain lists the steps from a defect to the observed call. It is empty if the defect is that call.
func Chain(d report.Defect) []string {
	var steps []string
	for i, f := range d.Chain {
		if i > 0 && f.Function == d.Chain[i-1].Function {
			steps = append(steps, Place(f))
		} else {
			_, name, _ := strings.Cut(stacks.Short(f.Function), ".")
			steps = append(steps, name[strings.Index(name, ").")+1:]+" "+Place(f))
		}
		steps[i] = strings.TrimPrefix(steps[i], ".")
	}
	if len(steps) < 2 {
		return nil
	}
	return steps
}

// Excerpt numbers a defect's lines and marks the wrong one. It drops the indent that they share.
func Excerpt(d report.Defect) (lines []string) {
	if len(d.Source) == 0 {
		return nil
	}
	indent := -1
	for _, line := range d.Source {
		if code := strings.TrimLeft(line.Text, "\t"); code != "" && (indent < 0 || len(line.Text)-len(code) < indent) {
			indent = len(line.Text) - len(code)
		}
	}
	digits := len(strconv.Itoa(d.Source[len(d.Source)-1].Line))
	for _, line := range d.Source {
		mark := " "
		if line.Line == d.Line {
			mark = ">"
		}
		text := strings.ReplaceAll(line.Text[min(max(indent, 0), len(line.Text)):], "\t", "    ")
		lines = append(lines, strings.TrimRight(fmt.Sprintf("%s %*d  %s", mark, digits, line.Line, text), " "))
	}
	return lines
}
