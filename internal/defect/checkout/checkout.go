// Package checkout reads an operator's source: it finds its modules, holds them against the
// binary's stacks, and builds their SSA form. It runs nothing of the checkout and never writes to it.
package checkout

import (
	"cmp"
	"errors"
	"go/ast"
	"go/token"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/churnctl/churnctl/internal/extract/stacks"
)

// Checkout is a folder of Go modules.
type Checkout struct {
	root string
	// modules come outermost first.
	modules []module
	fset    *token.FileSet
	parsed  map[string]*ast.File
}

type module struct{ path, dir string }

// Open finds the modules in dir, and the one around it.
func Open(dir string) (*Checkout, error) {
	root, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if root, err = filepath.EvalSymlinks(root); err != nil {
		return nil, err
	}
	if around := findAbove(root, "go.mod"); around != "" && holdsGo(root) {
		root = filepath.Dir(around)
	}
	c := &Checkout{root: root, fset: token.NewFileSet(), parsed: map[string]*ast.File{}}
	err = filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return nil // What cannot be read holds no module that could be loaded.
		case entry.IsDir() && name != root && isIgnored(entry.Name()):
			return filepath.SkipDir
		case entry.Name() == "go.mod" && entry.Type().IsRegular():
			data, err := os.ReadFile(name)
			if declared := modfile.ModulePath(data); declared != "" {
				c.modules = append(c.modules, module{declared, filepath.Dir(name)})
			}
			return err
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if len(c.modules) == 0 {
		return nil, errors.New("it holds no go.mod that names a module")
	}
	slices.SortStableFunc(c.modules, func(a, b module) int { return cmp.Compare(len(a.dir), len(b.dir)) })
	return c, nil
}

// isIgnored knows the folders in which the go command looks for no package.
func isIgnored(folder string) bool {
	return folder == "vendor" || folder == "testdata" || strings.HasPrefix(folder, ".") || strings.HasPrefix(folder, "_")
}

// holdsGo reports whether there is a Go file in dir or below it, outside any module of its own.
func holdsGo(dir string) bool {
	entries, _ := os.ReadDir(dir)
	if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == "go.mod" }) {
		return false
	}
	return slices.ContainsFunc(entries, func(e fs.DirEntry) bool {
		return strings.HasSuffix(e.Name(), ".go") || e.IsDir() && holdsGo(filepath.Join(dir, e.Name()))
	})
}

// findAbove returns the nearest file of that name in dir or above it.
func findAbove(dir, name string) string {
	for ; ; dir = filepath.Dir(dir) {
		if file := filepath.Join(dir, name); isFile(file) {
			return file
		}
		if dir == filepath.Dir(dir) {
			return ""
		}
	}
}

func isFile(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.Mode().IsRegular()
}

// packageOf returns the import path in a symbol, in which the linker has escaped the last element's dots.
func packageOf(symbol string) string { return strings.ReplaceAll(stacks.Package(symbol), "%2e", ".") }

// dirOf returns the folder of a package of the checkout, or nothing for another's.
func (c *Checkout) dirOf(importPath string) (dir string) {
	longest := 0
	for _, m := range c.modules {
		if rest, ok := strings.CutPrefix(importPath+"/", m.path+"/"); ok && len(m.path) > longest && filepath.IsLocal("./"+rest) {
			dir, longest = filepath.Join(m.dir, rest), len(m.path)
		}
	}
	return dir
}

// moduleOf returns the innermost module around a file of the checkout, and the import path of the file's package.
func (c *Checkout) moduleOf(file string) (module, string) {
	for _, m := range slices.Backward(c.modules) {
		if rest, err := filepath.Rel(m.dir, filepath.Dir(file)); err == nil && filepath.IsLocal(rest) {
			return m, path.Join(m.path, filepath.ToSlash(rest))
		}
	}
	return module{}, ""
}
