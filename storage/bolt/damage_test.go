package bolt

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/churnctl/churnctl/internal/testutil/pproftest"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/storage"
)

// soundFile returns a small database, and how many records it holds.
func soundFile(t testing.TB) ([]byte, int) {
	s, err := Open(t.TempDir(), Options{})
	must(t, err)
	defer s.Close()
	var records []*churnv1.Record
	for i := range uint64(5) {
		records = append(records, cpu(epoch, "p", pproftest.Bytes(pproftest.Random(seeded(i)))), noise(seeded(i), epoch, fmt.Sprint(i), 3000))
	}
	must(t, s.Append(&churnv1.IngestRequest{Sender: "a", Sequence: 1, Records: records}))
	must(t, s.PutBlob("c", "k", []byte("v")))
	var file bytes.Buffer
	must(t, s.Backup(&file))
	return file.Bytes(), len(records)
}

// refused fails unless Open and Check both refuse the file in dir, name it and leave it alone.
func refused(t *testing.T, dir string, want error, text string) {
	t.Helper()
	path := filepath.Join(dir, FileName)
	before, err := os.ReadFile(path)
	must(t, err)
	_, err = Open(dir, Options{})
	for _, err := range []error{err, Check(dir)} {
		if !errors.Is(err, want) || !strings.Contains(err.Error(), path) || !strings.Contains(err.Error(), text) {
			t.Fatalf("got %v, want %v with %q", err, want, text)
		}
	}
	if after, err := os.ReadFile(path); err != nil || !bytes.Equal(before, after) {
		t.Fatalf("the file was changed: %v", err)
	}
}

func TestWhatIsNotADatabaseIsRefused(t *testing.T) {
	sound, _ := soundFile(t)
	for name, data := range map[string][]byte{
		"text":            []byte("hello\n"),
		"zeros":           make([]byte, 64<<10),
		"cut":             sound[:len(sound)/2],
		"cut to its meta": sound[:2*pageSize],
		"one meta lost":   append(make([]byte, pageSize), sound[pageSize:]...),
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			must(t, os.WriteFile(filepath.Join(dir, FileName), data, 0o600))
			refused(t, dir, storage.ErrDamaged, "move it aside")
		})
	}
}

func TestEditedDatabasesAreRefused(t *testing.T) {
	sound, _ := soundFile(t)
	first := (&partition{id: 1}).name()
	for name, c := range map[string]struct {
		edit func(*bbolt.Tx) error
		want error
		text string
	}{
		"newer": {func(tx *bbolt.Tx) error {
			return errors.Join(tx.Bucket([]byte(metaBucket)).Put([]byte(formatKey), []byte("3 v9.0.0")), tx.DeleteBucket([]byte(sendersBucket)))
		}, errNewerFormat, `format 3, from release "v9.0.0"`},
		"another program's": {func(tx *bbolt.Tx) error { return tx.DeleteBucket([]byte(metaBucket)) }, storage.ErrDamaged, "another program"},
		"lost partition":    {func(tx *bbolt.Tx) error { return tx.DeleteBucket([]byte(first)) }, storage.ErrDamaged, "buckets"},
		"lost value": {func(tx *bbolt.Tx) error {
			c := tx.Bucket([]byte(first)).Cursor()
			c.Last()
			return c.Delete()
		}, storage.ErrDamaged, first},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			must(t, os.WriteFile(filepath.Join(dir, FileName), sound, 0o600))
			db, err := bbolt.Open(filepath.Join(dir, FileName), 0o600, nil)
			must(t, err)
			must(t, errors.Join(db.Update(c.edit), db.Close()))
			refused(t, dir, c.want, c.text)
		})
	}
}

func TestAnOpenDatabaseIsLocked(t *testing.T) {
	refused(t, newFixture(t, Options{}).dir, errLocked, "another process")
}

func TestAnInterruptedCreationIsFinished(t *testing.T) {
	f := newFixture(t, Options{})
	must(t, errors.Join(f.Close(), os.Remove(f.path)))
	db, err := bbolt.Open(f.path, 0o600, f.boltOptions())
	must(t, err)
	must(t, db.Close())
	f.open()
	f.add(object(epoch, "a"))
	f.expect(nil, object(epoch, "a"))
}

// tryDamage writes over part of a sound file. Then it must be refused, or give all its records.
func tryDamage(t *testing.T, dir string, sound []byte, records, at int, with []byte) (noticed bool) {
	data := bytes.Clone(sound)
	copy(data[at%len(data):], with)
	must(t, os.WriteFile(filepath.Join(dir, FileName), data, 0o600))
	s, err := Open(dir, Options{})
	if errors.Is(err, storage.ErrDamaged) || errors.Is(err, errNewerFormat) {
		if after, err := os.ReadFile(filepath.Join(dir, FileName)); err != nil || !bytes.Equal(data, after) {
			t.Fatalf("the file was changed: %v", err)
		}
		return true
	}
	must(t, err)
	defer s.Close()
	must(t, s.Query(t.Context(), nil, func(*churnv1.Record) error { records--; return nil }))
	if records != 0 {
		t.Fatalf("%x at %d went unnoticed, and %d records are lost", with, at, records)
	}
	return false
}

func TestRandomDamageIsNoticedOrHarmless(t *testing.T) {
	sound, records := soundFile(t)
	dir, r, noticed := t.TempDir(), seeded(6), 0
	for range 400 {
		// Most hits go to a page's first bytes, where the numbers are that bbolt trusts.
		at := r.IntN(len(sound)/pageSize)*pageSize + r.IntN([]int{16, 100, 100, pageSize}[r.IntN(4)])
		if tryDamage(t, dir, sound, records, at, []byte{sound[at] ^ 1<<r.IntN(8)}) {
			noticed++
		}
	}
	if noticed < 200 {
		t.Fatalf("only %d hits were noticed", noticed)
	}
}

func FuzzDamage(f *testing.F) {
	sound, records := soundFile(f)
	f.Add(uint32(3*pageSize+10), []byte{0xff, 0xff})
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, at uint32, with []byte) { tryDamage(t, dir, sound, records, int(at>>1), with) })
}

func TestDamageWhileOpenIsAnError(t *testing.T) {
	if os.PathSeparator != '/' {
		t.Skip("an open file cannot be cut here")
	}
	s, err := Open(t.TempDir(), Options{})
	must(t, err)
	defer s.Close()
	req := &churnv1.IngestRequest{Sender: "a", Sequence: 1, Records: []*churnv1.Record{object(epoch, "a")}}
	must(t, s.Append(req))
	must(t, os.Truncate(s.path, 2*pageSize))
	for _, err := range []error{s.Query(t.Context(), nil, nil), s.Append(req), s.Append(req)} {
		if !errors.Is(err, storage.ErrDamaged) {
			t.Fatalf("got %v, want %v", err, storage.ErrDamaged)
		}
	}
}

func TestAnEmptiedFileIsRefusedAndAnUnfinishedOneIsNot(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, FileName)
	s, err := Open(dir, Options{})
	must(t, err)
	must(t, errors.Join(s.Close(), os.Truncate(path, 0)))
	for range 2 {
		if _, err := Open(dir, Options{}); !errors.Is(err, storage.ErrDamaged) || !strings.Contains(err.Error(), "it is empty") {
			t.Fatalf("a file of 0 bytes: %v", err)
		}
	}

	// A first start that was killed leaves this.
	must(t, os.WriteFile(path+creatingSuffix, nil, 0o600))
	s, err = Open(dir, Options{})
	must(t, err)
	must(t, errors.Join(s.Close(), Check(dir)))
}
