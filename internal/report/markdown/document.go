package markdown

import (
	"fmt"
	"strings"

	"github.com/churnctl/churnctl/internal/report/phrase"
)

// limits bound a document: the findings, the items of a list, and the bytes of a text and of a code block.
type limits struct{ findings, items, text, block int }

// document writes Markdown within limits. Its methods escape what they are given, except where they say "markup".
type document struct {
	strings.Builder
	limits
}

func (d *document) prose(text string) string { return prose(clip(text, d.text)) }
func (d *document) code(text string) string  { return code(clip(text, d.text)) }

// markup writes a block as it is.
func (d *document) markup(block string) {
	if block != "" {
		d.WriteString(block + "\n\n")
	}
}

func (d *document) paragraph(text string) { d.markup(d.prose(text)) }

// facts writes a list of labels with their markup, leaving out those without any.
func (d *document) facts(facts ...[2]string) {
	var lines []string
	for _, f := range facts {
		if f[1] != "" {
			lines = append(lines, "- **"+f[0]+":** "+f[1])
		}
	}
	d.markup(strings.Join(lines, "\n"))
}

// list writes items under the markup of a heading, or nothing if there are none.
func (d *document) list(heading string, items []string) {
	if len(items) == 0 {
		return
	}
	var lines []string
	for i, item := range items {
		if i == d.items {
			lines = append(lines, fmt.Sprintf("- and %d more", len(items)-i))
			break
		}
		lines = append(lines, "- "+d.prose(item))
	}
	d.markup(heading)
	d.markup(strings.Join(lines, "\n"))
}

// fenced writes at most maxLines lines as a code block, and says how many are left out.
func (d *document) fenced(language string, lines []string, maxLines int) {
	var body strings.Builder
	written := 0
	for _, line := range lines {
		if written == maxLines || body.Len() >= d.block {
			break
		}
		body.WriteString(clip(line, d.text) + "\n")
		written++
	}
	if written == 0 {
		return
	}
	fence := fenceFor(body.String(), 3)
	d.markup(fence + language + "\n" + body.String() + fence)
	if written < len(lines) {
		d.markup("_" + phrase.Count(len(lines)-written, "more line") + " left out._")
	}
}

func first[T any](items []T, n int) []T { return items[:min(n, len(items))] }
