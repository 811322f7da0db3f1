package markdown

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"

	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/internal/report/safetext"
	"github.com/churnctl/churnctl/internal/testutil/fixture"
	"github.com/churnctl/churnctl/internal/testutil/golden"
)

func write(t *testing.T, r *report.Report, d *report.Detail, flameFile string) string {
	t.Helper()
	var out strings.Builder
	if err := Write(&out, r, d, flameFile, []string{"churnctl", "export", "my capture"}); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// parse returns the elements of a document, but for text and code spans, and its text outside code.
func parse(markdown string) (elements []string, outside string) {
	source := []byte(markdown)
	root := goldmark.New(goldmark.WithExtensions(extension.GFM)).Parser().Parse(text.NewReader(source))
	_ = ast.Walk(root, func(n ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering || n.Kind() == ast.KindCodeSpan {
			return ast.WalkSkipChildren, nil
		}
		if leaf, ok := n.(*ast.Text); ok {
			outside += string(leaf.Value(source))
		} else {
			elements = append(elements, n.Kind().String())
		}
		return ast.WalkContinue, nil
	})
	return elements, outside
}

// active matches what GitHub acts on after parsing: mentions, references, emoji and maths.
var active = regexp.MustCompile(`[@#$]`)

func TestGolden(t *testing.T) {
	r, d := fixture.Loop()
	golden.Check(t, "loop.md", write(t, r, d, "my report.svg"))
	r, d = fixture.Searched()
	golden.Check(t, "defect.md", write(t, r, d, ""))
	r, d = fixture.Inconclusive()
	golden.Check(t, "inconclusive.md", write(t, r, d, ""))
}

func TestHostileNamesAddNoElement(t *testing.T) {
	r, d := fixture.Searched()
	r.Findings[1].Mitigation = "Wait."
	want, _ := parse(write(t, r, d, "a.svg"))
	fixture.Taint(r, d, fixture.Hostile)
	out := write(t, r, d, fixture.Hostile)
	got, outside := parse(out)
	if !slices.Equal(got, want) || active.MatchString(outside) || out != safetext.Lines(out) || !strings.Contains(out, "@octocat") {
		t.Errorf("elements %v, want %v, in:\n%s", got, want, out)
	}
}

func FuzzProse(f *testing.F) {
	for _, seed := range []string{fixture.Hostile, "- a", "1. a", "---", "- - -", "``", "a `b c`, `d", "<b>", "a_b_ ~c~", "http://a.b", "[x]: y", "\\`@a`", "` ` -", "\u00a0 -", "\u2003, 1."} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		out := prose(s)
		elements, outside := parse(out)
		if out != "" && !slices.Equal(elements, []string{"Document", "Paragraph"}) || active.MatchString(outside) {
			t.Errorf("%q parses as %v with the text %q", out, elements, outside)
		}
	})
}

func TestAnyReportFitsAnIssue(t *testing.T) {
	for _, filler := range []string{"` ", "`", "\u0301", "\n"} {
		r, d := fixture.Loop()
		fixture.Taint(r, d, strings.Repeat(filler, 1000))
		f := &r.Findings[0]
		o := &f.Objects[0]
		o.Fields, o.Writers, o.Users = slices.Repeat(o.Fields, 9), slices.Repeat(o.Writers, 9), slices.Repeat(o.Users, 9)
		f.Objects, f.Evidence, f.Candidates = slices.Repeat(f.Objects, 9), slices.Repeat(f.Evidence, 9), slices.Repeat(f.Candidates, 9)
		r.Findings, r.Processes = slices.Repeat(r.Findings, 4), slices.Repeat(r.Processes, 4)
		r.Missing, r.Remarks = slices.Repeat(r.Missing, 30), append(slices.Repeat(r.Missing, 30), "Masked all.")
		out := write(t, r, d, "a.svg")
		if len(out) > maxBytes {
			t.Errorf("filled with %q: %d bytes", filler, len(out))
		}
		for _, want := range []string{"call path", "One change", "### Fix", "### To reproduce", "**Digest:**", "How it was captured", "Masked all."} {
			if !strings.Contains(out, want) {
				t.Errorf("filled with %q: %q is missing", filler, want)
			}
		}
	}
}
