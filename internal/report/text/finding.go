package text

import (
	"fmt"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/extract/stacks"
	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/internal/report/phrase"
	"github.com/churnctl/churnctl/internal/report/safetext"
)

// The split of a process's CPU names its few main parts, and none below the minor share.
const (
	mainParts = 3
	minorPart = 0.05
)

// finding writes the answer, then why it holds, then what to do.
func (p *page) finding(f report.Finding) {
	p.defects(f)
	p.field("Cause", bold, phrase.Join(": ", fmt.Sprintf("%s (%s confidence)", f.Cause, f.Confidence), phrase.Cost(f)))
	p.field("Trigger", plain, p.trigger(f))
	p.field("Code", plain, phrase.Code(f))
	p.wrap(plain, phrase.Helper(f))
	if len(f.Objects) > 0 || len(f.RootCause) > 0 {
		p.gap()
	}
	p.field("What", plain, f.Summary)
	p.list("Evidence", shown(p, f.Evidence, p.evidence))
	p.objects(f)
	p.sample(f.Change)
	if len(f.Loop) > 0 {
		p.field("Loop", plain, strings.Join(f.Loop, " -> ")+" -> again")
	}
	p.field("Victims", plain, phrase.List(f.Victims, p.processes))
	proc, _ := phrase.ProcessOf(p.report, f)
	if !p.Verbose { // A verbose report has every pod's account under Pods.
		p.account(proc, f.Controller)
	}
	p.gap()

	p.rootCause(f)
	var perReconcile string
	if f.SecondsPerPass > 0 {
		perReconcile = phrase.Seconds(f.SecondsPerPass) + " a reconcile"
	}
	p.hotPath(f.HotPath, perReconcile, proc.Split)
	p.gap()

	p.field("Fix", plain, f.Fix)
	p.field("Now", plain, f.Mitigation)
	p.repair(f)
	if p.Verbose {
		p.field("Seen", faint, phrase.Window(f.Window))
		p.field("ID", faint, f.Fingerprint)
	}
}

// trigger drops the start of a long field path until the trigger takes two
// lines, so that the line of code is among the first five.
func (p *page) trigger(f report.Finding) string {
	whole := phrase.Trigger(f)
	if p.Verbose || len(f.Objects) == 0 || len(f.Objects[0].Fields) == 0 {
		return whole
	}
	field := f.Objects[0].Fields[0]
	for text, tail := whole, field; ; text = strings.Replace(whole, ", "+field, ", …"+tail, 1) {
		if len(safetext.Wrap(safetext.Line(text), p.room())) <= 2 {
			p.cut = p.cut || text != whole
			return text
		}
		dropped, rest, _ := strings.Cut(tail, ".")
		if !strings.Contains(rest, ".") || strings.Contains(dropped, `["`) {
			return whole
		}
		tail = rest
	}
}

func (p *page) objects(f report.Finding) {
	if !p.Verbose {
		p.cut = p.cut || len(f.Objects) > 1
		return
	}
	var items []string
	for _, o := range f.Objects {
		items = append(items, phrase.Involvement(o))
	}
	if f.MoreObjects > 0 {
		items = append(items, fmt.Sprintf("and %d more", f.MoreObjects))
	}
	p.list("Objects", items)
}

func (p *page) sample(c *report.Change) {
	if c == nil {
		return
	}
	if !p.change {
		p.cut = true
		return
	}
	before, after := safetext.Line(c.Before), safetext.Line(c.After)
	if !p.Verbose {
		before, after = aroundDifference(before, after, p.room())
	}
	for _, side := range [][2]string{{"Before", before}, {"After", after}} {
		if side[1] == "" {
			side[1] = "(absent)"
		}
		p.field(side[0], plain, side[1])
	}
}

// aroundDifference cuts two values to a width so that their first difference shows.
func aroundDifference(a, b string, width int) (string, string) {
	x, y := []rune(a), []rune(b)
	same := 0
	for same < min(len(x), len(y)) && x[same] == y[same] {
		same++
	}
	if skip := same - width/3; skip > 1 && max(len(x), len(y)) > width {
		a, b = "…"+string(x[skip:]), "…"+string(y[skip:])
	}
	return safetext.Truncate(a, width), safetext.Truncate(b, width)
}

