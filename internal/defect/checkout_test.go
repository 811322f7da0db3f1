package defect_test

import (
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/churnctl/churnctl/internal/extract/stacks"
	"github.com/churnctl/churnctl/internal/report"
)

type files map[string]string

// small is a checkout whose Sync, at line 15, sends a list in the order of a map. Its client is a stand-in, which loads at once.
var small = files{
	"go.mod": "module example.com/op\n\ngo 1.23\n\nrequire sigs.k8s.io/controller-runtime v0.1.0\n",
	"sync/sync.go": `package sync

import "sigs.k8s.io/controller-runtime/pkg/client"

type App struct {
	Parts []string ` + "`json:\"parts\"`" + `
}

// Sync writes the parts.
func Sync(c client.Client, parts map[string]string) error {
	app := &App{}
	for name, version := range parts {
		app.Parts = append(app.Parts, name+version)
	}
	return c.Update(app)
}
`,
	"vendor/modules.txt": "# sigs.k8s.io/controller-runtime v0.1.0\n## explicit; go 1.18\nsigs.k8s.io/controller-runtime/pkg/client\n",
	"vendor/sigs.k8s.io/controller-runtime/pkg/client/client.go": standInClient,
}

const standInClient = "package client\n\ntype Object any\n\ntype Client interface{ Update(Object) error }\n"

func (f files) with(changes files) files {
	changed := maps.Clone(f)
	maps.Copy(changed, changes)
	maps.DeleteFunc(changed, func(_, text string) bool { return text == "" })
	return changed
}

func (f files) under(dir string) files {
	moved := files{}
	for name, text := range f {
		moved[dir+"/"+name] = text
	}
	return moved
}

func (f files) edit(name, old, new string) files {
	return f.with(files{name: strings.Replace(f[name], old, new, 1)})
}

func (f files) write(t *testing.T) string {
	dir := t.TempDir()
	for name, text := range f {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func read(t *testing.T, dir string) files {
	found := files{}
	if err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := os.ReadFile(filepath.Join(dir, name))
		found[name] = string(text)
		return err
	}); err != nil {
		t.Fatal(err)
	}
	return found
}

func searchSmall(t *testing.T, dir string) report.Finding {
	r := &report.Report{
		Processes: []report.Process{{Pod: "op", Image: "registry.example:5000/op:v1.2.3"}},
		Findings: []report.Finding{{
			Cause: "unstable-order", Pod: "op", Fix: "Sort.", Call: "Update", Objects: []report.Object{{Kind: "App", Fields: []string{"parts"}}},
			RootCause: []stacks.Frame{{Function: "example.com/op/sync.Sync", File: "/build/sync/sync.go", Line: 15}},
		}},
	}
	find(t, r, dir)
	return r.Findings[0]
}

