package spool

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func open(t testing.TB, dir string, limit int64) (*Spool, *[]Loss) {
	t.Helper()
	var losses []Loss
	s, err := Open(dir, limit, func(l Loss) { losses = append(losses, l) })
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s, &losses
}

func add(t testing.TB, s *Spool, payloads ...string) {
	t.Helper()
	for _, p := range payloads {
		if err := s.Append(Batch{Records: 1, First: 5, Last: 6, Payload: []byte(p)}, false); err != nil {
			t.Fatal(err)
		}
	}
}

func drain(s *Spool) (payloads []string) {
	for b, ok := s.Oldest(); ok; b, ok = s.Oldest() {
		payloads = append(payloads, string(b.Payload))
		s.Drop()
	}
	return payloads
}

var written = []string{"one", "two", "three"}

const firstFile = "00000000000000000001.spool"

// segmentFile returns the bytes of a segment that holds written.
func segmentFile(t testing.TB) []byte {
	dir := t.TempDir()
	s, _ := open(t, dir, 1<<20)
	add(t, s, written...)
	data, err := os.ReadFile(filepath.Join(dir, firstFile))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func plant(t testing.TB, data []byte) (dir string) {
	dir = t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, firstFile), data, 0o600); err != nil {
		t.Fatal(err)
	}
	return dir
}

func dirBytes(t *testing.T, dir string) (size int64) {
	files, _ := os.ReadDir(dir)
	for _, f := range files {
		info, err := f.Info()
		if err != nil {
			t.Fatal(err)
		}
		size += info.Size()
	}
	return size
}

func TestBatchKeepsItsNumberAcrossRestarts(t *testing.T) {
	dir := t.TempDir()
	s, _ := open(t, dir, 1<<20)
	add(t, s, "one")
	before, _ := s.Oldest()
	if _, err := Open(dir, 1<<20, nil); err == nil || !strings.Contains(err.Error(), "another agent") {
		t.Errorf("a second Open gave %v", err)
	}
	_ = s.Close()

	s, losses := open(t, dir, 1<<20)
	add(t, s, "two")
	if after, _ := s.Oldest(); fmt.Sprint(after) != fmt.Sprint(before) {
		t.Errorf("got %+v, want %+v", after, before)
	}
	s.Drop()
	if next, _ := s.Oldest(); next.Sender == before.Sender || next.Sequence != 1 {
		t.Errorf("the new run goes on as %+v", next)
	}
	if s.Drop(); dirBytes(t, dir) != 0 || len(*losses) != 0 {
		t.Errorf("%d bytes and %v are left", dirBytes(t, dir), *losses)
	}
}

func TestLimitHolds(t *testing.T) {
	for _, dir := range []string{"", t.TempDir()} {
		s, _ := open(t, dir, MinBytes)
		n, b := 0, Batch{Payload: make([]byte, 300)}
		for s.Append(b, false) == nil {
			n++
		}
		if err := s.Append(b, false); !errors.Is(err, ErrFull) || n*300 < MinBytes*3/4 {
			t.Errorf("%v after %d batches", err, n)
		}
		if err := s.Append(b, true); err != nil {
			t.Errorf("an urgent batch: %v", err)
		}
		if size := dirBytes(t, dir); size > MinBytes {
			t.Errorf("the folder holds %d bytes", size)
		}
		if got := len(drain(s)); got != n+1 {
			t.Errorf("%d batches came back, want %d", got, n+1)
		}
		add(t, s, string(make([]byte, MinBytes/2)))
	}
}

func TestEveryFlippedByteIsReportedAndKept(t *testing.T) {
	clean := segmentFile(t)
	for i := range clean {
		data := bytes.Clone(clean)
		data[i] ^= 0x10
		dir := plant(t, data)
		s, losses := open(t, dir, 1<<20)
		got := drain(s)
		if len(*losses) != 1 || slices.ContainsFunc(got, func(p string) bool { return !slices.Contains(written, p) }) {
			t.Fatalf("byte %d: read %q with losses %v", i, got, *losses)
		}
		if kept, err := os.ReadFile((*losses)[0].Kept); err != nil || !bytes.Equal(kept, data) {
			t.Fatalf("byte %d: the file was not kept as it was: %v", i, err)
		}
	}
}

func TestCutFileKeepsItsWholeBatches(t *testing.T) {
	clean := segmentFile(t)
	s, losses := open(t, plant(t, clean[:len(clean)-1]), 1<<20)
	if got := drain(s); !slices.Equal(got, written[:2]) || len(*losses) != 1 {
		t.Errorf("read %q with losses %v", got, *losses)
	}
}

