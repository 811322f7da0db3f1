package checkout

import (
	"fmt"
	"go/ast"
	"go/parser"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/extract/stacks"
)

// closureName matches what the compiler adds to a function's name for the closures in it.
var closureName = regexp.MustCompile(`\.(func|gowrap|deferwrap)\d+|-range\d+`)

// Place is where a frame of the binary lies in the checkout.
type Place struct {
	// File is empty if the frame is not the checkout's.
	File string
	// Misfit says how the checkout differs from the binary there, if it does.
	Misfit string
}

// Locate holds a frame against the checkout. With calls, the frame is known to call another.
func (c *Checkout) Locate(f stacks.Frame, calls bool) Place {
	pkg := packageOf(f.Function)
	dir := c.dirOf(pkg)
	if dir == "" && pkg != "main" || !strings.HasSuffix(f.File, ".go") {
		return Place{}
	}
	var files []string
	if dir != "" {
		files = append(files, filepath.Join(dir, path.Base(f.File)))
	}
	// Package main has no import path, and an inlined closure bears that of its caller.
	goesByFile := pkg == "main" || closureName.MatchString(f.Function)
	if goesByFile {
		files = append(files, c.endingLike(f.File)...)
	}
	var first Place
	for _, file := range slices.DeleteFunc(files, func(file string) bool { return !isFile(file) }) {
		place := Place{file, c.misfit(file, f, calls)}
		if place.Misfit == "" {
			return place
		}
		if first.File == "" {
			first = place
		}
	}
	if first.File == "" && !goesByFile {
		return Place{files[0], fmt.Sprintf("the binary has %s in %s, and the checkout has no such file", stacks.Short(f.Function), path.Base(f.File))}
	}
	return first
}

// endingLike lists the paths in the checkout that end as the binary's path does, the longest first.
func (c *Checkout) endingLike(name string) (files []string) {
	for rest, more := name, true; more; _, rest, more = strings.Cut(rest, "/") {
		if filepath.IsLocal(rest) {
			files = append(files, filepath.Join(c.root, rest))
			for _, m := range c.modules {
				files = append(files, filepath.Join(m.dir, rest))
			}
		}
	}
	return files
}

func (c *Checkout) misfit(file string, f stacks.Frame, calls bool) string {
	syntax, ok := c.parsed[file]
	if !ok {
		// Loading reports what does not parse.
		syntax, _ = parser.ParseFile(c.fset, file, nil, parser.SkipObjectResolution)
		c.parsed[file] = syntax
	}
	if syntax == nil || f.Line == 0 {
		return ""
	}
	line := func(n ast.Node) (first, last int) {
		return c.fset.Position(n.Pos()).Line, c.fset.Position(n.End()).Line
	}
	covers := func(n ast.Node) bool { first, last := line(n); return first <= f.Line && f.Line <= last }
	names := strings.FieldsFunc(stacks.Short(f.Function), func(r rune) bool { return strings.ContainsRune(".()*[]-", r) })
	has := "no function"
	for _, declaration := range syntax.Decls {
		if !covers(declaration) {
			continue
		}
		function, isFunction := declaration.(*ast.FuncDecl)
		switch {
		case !isFunction && (slices.Contains(names, "init") || slices.Contains(names, "glob")):
			return ""
		case !isFunction:
		// Before Go 1.21, an inlined closure bore only its caller's name.
		case !slices.Contains(names, function.Name.Name) && (!closureName.MatchString(f.Function) || !inClosure(function, covers)):
			has = function.Name.Name
		case calls && !mayCall(function, covers):
			has = "no call"
		default:
			return ""
		}
	}
	return fmt.Sprintf("the binary has %s at %s:%d, where the checkout has %s", stacks.Short(f.Function), path.Base(f.File), f.Line, has)
}

func inClosure(function *ast.FuncDecl, onLine func(ast.Node) bool) bool {
	for n := range ast.Preorder(function) {
		if _, ok := n.(*ast.FuncLit); ok && onLine(n) {
			return true
		}
	}
	return false
}

// mayCall reports whether a line holds a call, or a way out of a function, which runs the deferred calls.
func mayCall(function *ast.FuncDecl, onLine func(ast.Node) bool) bool {
	for n := range ast.Preorder(function) {
		var at ast.Node
		switch n := n.(type) {
		case *ast.CallExpr:
			at = &ast.BadExpr{From: n.Pos(), To: n.Lparen}
		case *ast.RangeStmt:
			at = n.X
		case *ast.ReturnStmt:
			at = n
		case *ast.FuncDecl:
			at = &ast.BadExpr{From: n.End(), To: n.End()}
		case *ast.FuncLit:
			at = &ast.BadExpr{From: n.End(), To: n.End()}
		}
		if at != nil && onLine(at) {
			return true
		}
	}
	return false
}
