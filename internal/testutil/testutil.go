// Package testutil holds what the tests of several packages share.
package testutil

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// Root returns the project's folder.
func Root(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	t.Fatal("no go.mod above the test's folder")
	return ""
}

// patience is long, since the machine may be busy and no test asserts on speed.
const patience = 3 * time.Minute

// Eventually waits until a condition holds that is cheap to test.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting: ", what)
		}
	}
}

// Retry repeats a check until it passes. It pauses long enough for one that runs a program.
func Retry(t testing.TB, check func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
		time.Sleep(400 * time.Millisecond)
	}
}

// Need is Program for each of several.
func Need(t testing.TB, programs ...string) {
	t.Helper()
	for _, program := range programs {
		Program(t, program)
	}
}

// Program finds the first of the names. Its absence fails in CI, and skips elsewhere.
func Program(t testing.TB, names ...string) string {
	t.Helper()
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	if os.Getenv("CI") == "" {
		t.Skipf("install one of %q", names)
	}
	t.Fatalf("install one of %q", names)
	return ""
}

// Recordings returns the paths that match the patterns in the folder of recorded operators, which
// lies beside the project. Without that folder the test is skipped, and says so. With it, a pattern
// that matches nothing fails the test, so that none passes by having nothing to check.
func Recordings(t testing.TB, patterns ...string) (paths []string) {
	t.Helper()
	shared := filepath.Join(Root(t), "..", "shared")
	if _, err := os.Stat(shared); err != nil {
		fmt.Fprintf(os.Stderr, "SKIPPED %s: it needs the recordings in %s\n", t.Name(), shared)
		t.Skip("no recordings")
	}
	for _, pattern := range patterns {
		matches, err := filepath.Glob(filepath.Join(shared, pattern))
		if err != nil || len(matches) == 0 {
			t.Fatalf("no recording matches %s in %s (%v)", pattern, shared, err)
		}
		paths = append(paths, matches...)
	}
	return paths
}
