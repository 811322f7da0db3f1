package bolt

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// stalled is a writer that runs a function before its first write.
type stalled struct {
	bytes.Buffer
	meanwhile func()
}

func (w *stalled) Write(p []byte) (int, error) {
	if w.Len() == 0 {
		w.meanwhile()
	}
	return w.Buffer.Write(p)
}

type onlyWrite struct{ w *stalled }

func (o onlyWrite) Write(p []byte) (int, error) { return o.w.Write(p) }

func TestABackupIsOfOneMoment(t *testing.T) {
	f := newFixture(t, Options{})
	before := noise(seeded(1), epoch, "p", 200_000)
	f.add(before)
	must(t, f.PutBlob("c", "k", []byte("v")))
	w := &stalled{meanwhile: func() {
		for i := range int64(20) {
			f.add(noise(seeded(2), epoch+i, "p", 20_000))
		}
	}}
	must(t, f.Backup(onlyWrite{w}))

	restored := newFixture(t, Options{})
	must(t, restored.Close())
	must(t, os.WriteFile(filepath.Join(restored.dir, FileName), w.Bytes(), 0o600))
	must(t, Check(filepath.Join(restored.dir, FileName)))
	restored.open()
	restored.expect(nil, before)
	if value, err := restored.Blob("c", "k"); err != nil || string(value) != "v" {
		t.Errorf("the blob is %q, %v", value, err)
	}
}

func TestAStuckBackupGivesWayToIngest(t *testing.T) {
	f := newFixture(t, Options{MaxBytes: 1 << 20})
	f.add(noise(seeded(1), epoch, "p", 200_000))
	err := f.Backup(onlyWrite{&stalled{meanwhile: func() {
		for i := range int64(100) {
			f.add(noise(seeded(uint64(i)), epoch+i, "p", 20_000))
		}
	}}})
	if err == nil || !strings.Contains(err.Error(), "size limit") {
		t.Fatalf("got %v", err)
	}
	if kept := len(f.query(nil)); kept < 25 {
		t.Fatalf("the backup cost all but %d records", kept)
	}
}