func (p *page) rootCause(f report.Finding) {
	p.label = "Path"
	p.callPath(f.RootCause, f.Call)
	if len(f.RootCause) > 0 {
		p.wrap(faint, f.Basis)
	}
	p.label = "Or"
	if len(f.RootCause) == 0 {
		p.label = "Suspects"
	}
	for i, c := range shown(p, f.Candidates, p.candidates) {
		if !p.Verbose {
			p.wrap(plain, phrase.Fork(c, f.RootCause))
			continue
		}
		if i > 0 {
			p.label = "Or"
		}
		p.callPath(c, "")
	}
	if more := len(f.Candidates) - p.candidates; more > 0 {
		p.wrap(plain, "and "+phrase.Count(more, "more call path"))
	}
}

// callPath writes a stack, outermost first. A long one loses its middle.
func (p *page) callPath(frames []stacks.Frame, call string) {
	skipped := max(0, len(frames)-p.frames)
	if skipped > 0 {
		p.cut = true
		skipped++ // The line that says so takes a frame's place.
	}
	var rows [][2]string
	for i, f := range frames {
		switch {
		case i == len(frames)-1:
			rows = append(rows, [2]string{stacks.Short(f.Function), phrase.Join("  ", phrase.Place(f), call)})
		case i == 0 || i > skipped:
			rows = append(rows, [2]string{stacks.Short(f.Function), phrase.Place(f)})
		case i == 1:
			rows = append(rows, [2]string{fmt.Sprintf("(%d more calls)", skipped)})
		}
	}
	p.columns(rows)
}

// hotPath writes where the CPU goes. A long path keeps its start and the steps at which most CPU turns off.
func (p *page) hotPath(path []report.HotFrame, perReconcile string, split []report.Part) {
	if len(path) == 0 {
		return
	}
	path = phrase.HotPath(path)
	p.label = "CPU"
	p.cut = p.cut || len(path) > p.hot
	var rows [][2]string
	for i, f := range thin(path, p.hot) {
		name := fmt.Sprintf("%4s  %s%s", phrase.Percent(f.Share), strings.Repeat(" ", min(i, 8)), stacks.Short(f.Function))
		rows = append(rows, [2]string{name, phrase.Place(f.Frame)})
	}
	p.columns(rows)
	p.wrap(faint, phrase.Join("; ", perReconcile, phrase.Split(first(split, mainParts), minorPart)))
}

// thin drops, until n are left, the frames that tell least: those that pass
// nearly all their CPU on to the next. The last frame always stays.
func thin(path []report.HotFrame, n int) []report.HotFrame {
	path = slices.Clone(path)
	for len(path) > n {
		drop := 0
		if len(path) > 2 {
			drop = 1
			for i := 2; i < len(path)-1; i++ {
				if path[i].Share-path[i+1].Share < path[drop].Share-path[drop+1].Share {
					drop = i
				}
			}
		}
		path = append(path[:drop], path[drop+1:]...)
	}
	return path
}

// minFunction is the width below which a function's name is wrapped rather than cut.
const minFunction = 40

// columns continues the current field with functions and their places, aligned where there is room.
func (s *screen) columns(rows [][2]string) {
	left, right := 0, 0
	for i, r := range rows {
		rows[i] = [2]string{safetext.Line(r[0]), safetext.Line(r[1])}
		left, right = max(left, safetext.Width(rows[i][0])), max(right, safetext.Width(rows[i][1]))
	}
	left = min(left, s.room()-2-right)
	for _, r := range rows {
		if room := s.room() - 2 - safetext.Width(r[1]); room >= minFunction && !s.Verbose {
			r[0] = shorten(r[0], room)
		}
		s.wrap(plain, strings.TrimRight(pad(r[0], left)+"  "+r[1], " "))
	}
}

// shorten cuts out the middle, because the ends of names tell them apart.
func shorten(cell string, width int) string {
	if safetext.Width(cell) <= width {
		return cell
	}
	runes := []rune(cell)
	tail := string(runes[len(runes)-min(width/3, len(runes)):])
	return safetext.Truncate(cell, width-safetext.Width(tail)) + tail
}
