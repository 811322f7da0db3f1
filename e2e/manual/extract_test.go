//go:build linux

package manual

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	table "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/text"
)

type command struct {
	line int
	text string
	// named is set where a sentence only names a command, as in "`helm uninstall` keeps the volume", or gives its synopsis.
	named bool
}

var (
	// Outside an sh block, the program tells a command from other code.
	program  = regexp.MustCompile(`^([A-Z_]+=\S+ )*((dist/)?churnctl|churn-agent|churn-server|kubectl|oc|helm|go|git|curl|grpcurl|jq|buf|promtool|golangci-lint|python3|\.ci/\w+) `)
	name     = regexp.MustCompile(`^\S+( [a-z][a-z-]*){1,2}( --?[a-z-]+)?$`)
	synopsis = regexp.MustCompile(`^churnctl \w+ (\[|PATH\.\.\.|BEFORE AFTER|SHELL)`)
	comment  = regexp.MustCompile(`(^|\s+)#.*`)
	goesOn   = regexp.MustCompile(`([\\|]|&&)$`)
)

// commands returns the commands of a Markdown page, in order.
func commands(page []byte) (found []command) {
	lineAt := func(offset int) int { return 1 + bytes.Count(page[:offset], []byte("\n")) }
	root := goldmark.New(goldmark.WithExtensions(extension.GFM)).Parser().Parse(text.NewReader(page))
	_ = ast.Walk(root, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch node := node.(type) {
		case *ast.FencedCodeBlock, *ast.CodeBlock:
			fence, fenced := node.(*ast.FencedCodeBlock)
			shell := fenced && slices.Contains([]string{"sh", "bash", "shell", "console"}, string(fence.Language(page)))
			var c command
			for _, segment := range node.Lines().Sliced(0, node.Lines().Len()) {
				line := comment.ReplaceAllString(strings.TrimRight(string(segment.Value(page)), "\n"), "")
				if c.text == "" {
					c.line = lineAt(segment.Start)
				}
				c.text += line
				if goesOn.MatchString(line) {
					c.text += "\n"
					continue
				}
				if shell && c.text != "" || program.MatchString(c.text) {
					found = append(found, c)
				}
				c = command{}
			}
			if c.text != "" && (shell || program.MatchString(c.text)) {
				found = append(found, c)
			}
		case *ast.CodeSpan:
			start, stop := node.FirstChild().(*ast.Text).Segment.Start, node.LastChild().(*ast.Text).Segment.Stop
			span := strings.ReplaceAll(strings.Join(strings.Fields(string(page[start:stop])), " "), `\|`, "|")
			wholeCell := node.Parent().Kind() == table.KindTableCell && node.Parent().ChildCount() == 1
			if program.MatchString(span) {
				found = append(found, command{lineAt(start), span, !wholeCell && name.MatchString(span) || synopsis.MatchString(span)})
			}
		}
		return ast.WalkContinue, nil
	})
	return found
}

func TestCommandsAreFound(t *testing.T) {
	page := strings.ReplaceAll(`Run 'churnctl top -n
shop', since 'helm uninstall' keeps '--this'.

'''sh
# A comment
anything --at all \
  --more |
  jq .   # another
'''

'''
Unhealthy: output
churn-server check x
'''

| To | Run |
|---|---|
| list | 'churnctl incidents' |
`, "'", "`")
	want := []command{
		{1, "churnctl top -n shop", false},
		{2, "helm uninstall", true},
		{6, "anything --at all \\\n  --more |\n  jq .", false},
		{13, "churn-server check x", false},
		{18, "churnctl incidents", false},
	}
	if got := commands([]byte(page)); !slices.Equal(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
}
