package bolt

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
)

func TestRestoreReplacesADatabaseOnlyWithASoundOne(t *testing.T) {
	f := newFixture(t, Options{})
	early, late := noise(seeded(1), epoch, "p", 200_000), noise(seeded(2), epoch+1, "p", 1000)
	f.add(early)
	var copied bytes.Buffer
	must(t, f.Backup(&copied))
	backup := copied.Bytes()
	f.add(late)

	if _, err := Restore(f.dir, bytes.NewReader(backup)); !errors.Is(err, errLocked) {
		t.Errorf("under a running server: %v", err)
	}
	must(t, f.Close())
	for name, bad := range map[string]io.Reader{
		"empty":      strings.NewReader(""),
		"other file": strings.NewReader(strings.Repeat("text ", 10_000)),
		"cut short":  bytes.NewReader(backup[:len(backup)/2]),
		"broken off": io.MultiReader(bytes.NewReader(backup), iotest.ErrReader(io.ErrUnexpectedEOF)),
	} {
		_, err := Restore(f.dir, bad)
		if left, _ := os.ReadDir(f.dir); err == nil || len(left) != 1 {
			t.Errorf("%s: got %v, and the folder holds %v", name, err, left)
		}
	}
	f.open()
	f.expect(nil, early, late)
	must(t, f.Close())

	first, err := Restore(f.dir, bytes.NewReader(backup))
	must(t, err)
	if second, err := Restore(f.dir, bytes.NewReader(backup)); second != first+".2" || err != nil {
		t.Fatalf("a second restore gave %q, %v", second, err)
	}
	f.open()
	f.expect(nil, early)
	must(t, f.Close())

	// What the first one replaced can be restored in turn, even over a damaged database.
	must(t, os.WriteFile(filepath.Join(f.dir, FileName), []byte("damaged"), 0o600))
	kept, err := os.Open(first)
	must(t, err)
	defer kept.Close()
	_, err = Restore(f.dir, kept)
	must(t, err)
	f.open()
	f.expect(nil, early, late)
}

func TestARestoreNeverDestroysItsOwnBackup(t *testing.T) {
	dir := t.TempDir()
	open := func(name string) *os.File {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte("the only copy"), 0o600))
		file, err := os.Open(filepath.Join(dir, name))
		must(t, err)
		t.Cleanup(func() { file.Close() })
		return file
	}
	kept, incoming := open(replacedName), open(FileName+".restoring")
	other := open(replacedName + ".2")
	if err := DiscardReplaced(dir, kept); err != nil || exists(other.Name()) {
		t.Errorf("another replaced database was not discarded: %v", err)
	}
	if _, err := Restore(dir, incoming); err == nil || !strings.Contains(err.Error(), "another name") {
		t.Errorf("from a killed restore's file: %v", err)
	}
	for _, file := range []*os.File{kept, incoming} {
		if data, err := os.ReadFile(file.Name()); string(data) != "the only copy" {
			t.Errorf("%s holds %q: %v", file.Name(), data, err)
		}
	}
}
