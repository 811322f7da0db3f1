// Package svg draws flame graphs. The picture is complete without scripts;
// where they run, flame.js redraws it to zoom and search.
package svg

import (
	_ "embed"
	"fmt"
	"html"
	"strings"

	"github.com/churnctl/churnctl/internal/extract/stacks"
	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/internal/report/compare"
	"github.com/churnctl/churnctl/internal/report/flame"
	"github.com/churnctl/churnctl/internal/report/phrase"
	"github.com/churnctl/churnctl/internal/report/safetext"
)

// Style and Script are what a page must include to show Graph.Element.
var (
	//go:embed flame.css
	Style string
	//go:embed flame.js
	Script string
)

// Graph is a tree with the words around it.
type Graph struct {
	tree            *flame.Tree
	title, subtitle string
	findings        []report.Finding
	differential    bool
}

// titleChars is what fits a line of the title in the widest common font.
const titleChars = 102

// ForReport returns the graph of a tree that was built from r.
func ForReport(r *report.Report, t *flame.Tree) Graph {
	g := Graph{tree: t, findings: r.Findings, title: phrase.Join(": ", string(r.Verdict), r.Summary)}
	if len(r.Findings) > 0 {
		f := r.Findings[0]
		g.title, g.subtitle = phrase.Headline(f), f.Summary
		if len(g.title) > titleChars {
			g.title, g.subtitle = f.Cause+" in "+phrase.Subject(f), phrase.Join(". ", phrase.Cost(f), f.Summary)
		}
	}
	return g
}

// ForDiff returns the graph of a comparison that has a tree.
func ForDiff(d *compare.Diff) Graph {
	return Graph{tree: d.Tree, differential: true, title: d.Summary, subtitle: "Before: " + d.Before.Label + ". After: " + d.After.Label + "."}
}

// Document returns the graph as a file of its own.
func (g Graph) Document() string {
	c := &canvas{y: 12}
	c.prose("title", g.title, 24, 2, titleChars)
	c.prose("note", g.subtitle, 18, 3, 152)
	g.draw(c)
	return `<?xml version="1.0" encoding="UTF-8"?>` + "\n" + c.open(g.title) +
		"<title>" + escape(g.title) + "</title>\n<style>" + Style + "</style>\n" + paper + c.String() +
		"<script><![CDATA[\n" + Script + "]]></script>\n</svg>\n"
}

// Element returns the graph as markup for a page that has its own headline.
func (g Graph) Element() string {
	c := &canvas{}
	g.draw(c)
	return c.open(g.title) + paper + c.String() + "</svg>\n"
}

const paper = `<rect class="paper" width="100%" height="100%"/>` + "\n"

func (g Graph) draw(c *canvas) {
	pins := g.drawPaths(c)
	g.drawLegend(c)
	c.y += 6
	fmt.Fprintf(c, `<g class="tools" transform="translate(%d,%d)"><text class="note" y="18">%s</text></g>`+"\n",
		left, c.y, "Open this file in a browser to zoom and search.")
	c.y += 34
	g.drawFrames(c, pins)
}

// So many root-cause paths, and steps of each, are spelled out. All are coloured.
const (
	maxPaths = 3
	maxSteps = 9
)

// drawPaths lists the root-cause paths, since their frames are often too narrow
// for a name, and returns the number that each step's pin bears.
func (g Graph) drawPaths(c *canvas) map[*flame.Node]int {
	pins := map[*flame.Node]int{}
	for _, path := range g.tree.Paths[:min(len(g.tree.Paths), maxPaths)] {
		f := g.findings[path.Finding]
		heading := "Root-cause call path"
		if len(g.tree.Paths) > 1 {
			heading += " of " + f.Cause
		}
		if f.Basis != "" {
			heading += " (" + f.Basis + ")"
		}
		c.y += 10
		c.prose("heading", heading, 18, 1, 140)
		if trigger := phrase.Trigger(f); trigger != "" {
			c.step(func() { c.swatch("trigger", left+2) }, "trigger", trigger)
		}
		skipped := len(path.Steps) - maxSteps + 1
		for i, n := range path.Steps {
			if skipped > 1 && i >= 1 && i <= skipped {
				if i == 1 {
					c.y += rowHeight + 1
					fmt.Fprintf(c, `<g class="caption"><text class="note" x="%d" y="%d">%d more calls</text></g>`+"\n", left+104, c.y, skipped)
				}
				continue
			}
			pins[n] = len(pins) + 1
			name, cost := stacks.Short(n.Function), "no samples"
			if n.Step <= len(f.RootCause) {
				name += "  " + phrase.Place(f.RootCause[n.Step-1])
			}
			if n.Weight > 0 {
				cost = phrase.Percent(n.Weight / g.tree.Root.Weight)
			}
			c.step(func() { c.pin(left+8, float64(c.y-4), pins[n]) }, cost, name)
		}
	}
	return pins
}

