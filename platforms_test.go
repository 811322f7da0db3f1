package churnctl_test

import (
	"cmp"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"strings"
	"testing"
)

// The module is type-checked for each system, since compiling client-go for one takes minutes.
func TestOtherSystemsBuild(t *testing.T) {
	for _, platform := range []string{"linux/arm64", "darwin/arm64", "windows/amd64"} {
		t.Run(platform, func(t *testing.T) { typeCheck(t, platform) })
	}
}

var (
	positions = token.NewFileSet()
	parsed    = map[string]*ast.File{}
)

type importerFunc func(path string) (*types.Package, error)

func (f importerFunc) Import(path string) (*types.Package, error) { return f(path) }

// typeCheck checks the module's packages, and the declarations of all that they import.
func typeCheck(t *testing.T, platform string) {
	goos, goarch, _ := strings.Cut(platform, "/")
	checked := map[string]*types.Package{"unsafe": types.Unsafe}
	for _, p := range goList(t, "-deps", "GOOS="+goos, "GOARCH="+goarch, "CGO_ENABLED=0") {
		if checked[p.ImportPath] != nil {
			continue
		}
		ours := strings.HasPrefix(p.ImportPath, module)
		var files []*ast.File
		for _, name := range p.GoFiles {
			files = append(files, parse(t, filepath.Join(p.Dir, name), ours))
		}
		config := types.Config{
			IgnoreFuncBodies: !ours,
			Sizes:            types.SizesFor("gc", goarch),
			Error:            func(err error) { t.Error(err) },
			Importer: importerFunc(func(path string) (*types.Package, error) {
				return checked[cmp.Or(p.ImportMap[path], path)], nil
			}),
		}
		checked[p.ImportPath], _ = config.Check(p.ImportPath, positions, files, nil) // Error has heard of it.
	}
}

func parse(t *testing.T, path string, bodies bool) *ast.File {
	if parsed[path] != nil {
		return parsed[path]
	}
	file, err := parser.ParseFile(positions, path, nil, parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	for _, decl := range file.Decls {
		// They would take most of the memory.
		if f, ok := decl.(*ast.FuncDecl); ok && !bodies && f.Body != nil {
			f.Body.List = nil
		}
	}
	parsed[path] = file
	return file
}
