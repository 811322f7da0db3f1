package defect

import (
	"fmt"
	"go/ast"
	"go/format"
	"go/parser"
	"go/token"
	"go/types"
	"go/version"
	pathpkg "path"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"
	"golang.org/x/tools/go/ast/astutil"

	"github.com/churnctl/churnctl/internal/defect/checkout"
)

// source is a file that is to be repaired, in memory.
type source struct {
	*checkout.File
	text string
	// around is the syntax around the defect, the innermost first.
	around []ast.Node
}

// edit replaces a stretch of the file with text that needs some packages.
type edit struct {
	from, to token.Pos
	text     string
	imports  []string
}

func (s *source) offset(pos token.Pos) int { return int(pos - s.Syntax.FileStart) }
func (s *source) spell(n ast.Node) string  { return s.text[s.offset(n.Pos()):s.offset(n.End())] }

// lookup returns what a name means at a position, or nil if it is free.
func (s *source) lookup(name string, pos token.Pos) types.Object {
	_, object := s.Package.Types.Scope().Innermost(pos).LookupParent(name, pos)
	return object
}

// diff returns nothing where an edit would clash with the names around it.
func (s *source) diff(edits []edit) string {
	if len(edits) == 0 {
		return ""
	}
	text := s.text
	var imports []string
	for _, e := range slices.Backward(edits) {
		for _, path := range e.imports {
			object := s.lookup(pathpkg.Base(path), e.from)
			if name, ok := object.(*types.PkgName); object != nil && (!ok || name.Imported().Path() != path) {
				return ""
			}
		}
		text, imports = text[:s.offset(e.from)]+e.text+text[s.offset(e.to):], append(imports, e.imports...)
	}
	fset := token.NewFileSet()
	syntax, err := parser.ParseFile(fset, s.Name, text, parser.ParseComments|parser.SkipObjectResolution)
	if err != nil {
		return ""
	}
	for _, path := range imports {
		astutil.AddImport(fset, syntax, path)
	}
	var repaired strings.Builder
	if format.Node(&repaired, fset, syntax) != nil {
		return ""
	}
	unified := diff.Diff("a/"+s.Name, []byte(s.text), "b/"+s.Name, []byte(repaired.String()))
	_, withoutCommand, _ := strings.Cut(string(unified), "\n")
	return withoutCommand
}

// rangeInOrder makes a loop over a map take its keys in order.
func rangeInOrder(s *source) []edit {
	loop, ok := innermost[*ast.RangeStmt](s.around)
	if !ok || loop.Tok != token.DEFINE || !isVariable(loop.X) {
		return nil
	}
	ranged, ok := s.Package.TypesInfo.TypeOf(loop.X).Underlying().(*types.Map)
	if !ok {
		return nil
	}
	if key, ok := ranged.Key().Underlying().(*types.Basic); !ok || key.Info()&types.IsOrdered == 0 {
		return nil
	}
	m, key, value := s.spell(loop.X), s.spell(loop.Key), ""
	if key == "_" {
		if key = "key"; strings.Contains(s.spell(loop), key) {
			return nil
		}
	}
	if loop.Value != nil && s.spell(loop.Value) != "_" {
		value = fmt.Sprintf("\n%s := %s[%s]", s.spell(loop.Value), m, key)
	}
	head := edit{from: loop.For, to: loop.Body.Lbrace + 1}
	_, labelled := s.around[slices.Index(s.around, ast.Node(loop))+1].(*ast.LabeledStmt)
	switch {
	case version.Compare(s.Package.TypesInfo.FileVersions[s.Syntax], "go1.23") >= 0:
		head.text, head.imports = fmt.Sprintf("for _, %s := range slices.Sorted(maps.Keys(%s)) {%s", key, m, value), []string{"maps", "slices"}
	case types.Identical(ranged.Key(), types.Typ[types.String]) && !labelled && !strings.Contains(s.text, "sortedKeys"):
		head.text, head.imports = fmt.Sprintf(`sortedKeys := make([]string, 0, len(%[2]s))
			for %[1]s := range %[2]s {
				sortedKeys = append(sortedKeys, %[1]s)
			}
			sort.Strings(sortedKeys)
			for _, %[1]s := range sortedKeys {%[3]s`, key, m, value), []string{"sort"}
	default:
		return nil
	}
	return []edit{head}
}

// isVariable reports whether an expression can be evaluated twice.
func isVariable(e ast.Expr) bool {
	if selector, ok := e.(*ast.SelectorExpr); ok {
		return isVariable(selector.X)
	}
	_, ok := e.(*ast.Ident)
	return ok
}

// declareAnew turns an assignment at the top level of a closure into a declaration.
func declareAnew(s *source) []edit {
	assignment, ok := innermost[*ast.AssignStmt](s.around)
	closure, inClosure := innermost[*ast.FuncLit](s.around)
	if !ok || !inClosure || assignment.Tok != token.ASSIGN || len(assignment.Lhs) != 1 || !slices.Contains(closure.Body.List, ast.Stmt(assignment)) {
		return nil
	}
	name, ok := assignment.Lhs[0].(*ast.Ident)
	for n := range ast.Preorder(closure.Body) {
		if use, is := n.(*ast.Ident); ok && is && use.Pos() > assignment.End() && use.Name == name.Name {
			return []edit{{from: assignment.TokPos, to: assignment.TokPos + 1, text: ":="}}
		}
	}
	return nil
}