func TestCheckouts(t *testing.T) {
	// A setting of the user's must not make the go command write, and nothing may be fetched.
	t.Setenv("GOFLAGS", "-mod=mod")
	t.Setenv("GOTOOLCHAIN", "auto")
	t.Setenv("GOPROXY", "off")
	unvendored := small.with(files{"vendor/modules.txt": "", "vendor/sigs.k8s.io/controller-runtime/pkg/client/client.go": ""})
	for name, c := range map[string]struct {
		files files
		// dir is passed as the checkout. The defect is in file, or says is why there is none.
		dir, file, says string
	}{
		"vendored":      {files: small, file: "sync/sync.go"},
		"a subfolder":   {files: small, dir: "sync", file: "sync/sync.go"},
		"nested module": {files: small.under("operator").with(files{"go.mod": "module example.com\n"}), file: "operator/sync/sync.go"},
		"workspace": {file: "op/sync/sync.go", files: unvendored.edit("go.mod", "require sigs.k8s.io/controller-runtime v0.1.0", "").under("op").with(files{
			"go.work": "go 1.23\n\nuse ./op\nuse ./lib\n", "lib/go.mod": "module sigs.k8s.io/controller-runtime\n\ngo 1.23\n", "lib/pkg/client/client.go": standInClient,
		})},
		"requires a sibling": {file: "sync/sync.go", files: unvendored.with(files{
			"lib/go.mod": "module sigs.k8s.io/controller-runtime\n\ngo 1.23\n", "lib/pkg/client/client.go": standInClient,
		})},
		"asks for a toolchain": {files: small.edit("go.mod", "go 1.23\n", "go 1.23\ntoolchain go1.999.0\n"), file: "sync/sync.go"},
		"has cgo": {file: "sync/sync.go", files: small.with(files{
			"sync/c.go": "package sync\n\n// #error The C compiler was run.\nimport \"C\"\n\n//go:generate touch generated\n",
		})},
		"renames its lines": {files: small.edit("sync/sync.go", "c.Update(app)\n}\n", "c.Update(app)\n}\n\n//line /elsewhere.go:1\nvar _ = 1\n"), file: "sync/sync.go"},

		"needs a later Go": {files: small.edit("go.mod", "go 1.23", "go 1.999"), says: "did not load: go: go.mod requires go >= 1.999"},
		"lacks a module":   {files: unvendored, says: "missing go.sum entry"},
		"does not compile": {files: small.edit("sync/sync.go", "name+version", "name+version+1"), says: "did not load: sync/sync.go:13"},
		"has no module":    {files: files{"README": "Not Go."}, says: "no go.mod"},
		"another program":  {files: small.edit("go.mod", "example.com/op", "example.com/other"), says: "has no package example.com/op/sync"},
		"a shifted line":   {files: small.edit("sync/sync.go", "// Sync", "//\n// Sync"), says: "where the checkout has no call. Check out `v1.2.3`"},
		"another function": {files: small.edit("sync/sync.go", "func Sync", "func Run"), says: "sync.Sync at sync.go:15, where the checkout has Run"},
		"a missing file":   {files: small.with(files{"sync/sync.go": ""}), says: "no such file"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := c.files.write(t)
			f := searchSmall(t, filepath.Join(dir, c.dir))
			if c.file == "" && (len(f.Defects) > 0 || f.Fix != "Sort." || !strings.Contains(f.NoDefect, c.says)) {
				t.Errorf("defects %v, fix %q and %q; want none, since %q", f.Defects, f.Fix, f.NoDefect, c.says)
			}
			if want := (stacks.Frame{Function: "example.com/op/sync.Sync", File: c.file, Line: 12}); c.file != "" && (len(f.Defects) == 0 || f.Defects[0].Frame != want) {
				t.Errorf("defects %v (%s), want %v", f.Defects, f.NoDefect, want)
			}
			if !maps.Equal(read(t, dir), c.files) {
				t.Error("the checkout has changed")
			}
		})
	}
}

func TestRepairAppliesAndCures(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"1.20", "1.23"} {
		t.Run(version, func(t *testing.T) {
			dir := small.edit("go.mod", "1.23", version).write(t)
			diff := searchSmall(t, dir).Defects[0].Diff
			if strings.Contains(diff, "slices.Sorted") != (version == "1.23") {
				t.Errorf("the diff does not suit the version:\n%s", diff)
			}
			apply := exec.CommandContext(t.Context(), "git", "apply")
			apply.Dir, apply.Stdin = dir, strings.NewReader(diff)
			if out, err := apply.CombinedOutput(); err != nil {
				t.Fatalf("%v: %s\n%s", err, out, diff)
			}
			// With no stack, all writes are searched, and a package that does not compile is named.
			r := &report.Report{Findings: []report.Finding{{Cause: "unstable-order", Objects: []report.Object{{Fields: []string{"parts"}}}}}}
			if find(t, r, dir); !strings.HasSuffix(r.Findings[0].NoDefect, "No stack showed where to start.") {
				t.Errorf("after the repair: %v %s", r.Findings[0].Defects, r.Findings[0].NoDefect)
			}
		})
	}
}

func TestNoRepairWhereItsNamesAreTaken(t *testing.T) {
	t.Parallel()
	f := searchSmall(t, small.with(files{"sync/maps.go": "package sync\n\nvar maps int\n"}).write(t))
	if len(f.Defects) != 1 || f.Defects[0].Diff != "" {
		t.Errorf("defects %v, want one without a diff", f.Defects)
	}
}
