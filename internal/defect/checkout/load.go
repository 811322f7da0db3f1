package checkout

import (
	"context"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/tools/go/packages"
	"golang.org/x/tools/go/ssa"

	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/extract/stacks"
)

// helperBytes is the most source that a library may have to be read as a helper of the operator's.
const helperBytes = 200 << 10

// unit is a package on its way through the type checker.
type unit struct {
	*packages.Package
	// whole says that its functions' bodies are read. Of all other packages, the declarations are enough.
	whole bool
	done  chan struct{}
	// problem is the first error in a whole package.
	problem error
}

// Load reads the packages of the frames, with all that they import. It needs no build cache.
// The packages of the frames in paths are read whole even if they are a library's.
func (c *Checkout) Load(ctx context.Context, frames, paths []stacks.Frame, progress func(string)) (*Program, error) {
	progress("Listing the checkout's packages, and downloading the modules that are missing")
	roots, err := c.list(ctx, frames)
	if err != nil {
		return nil, err
	}
	units, byPackage := []*unit{}, map[*packages.Package]*unit{}
	for p := range packages.Postorder(roots) {
		u := &unit{Package: p, done: make(chan struct{})}
		units, byPackage[p] = append(units, u), u
	}
	c.chooseWhole(units, byPackage, paths)

	progress(fmt.Sprintf("Reading %d packages", len(units)))
	fset, workers := token.NewFileSet(), make(chan struct{}, runtime.GOMAXPROCS(0))
	var all sync.WaitGroup
	for _, u := range units {
		all.Go(func() {
			defer close(u.done)
			for _, imported := range u.Imports {
				<-byPackage[imported].done
			}
			workers <- struct{}{}
			if ctx.Err() == nil {
				u.check(fset)
			}
			<-workers
		})
	}
	if all.Wait(); ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return c.build(fset, units, paths)
}

// chooseWhole picks the checkout's packages, those on the paths, and the small libraries that handle API objects for them.
func (c *Checkout) chooseWhole(units []*unit, byPackage map[*packages.Package]*unit, paths []stacks.Frame) {
	for _, u := range units {
		own := c.dirOf(u.PkgPath) != ""
		onPath := slices.ContainsFunc(paths, func(f stacks.Frame) bool { return packageOf(f.Function) == u.PkgPath })
		u.whole = u.whole || onPath || own && !code.IsLibrary(u.PkgPath)
		for _, imported := range u.Imports {
			if own && !code.IsLibrary(imported.PkgPath) && isHelper(imported) {
				byPackage[imported].whole = true
			}
		}
	}
}

func isHelper(p *packages.Package) bool {
	if p.Imports["k8s.io/apimachinery/pkg/apis/meta/v1"] == nil {
		return false
	}
	var size int64
	for _, file := range p.GoFiles {
		if info, err := os.Stat(file); err == nil {
			size += info.Size()
		}
	}
	return size <= helperBytes
}

// Import returns a package that has been checked.
func (u *unit) Import(path string) (*types.Package, error) {
	imported := u.Imports[path]
	switch {
	case path == "unsafe":
		return types.Unsafe, nil
	case imported == nil:
		return nil, errors.New("the go command does not list it")
	case len(imported.GoFiles) == 0 && len(imported.Errors) > 0:
		return nil, errors.New(strings.Join(strings.Fields(imported.Errors[0].Msg), " "))
	}
	return imported.Types, nil
}

func (u *unit) check(fset *token.FileSet) {
	note := func(err error) {
		if u.problem == nil && u.whole {
			u.problem = err
		}
	}
	if len(u.GoFiles) == 0 && len(u.Errors) > 0 {
		note(u.Errors[0])
	}
	var files []*ast.File
	for _, name := range u.GoFiles {
		file, err := parser.ParseFile(fset, name, nil, parser.SkipObjectResolution)
		if note(err); file != nil {
			files = append(files, file)
		}
	}
	config := types.Config{Importer: u, IgnoreFuncBodies: !u.whole, Error: note, Sizes: types.SizesFor("gc", "amd64")}
	if u.whole {
		// The version decides whether each turn of a loop has its own variable.
		if u.Module != nil && u.Module.GoVersion != "" {
			config.GoVersion = "go" + u.Module.GoVersion
		}
		u.Syntax, u.TypesInfo = files, &types.Info{
			Types:        map[ast.Expr]types.TypeAndValue{},
			Defs:         map[*ast.Ident]types.Object{},
			Uses:         map[*ast.Ident]types.Object{},
			Implicits:    map[ast.Node]types.Object{},
			Instances:    map[*ast.Ident]types.Instance{},
			Scopes:       map[ast.Node]*types.Scope{},
			Selections:   map[*ast.SelectorExpr]*types.Selection{},
			FileVersions: map[*ast.File]string{},
		}
	}
	u.Types = types.NewPackage(u.PkgPath, u.Name)
	_ = types.NewChecker(&config, fset, u.Types, u.TypesInfo).Files(files) // note has seen each error.
}

// build makes the SSA form. A package with errors is left out, as one that needs cgo may be, unless a path leads through it.
func (c *Checkout) build(fset *token.FileSet, units []*unit, paths []stacks.Frame) (*Program, error) {
	p := &Program{SSA: ssa.NewProgram(fset, 0), checkout: c, files: map[*token.File]*File{}, byName: map[string]*File{}}
	p.SSA.CreatePackage(types.Unsafe, nil, nil, true)
	var whole []*unit
	for _, u := range units {
		if u.problem != nil && c.dirOf(u.PkgPath) != "" {
			problem := errors.New(strings.ReplaceAll(u.problem.Error(), c.root+string(os.PathSeparator), ""))
			if slices.ContainsFunc(paths, func(f stacks.Frame) bool { return c.fileKey(f) == keyOf(u.PkgPath, f.File) }) {
				return nil, problem
			}
			p.Problems = append(p.Problems, problem)
		}
		if u.whole && u.problem == nil {
			whole = append(whole, u)
			p.SSA.CreatePackage(u.Types, u.Syntax, u.TypesInfo, true)
		} else if u.PkgPath != "unsafe" {
			p.SSA.CreatePackage(u.Types, nil, nil, true)
		}
	}
	for _, u := range whole {
		if err := buildPackage(p.SSA.Package(u.Types)); err != nil {
			return nil, err
		}
		p.add(u.Package)
	}
	return p, nil
}

// buildPackage turns a panic into an error. The builder meets with one where a library's types did not check.
func buildPackage(pkg *ssa.Package) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("package %s uses types that did not load: %v", pkg.Pkg.Path(), cause)
		}
	}()
	pkg.Build()
	return nil
}
