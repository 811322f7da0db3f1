// Package compat lets tests hold what releases have promised: that no public
// name vanishes, and that every stored format still opens. The promises are the
// files in testdata. .ci/freeze adds to them, and nothing rewrites them.
package compat

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func freezing() bool { return os.Getenv("CHURNCTL_FREEZE") != "" }

func testdata(t *testing.T, name string) string {
	root, err := os.Getwd()
	check(t, err)
	for !exists(filepath.Join(root, "go.mod")) && root != filepath.Dir(root) {
		root = filepath.Dir(root)
	}
	return filepath.Join(root, "internal", "compat", "testdata", name)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Names fails unless the names are exactly those in a list. A new name is added
// to the list by .ci/freeze, and one that is listed must stay.
func Names(t *testing.T, list string, names []string) {
	t.Helper()
	path := testdata(t, list+".txt")
	data, err := os.ReadFile(path)
	if !errors.Is(err, fs.ErrNotExist) {
		check(t, err)
	}
	promised := strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' || r == '\r' })
	if gone := without(promised, names); len(gone) > 0 {
		t.Fatalf("a release has promised these, so they must stay:\n%s", strings.Join(gone, "\n"))
	}
	added := without(names, promised)
	if len(added) == 0 {
		return
	}
	if !freezing() {
		t.Fatalf("these are new; once they are fit to be kept for ever, run .ci/freeze:\n%s", strings.Join(added, "\n"))
	}
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.WriteFile(path, []byte(strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), "\n")+"\n"), 0o644))
}

func without(names, others []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(others, name) })
}

// Format runs read on what write makes today, and on a copy of the fixture of
// each version up to the current one. A fixture is a folder that holds a file in
// the format, and beside it what that file must give.
func Format(t *testing.T, name string, current int, write, read func(t *testing.T, dir string)) {
	t.Helper()
	readCopy := func(from string) func(*testing.T) {
		return func(t *testing.T) {
			dir := t.TempDir()
			if err := os.CopyFS(dir, os.DirFS(from)); err != nil {
				t.Fatalf("%s is missing (%v); .ci/freeze makes the fixture of a new version", filepath.Base(from), err)
			}
			read(t, dir)
		}
	}
	fixture := func(version int) string { return testdata(t, fmt.Sprintf("%s-v%d", name, version)) }
	if exists(fixture(current + 1)) {
		t.Fatalf("the %s's version has gone back to %d", name, current)
	}
	today := t.TempDir()
	write(t, today)
	if t.Run("today", readCopy(today)) && freezing() && !exists(fixture(current)) {
		check(t, os.CopyFS(fixture(current), os.DirFS(today)))
	}
	for version := 1; version <= current; version++ {
		t.Run(fmt.Sprint("v", version), readCopy(fixture(version)))
	}
}