type swatch struct{ class, meaning string }

func (g Graph) drawLegend(c *canvas) {
	legend := []swatch{{"own", "operator's code"}, {"library", "libraries"}, {"runtime", "Go"}}
	width := "Width is CPU: " + g.amount(g.tree.Root.Weight) + " sampled. Callers are above callees."
	switch {
	case g.differential:
		legend = []swatch{
			{"grew3", "new"},
			{"grew2", "more than doubled"},
			{"grew1", "grew"},
			{"same", "no clear change"},
			{"shrank1", "shrank"},
			{"shrank2", "more than halved"},
			{"shrank3", "gone"},
		}
		width = "Width is cores before plus after."
	case len(g.tree.Root.Children) > 0 && g.tree.Root.Children[0].Kind < flame.Own:
		legend = append([]swatch{{"part", "controller or task"}}, legend...)
		if len(g.findings) > 0 {
			legend = append([]swatch{{"trigger", "trigger"}}, legend...)
		}
		if len(g.tree.Paths) > 0 {
			legend = append([]swatch{{"cause", "root cause"}}, legend...)
		}
	}
	c.y += 28
	x := left
	for _, s := range legend {
		c.WriteString(`<g class="caption key">`)
		c.swatch(s.class, x)
		fmt.Fprintf(c, `<text class="note" x="%d" y="%d">%s</text></g>`+"\n", x+17, c.y, escape(s.meaning))
		x += 28 + len(s.meaning)*7
	}
	fmt.Fprintf(c, `<g class="caption"><text class="note end" x="%d" y="%d">%s</text></g>`+"\n", left+span, c.y, escape(width))
}

func (g Graph) amount(weight float64) string {
	if g.tree.Cores {
		return phrase.Cores(weight)
	}
	return phrase.Seconds(weight)
}

// canvas is markup, and how far down the picture it has got. The words above the
// frames stand in groups of the class "caption", which flame.js wraps on a narrow screen.
type canvas struct {
	strings.Builder
	y int
}

func (c *canvas) open(label string) string {
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" class="flame" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="group" aria-label="%s">`+"\n",
		pageWidth, c.y, escape("Flame graph: "+label))
}

// prose writes at most the given number of lines, each of at most so many characters.
func (c *canvas) prose(class, text string, lineHeight, lines, chars int) {
	wrapped := safetext.Wrap(safetext.Line(strings.ReplaceAll(text, "`", "")), chars)
	if len(wrapped) > lines {
		wrapped = append(wrapped[:lines-1], strings.Join(wrapped[lines-1:], " "))
	}
	c.WriteString(`<g class="caption">`)
	for _, line := range wrapped {
		c.y += lineHeight
		fmt.Fprintf(c, `<text class="%s" x="%d" y="%d">%s</text>`+"\n", class, left, c.y, escape(clip(line, chars)))
	}
	c.WriteString("</g>\n")
}

// step writes a line of a root-cause path, behind the mark that it has in the graph.
func (c *canvas) step(mark func(), cost, name string) {
	c.y += rowHeight + 1
	c.WriteString(`<g class="caption step">`)
	mark()
	fmt.Fprintf(c, `<text class="cost" x="%d" y="%d">%s</text><text class="code" x="%d" y="%d">%s</text></g>`+"\n",
		left+92, c.y, cost, left+104, c.y, escape(clip(name, 135)))
}

func (c *canvas) swatch(class string, x int) {
	fmt.Fprintf(c, `<g class="%s"><rect x="%d" y="%d" width="12" height="12" rx="2"/></g>`, class, x, c.y-10)
}

func (c *canvas) pin(x, y float64, number int) {
	fmt.Fprintf(c, `<g class="pin"><circle cx="%.1f" cy="%.1f" r="8"/><text x="%.1f" y="%.1f">%d</text></g>`+"\n", x, y, x, y+3.5, number)
}

func clip(s string, chars int) string { return safetext.Truncate(safetext.Line(s), chars) }

func escape(s string) string { return html.EscapeString(safetext.Line(s)) }
