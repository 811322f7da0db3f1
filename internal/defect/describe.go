package defect

import (
	"cmp"
	"go/ast"
	"go/token"
	"go/types"
	"os"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/astutil"
	"golang.org/x/tools/go/ssa"

	"github.com/churnctl/churnctl/internal/defect/checkout"
	"github.com/churnctl/churnctl/internal/defect/flow"
	"github.com/churnctl/churnctl/internal/extract/stacks"
	"github.com/churnctl/churnctl/internal/report"
)

const (
	maxDefects = 3
	// around is how many lines are shown on each side of a defect.
	around = 2
	// maxQuote is the longest expression that a reason spells out.
	maxQuote = 60
)

// suspect is a defect that a search has found.
type suspect struct {
	at          flow.Point
	reason, fix string
	// trail is the flow from it to the write. Without one, the calls lead there.
	trail *flow.Node
	// repair returns the edit that cures it, if that is mechanical.
	repair func(*source) []edit
}

// describe turns the first suspects into the report's defects.
func (s *search) describe(suspects []suspect) (defects []report.Defect) {
	for _, found := range suspects {
		chain := s.chain(found)
		if len(chain) == 0 {
			continue
		}
		d := report.Defect{Frame: s.frameOf(chain[0]), Reason: found.reason, Fix: found.fix}
		if len(defects) == maxDefects || slices.ContainsFunc(defects, func(earlier report.Defect) bool { return earlier.Frame == d.Frame }) {
			continue
		}
		for _, p := range chain {
			d.Chain = append(d.Chain, s.frameOf(p))
		}
		d.Chain = slices.Compact(d.Chain)
		file := s.File(chain[0].Instr.Pos())
		text, err := os.ReadFile(file.Path)
		// The file may have been saved again since it was parsed.
		if err != nil || len(text) != int(file.Syntax.FileEnd-file.Syntax.FileStart) {
			continue
		}
		d.Source = excerpt(string(text), d.Line)
		if found.repair != nil && chain[0] == found.at {
			src := &source{file, string(text), s.enclosing(found.at.Instr.Pos())}
			d.Diff = src.diff(found.repair(src))
		}
		defects = append(defects, d)
	}
	return defects
}

// chain returns one point for each function from a suspect to the observed call.
// It starts in the operator's own code, since nobody can mend a library in the checkout.
func (s *search) chain(found suspect) (chain []flow.Point) {
	add := func(p flow.Point) {
		if p.Instr == nil || s.File(p.Instr.Pos()) == nil {
			return
		}
		if n := len(chain); n > 1 && chain[n-1].Instr.Parent() == p.Instr.Parent() {
			chain[n-1] = p
		} else if n > 0 || s.File(p.Instr.Pos()).Own {
			chain = append(chain, p)
		}
	}
	add(found.at)
	last := found.at
	if found.trail != nil {
		for n := range found.trail.Onward() {
			add(n.Point())
			last = flow.Point{Instr: n.Use, Frame: n.Frame}
		}
	}
	for _, p := range s.towardsEnd(last) {
		add(p)
	}
	if len(chain) > 2 && chain[1].Instr.Parent() == chain[0].Instr.Parent() {
		chain = slices.Delete(chain, 1, 2)
	}
	return chain
}

// towardsEnd returns the calls from a point out to a function on the root-cause path, and from there in to the path's end.
func (s *search) towardsEnd(from flow.Point) []flow.Point {
	end := s.main()
	calls := s.calls(end)
	isRequest := flow.RequestOf(from.Instr).Verb != ""
	if len(calls) == 0 || isRequest {
		return []flow.Point{from}
	}
	call := calls[max(0, slices.IndexFunc(calls, func(c ssa.CallInstruction) bool { return flow.RequestOf(c).Verb != "" }))]
	inward := slices.Collect(flow.Point{Instr: call, Frame: end.frame}.Outward())
	slices.Reverse(inward)
	var points []flow.Point
	for p := range from.Outward() {
		points = append(points, p)
		if i := slices.IndexFunc(inward, func(q flow.Point) bool { return q.Frame == p.Frame }); i >= 0 {
			return append(points, inward[i:]...)
		}
	}
	return append(points, inward...)
}

func (s *search) frameOf(p flow.Point) stacks.Frame {
	fn, pos := p.Instr.Parent(), p.Instr.Pos()
	return stacks.Frame{Function: cmp.Or(s.seen[fn], checkout.Symbol(fn)), File: s.File(pos).Name, Line: s.Line(pos)}
}

func excerpt(text string, line int) (lines []report.SourceLine) {
	all := strings.Split(text, "\n")
	for n := max(1, line-around); n <= min(len(all), line+around); n++ {
		lines = append(lines, report.SourceLine{Line: n, Text: strings.TrimSuffix(all[n-1], "\r")})
	}
	return lines
}

// enclosing returns the syntax around a position, the innermost first.
func (p *program) enclosing(pos token.Pos) []ast.Node {
	file := p.File(pos)
	if file == nil {
		return nil
	}
	nodes, _ := astutil.PathEnclosingInterval(file.Syntax, pos, pos)
	return nodes
}

func innermost[T ast.Node](nodes []ast.Node) (found T, ok bool) {
	for _, n := range nodes {
		if found, ok = n.(T); ok {
			break
		}
	}
	return found, ok
}

// quote spells the code at an instruction for a sentence: the function that it calls, the map that it ranges over, or what it sets.
func (p *program) quote(instr ssa.Instruction) string {
	for _, n := range p.enclosing(instr.Pos()) {
		_, stores := instr.(*ssa.Store)
		switch n := n.(type) {
		case *ast.CallExpr:
			if !stores {
				return quoted(n.Fun)
			}
		case *ast.BinaryExpr:
			return quoted(n)
		case *ast.RangeStmt:
			return quoted(n.X)
		case *ast.KeyValueExpr:
			return quoted(n.Key)
		case *ast.IncDecStmt:
			return quoted(n.X)
		case *ast.AssignStmt:
			i := slices.IndexFunc(n.Lhs, func(e ast.Expr) bool { return e.End() > instr.Pos() })
			return quoted(n.Lhs[max(i, 0)])
		}
	}
	return "this line"
}

func quoted(e ast.Expr) string {
	text := types.ExprString(e)
	if selector, ok := e.(*ast.SelectorExpr); ok && len(text) > maxQuote {
		text = selector.Sel.Name
	}
	if runes := []rune(text); len(runes) > maxQuote {
		text = string(runes[:maxQuote]) + "…"
	}
	return "`" + strings.ReplaceAll(text, "`", `"`) + "`"
}

// field names the finding's field in a sentence.
func (s *search) field() string {
	if len(s.object.Fields) == 0 {
		return "the object"
	}
	return s.object.Fields[0]
}