func TestNewerFormatIsRefusedAndLeftAlone(t *testing.T) {
	data := segmentFile(t)
	le.PutUint32(data[len(magic):], formatVersion+1)
	le.PutUint32(data[headerSize-4:], checksum(data[:headerSize-4]))
	dir := plant(t, data)
	if _, err := Open(dir, 1<<20, nil); !errors.Is(err, errNewerFormat) || !strings.Contains(err.Error(), "version 2") {
		t.Errorf("got %v", err)
	}
	if kept, _ := os.ReadFile(filepath.Join(dir, firstFile)); !bytes.Equal(kept, data) {
		t.Error("the file changed")
	}
}

func TestMemoryStandsInForTheDisk(t *testing.T) {
	dir := plant(t, make([]byte, MinBytes))
	s, _ := open(t, dir, MinBytes)
	add(t, s, "one")
	if err := s.DiskError(); err == nil || dirBytes(t, dir) > MinBytes {
		t.Errorf("a damaged file fills the spool, yet the error is %v", err)
	}
	if got := drain(s); !slices.Equal(got, written[:1]) {
		t.Errorf("read %q", got)
	}
}

// The fixture is a promise: every later version must read it.
func TestFormatVersion1(t *testing.T) {
	data, err := os.ReadFile("testdata/v1.spool")
	if err != nil {
		t.Fatal(err)
	}
	s, losses := open(t, plant(t, data), 1<<20)
	if got := drain(s); !slices.Equal(got, written) || len(*losses) > 0 {
		t.Errorf("read %q with losses %v", got, *losses)
	}
}

func FuzzScan(f *testing.F) {
	f.Add(segmentFile(f))
	f.Fuzz(func(t *testing.T, data []byte) {
		c, err := scan(bytes.NewReader(data), int64(len(data)))
		if err != nil && !errors.Is(err, errNewerFormat) {
			t.Fatal(err)
		}
		if c.end > int64(len(data)) || int64(c.run.batches)*frameSize > c.end {
			t.Fatalf("%d batches end at %d in %d bytes", c.run.batches, c.end, len(data))
		}
		if silent := err == nil && !c.cut && c.damage == ""; silent && c.end != int64(len(data)) {
			t.Fatalf("%d of %d bytes were read, without a word", c.end, len(data))
		}
	})
}

// While the server is away, a quiet agent spools four small batches a second for days.
func TestMemoryDoesNotGrowWithTheBacklog(t *testing.T) {
	const batches = 100_000
	data := appendHeader(nil, strings.Repeat("a", senderSize))
	for i := range uint64(batches) {
		data = appendFrame(data, Batch{Sequence: i + 1, Records: 1, Payload: []byte("old")})
	}
	s, _ := open(t, plant(t, data), 64<<20)
	add(t, s, written...)
	if backlog := s.Backlog(); len(s.queue) != 2 || backlog.OnDisk != batches+len(written) {
		t.Errorf("two files take %d entries in memory, for %+v", len(s.queue), backlog)
	}
}

func TestDamageAfterTheStartCostsOnlyWhatCannotBeFound(t *testing.T) {
	second := headerSize + frameSize + len(written[0])
	for at, want := range map[int][]string{second + frameSize: {"one", "three", "four"}, second: {"one", "four"}} {
		dir := t.TempDir()
		s, losses := open(t, dir, 1<<20)
		add(t, s, written...)
		data, err := os.ReadFile(filepath.Join(dir, firstFile))
		if err != nil {
			t.Fatal(err)
		}
		data[at] ^= 0x10
		if err := os.WriteFile(filepath.Join(dir, firstFile), data, 0o600); err != nil {
			t.Fatal(err)
		}
		got := drain(s)
		add(t, s, "four")
		got = append(got, drain(s)...)
		if !slices.Equal(got, want) || len(*losses) != 1 || len(got)+int((*losses)[0].Records) != 4 {
			t.Errorf("byte %d: read %q with losses %+v", at, got, *losses)
		}
	}
}

func TestTheIDLastsAsLongAsTheFolder(t *testing.T) {
	idIn := func(dir string) string {
		s, _ := open(t, dir, MinBytes)
		defer s.Close()
		return s.ID()
	}
	dir := t.TempDir()
	if first, again, other := idIn(dir), idIn(dir), idIn(t.TempDir()); first != again || first == other {
		t.Errorf("a folder has the IDs %q and %q, and another %q", first, again, other)
	}
}
