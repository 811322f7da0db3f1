package checkout

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
	"golang.org/x/tools/go/packages"

	"github.com/churnctl/churnctl/internal/extract/stacks"
)

// inert overrides each setting by which the go command would run something that the checkout names, or write to it.
var inert = []string{
	"GOTOOLCHAIN=local", "CGO_ENABLED=0", "GOFLAGS=-buildvcs=false", "GOVCS=*:off", "GOPACKAGESDRIVER=off", "GO111MODULE=on", "GOOS=linux",
}

// list asks the go command for the files and imports of the packages that the frames lie in. It compiles nothing.
func (c *Checkout) list(ctx context.Context, frames []stacks.Frame) ([]*packages.Package, error) {
	if _, err := exec.LookPath("go"); err != nil {
		return nil, errors.New("reading it needs the `go` command, which is not on the PATH")
	}
	home, patterns := c.roots(frames)
	scratch, err := os.MkdirTemp("", "churnctl-source-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	workspace, err := c.writeWorkspace(home, scratch)
	if err != nil {
		return nil, err
	}
	roots, err := packages.Load(&packages.Config{
		Context: ctx,
		Mode:    packages.NeedName | packages.NeedFiles | packages.NeedImports | packages.NeedDeps | packages.NeedModule,
		Dir:     home.dir,
		Env:     slices.Concat(os.Environ(), inert, []string{"GOWORK=" + workspace}),
	}, patterns...)
	if err != nil {
		// The library puts the exit status before the go command's own words.
		_, words, found := strings.Cut(err.Error(), "stderr: ")
		if found {
			err = errors.New(strings.Join(strings.Fields(words), " "))
		}
		return nil, err
	}
	if len(roots) == 0 {
		return nil, fmt.Errorf("the go command finds no package in module %s", home.path)
	}
	return roots, nil
}

// roots returns the module that the binary was built in, and the packages to load.
func (c *Checkout) roots(frames []stacks.Frame) (home module, patterns []string) {
	votes, paths := map[module]int{}, map[string]bool{}
	for _, f := range frames {
		if place := c.Locate(f, false); place.File != "" && place.Misfit == "" {
			m, importPath := c.moduleOf(place.File)
			paths[importPath] = true
			votes[m]++
			if packageOf(f.Function) == "main" {
				votes[m] += len(frames)
			}
		}
	}
	home = slices.MaxFunc(c.modules, func(a, b module) int { return votes[a] - votes[b] })
	delete(paths, "")
	if len(paths) == 0 {
		return home, []string{"./..."}
	}
	for _, importPath := range slices.Sorted(maps.Keys(paths)) {
		patterns = append(patterns, "pattern="+importPath)
	}
	return home, patterns
}

// writeWorkspace returns the value of GOWORK for a module. That is a file of our own, since the go command writes a go.work.sum beside it.
func (c *Checkout) writeWorkspace(home module, scratch string) (string, error) {
	work, err := workspaceOf(home)
	if work == nil && err == nil {
		work, err = c.withSiblings(home)
	}
	if work == nil || err != nil {
		return "off", err
	}
	work.Cleanup()
	name := filepath.Join(scratch, "go.work")
	return name, os.WriteFile(name, modfile.Format(work.Syntax), 0o600)
}

// withSiblings returns a workspace that takes the checkout's other modules from the checkout, which is what the stacks were
// held against, where a module asks for a published version of them. It is nil if there are none.
func (c *Checkout) withSiblings(home module) (*modfile.WorkFile, error) {
	name := filepath.Join(home.dir, "go.mod")
	data, err := os.ReadFile(name)
	if err != nil {
		return nil, err
	}
	mod, err := modfile.Parse(name, data, nil)
	if err != nil || mod.Go == nil || isFile(filepath.Join(home.dir, "vendor", "modules.txt")) {
		return nil, err
	}
	work := &modfile.WorkFile{Syntax: &modfile.FileSyntax{}}
	err = errors.Join(work.AddGoStmt(mod.Go.Version), work.AddUse(home.dir, ""))
	for _, m := range c.modules {
		required := slices.ContainsFunc(mod.Require, func(r *modfile.Require) bool { return r.Mod.Path == m.path })
		replaced := slices.ContainsFunc(mod.Replace, func(r *modfile.Replace) bool { return r.Old.Path == m.path })
		if required && !replaced {
			err = errors.Join(err, work.AddReplace(m.path, "", m.dir, ""))
		}
	}
	if len(work.Replace) == 0 {
		return nil, err
	}
	return work, err
}

// workspaceOf returns the workspace that a module belongs to, with absolute paths, or nil.
func workspaceOf(home module) (*modfile.WorkFile, error) {
	original := findAbove(home.dir, "go.work")
	if original == "" {
		return nil, nil
	}
	data, err := os.ReadFile(original)
	if err != nil {
		return nil, err
	}
	work, err := modfile.ParseWork(original, data, nil)
	if err != nil {
		return nil, err
	}
	absolute := func(dir string) string {
		if filepath.IsAbs(dir) {
			return dir
		}
		return filepath.Join(filepath.Dir(original), dir)
	}
	var uses []*modfile.Use
	for _, use := range work.Use {
		uses = append(uses, &modfile.Use{Path: absolute(use.Path)})
	}
	if !slices.ContainsFunc(uses, func(use *modfile.Use) bool { return use.Path == home.dir }) {
		return nil, nil
	}
	work.SetUse(uses)
	for _, r := range slices.Clone(work.Replace) {
		if modfile.IsDirectoryPath(r.New.Path) {
			err = errors.Join(err, work.AddReplace(r.Old.Path, r.Old.Version, absolute(r.New.Path), ""))
		}
	}
	return work, err
}
