package checkout

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"
	"golang.org/x/tools/go/ssa"

	"github.com/churnctl/churnctl/internal/extract/stacks"
)

// Program is the code that was read whole.
type Program struct {
	SSA *ssa.Program
	// Functions holds every function with a body, closures too, in the order of the source.
	Functions []*ssa.Function
	// Problems holds an error for each of the checkout's packages that was left out.
	Problems []error

	checkout *Checkout
	files    map[*token.File]*File
	byName   map[string]*File
}

// File is a source file that was read whole.
type File struct {
	// Name is the path below the checkout or, for a file elsewhere, below the import path. Path is that on the disk.
	Name, Path string
	// Own says that it is the operator's, and not a library's.
	Own     bool
	Syntax  *ast.File
	Package *packages.Package

	functions []*ssa.Function
}

func keyOf(importPath, file string) string {
	return importPath + "/" + path.Base(filepath.ToSlash(file))
}

// fileKey names a frame's file in a way that holds wherever the go command finds its package.
func (c *Checkout) fileKey(f stacks.Frame) string {
	importPath := packageOf(f.Function)
	if file := c.Locate(f, false).File; file != "" {
		_, importPath = c.moduleOf(file)
	}
	return keyOf(importPath, f.File)
}

func (p *Program) add(pkg *packages.Package) {
	for _, syntax := range pkg.Syntax {
		tokens := p.SSA.Fset.File(syntax.FileStart)
		key := keyOf(pkg.PkgPath, tokens.Name())
		file := &File{Name: key, Path: tokens.Name(), Own: p.checkout.dirOf(pkg.PkgPath) != "", Syntax: syntax, Package: pkg}
		if below, err := filepath.Rel(p.checkout.root, file.Path); err == nil && filepath.IsLocal(below) {
			file.Name = filepath.ToSlash(below)
		}
		p.files[tokens], p.byName[key] = file, file
		for _, declaration := range syntax.Decls {
			if function, ok := declaration.(*ast.FuncDecl); ok {
				p.addFunction(p.SSA.FuncValue(pkg.TypesInfo.Defs[function.Name].(*types.Func)))
			}
		}
	}
	p.addFunction(p.SSA.Package(pkg.Types).Func("init"))
}

func (p *Program) addFunction(fn *ssa.Function) {
	if fn == nil || fn.Blocks == nil {
		return
	}
	p.Functions = append(p.Functions, fn)
	if syntax := fn.Syntax(); syntax != nil {
		file := p.File(syntax.Pos())
		file.functions = append(file.functions, fn)
	}
	for _, closure := range fn.AnonFuncs {
		p.addFunction(closure)
	}
}

// File returns the file of a position, or nil if it was not read whole.
func (p *Program) File(pos token.Pos) *File { return p.files[p.SSA.Fset.File(pos)] }

// Line ignores //line comments, by which a checkout could name any file.
func (p *Program) Line(pos token.Pos) int { return p.SSA.Fset.PositionFor(pos, false).Line }

// Function returns the function that a frame lies in, or nil.
func (p *Program) Function(f stacks.Frame) (found *ssa.Function) {
	file := p.byName[p.checkout.fileKey(f)]
	if file == nil {
		return nil
	}
	for _, fn := range file.functions {
		first, last := p.Line(fn.Syntax().Pos()), p.Line(fn.Syntax().End())
		switch {
		case f.Line == 0 && Symbol(fn) == f.Function:
			return fn
		case f.Line < first || f.Line > last:
		// The line on which a closure starts mostly holds the call that it is passed to.
		case found == nil, closureName.MatchString(f.Function) && (found.Parent() == nil || f.Line > first):
			found = fn
		}
	}
	return found
}

// Symbol spells a function as pprof does where it was not inlined.
func Symbol(fn *ssa.Function) string {
	if parent := fn.Parent(); parent != nil {
		isLoopBody := func(f *ssa.Function) bool { _, is := f.Syntax().(*ast.RangeStmt); return is }
		alike := slices.DeleteFunc(slices.Clone(parent.AnonFuncs), func(f *ssa.Function) bool { return isLoopBody(f) != isLoopBody(fn) })
		format := "%s.func%d"
		if isLoopBody(fn) {
			format = "%s-range%d"
		} else if parent.Parent() != nil {
			format = "%s.%d"
		}
		return fmt.Sprintf(format, Symbol(parent), slices.Index(alike, fn)+1)
	}
	folder, last := path.Split(fn.Pkg.Pkg.Path())
	pkg := folder + strings.ReplaceAll(last, ".", "%2e")
	if fn.Pkg.Pkg.Name() == "main" {
		pkg = "main"
	}
	generic := ""
	if fn.TypeParams().Len() > 0 {
		generic = "[...]"
	}
	receiver := fn.Signature.Recv()
	if receiver == nil {
		return pkg + "." + fn.Name() + generic
	}
	if pointer, ok := types.Unalias(receiver.Type()).(*types.Pointer); ok {
		return fmt.Sprintf("%s.(*%s%s).%s", pkg, types.Unalias(pointer.Elem()).(*types.Named).Obj().Name(), generic, fn.Name())
	}
	return fmt.Sprintf("%s.%s%s.%s", pkg, types.Unalias(receiver.Type()).(*types.Named).Obj().Name(), generic, fn.Name())
}

// Names reports whether a frame's symbol can be that of fn, and not of a closure that starts on the same line.
func Names(f stacks.Frame, fn *ssa.Function) bool {
	return closureName.MatchString(f.Function) == (fn.Parent() != nil)
}
