// Package compat lets tests hold what releases have promised: that no documented
// name vanishes, and that every stored format still opens. The promises are the
// files in testdata, which nothing rewrites.
package compat

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/churnctl/churnctl/internal/testutil"
)

func testdata(t *testing.T, name string) string {
	return filepath.Join(testutil.Root(t), "internal", "testutil", "compat", "testdata", name)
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

// Names fails if one of the released names in a list is gone. New names are free.
func Names(t *testing.T, list string, names []string) {
	t.Helper()
	data, err := os.ReadFile(testdata(t, list+".txt"))
	check(t, err)
	promised := strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' || r == '\r' })
	if len(promised) == 0 {
		t.Fatalf("the list %s is empty", list)
	}
	if gone := without(promised, names); len(gone) > 0 {
		t.Fatalf("a release has promised these, so they must stay:\n%s", strings.Join(gone, "\n"))
	}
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
				t.Fatalf("%s is missing (%v); to make the fixture of a new version, run this test with CHURNCTL_NEW_FIXTURE=1", filepath.Base(from), err)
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
	makeFixture := os.Getenv("CHURNCTL_NEW_FIXTURE") != "" && !exists(fixture(current))
	if t.Run("today", readCopy(today)) && makeFixture {
		check(t, os.CopyFS(fixture(current), os.DirFS(today)))
	}
	for version := 1; version <= current; version++ {
		t.Run(fmt.Sprint("v", version), readCopy(fixture(version)))
	}
}
