package bolt

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/churnctl/churnctl/internal/testutil/pproftest"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/storage"
)

func (f *fixture) fileSize() int64 {
	info, err := os.Stat(f.path)
	must(f.t, err)
	return info.Size()
}

func TestRetentionByAge(t *testing.T) {
	f := newFixture(t, Options{MaxAge: 96 * time.Hour})
	must(t, f.PutBlob("incidents", "a", []byte("kept")))
	data := pproftest.Bytes(pproftest.Random(seeded(1)))
	for now := epoch; now <= epoch+20*day; now += 6 * hour {
		f.clock.Store(now)
		f.add(cpu(now, "p", data))
	}
	now, got := f.clock.Load(), f.query(nil)
	// Four days are promised, and a partition's day may come on top.
	if age := now - got[0].GetTimeUnixNano(); age < 4*day || age > 5*day || int64(len(got)) != age/(6*hour)+1 {
		t.Fatalf("%d records are left, the oldest of %s", len(got), time.Duration(age))
	}
	must(t, pproftest.Same(data, got[0].GetProfile().GetPprof()))
	if st, err := f.Stats(); err != nil || st.Oldest.UnixNano() != got[0].GetTimeUnixNano() || st.Newest.UnixNano() < now {
		t.Errorf("got %+v, %v", st, err)
	}
	if value, err := f.Blob("incidents", "a"); err != nil || string(value) != "kept" {
		t.Errorf("the blob is %q, %v", value, err)
	}
}

func TestAnIdleStoreExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, Options{MaxAge: time.Hour})
		f.add(object(f.clock.Load(), "a"), object(f.clock.Load()+999*day, "from a wrong clock"))
		f.clock.Add(2 * hour)
		time.Sleep(sweepInterval)
		synctest.Wait()
		f.expect(nil)
	})
}

func TestAnImportIsKeptFromItsDay(t *testing.T) {
	f := newFixture(t, Options{MaxAge: 48 * time.Hour})
	old := change(epoch-400*day, "u", "1", 0)
	f.load("bundle", old)
	f.clock.Add(day)
	f.reopen()
	f.load("bundle", old)
	f.expect(nil, old)
	f.clock.Add(2 * day)
	f.reopen()
	f.expect(nil)
	f.load("bundle", old)
	f.expect(nil, old)
}

func TestRetentionBySize(t *testing.T) {
	const limit = 2 << 20
	f := newFixture(t, Options{MaxBytes: limit})
	r := seeded(5)
	var all []*churnv1.Record
	for i := range int64(500) {
		all = append(all, noise(r, epoch+i*second, fmt.Sprint(i/7), r.IntN(40_000)))
		if f.add(all[i]); f.fileSize() > limit {
			t.Fatalf("the file has %d bytes", f.fileSize())
		}
	}
	kept := len(f.query(nil))
	if kept*15_000 < limit/2 {
		t.Fatalf("only %d records are left", kept)
	}
	all = all[len(all)-kept:]
	f.expect(during(all[0].GetTimeUnixNano(), 0), all...)
	f.expect(during(epoch, 0), append(slices.Clone(all), evictionGap("", span{epoch, all[0].GetTimeUnixNano() - second}))...)

	f.options.MaxBytes = limit / 2
	f.reopen()
	if kept = len(f.query(nil)); f.fileSize() > limit/2 || kept == 0 {
		t.Fatalf("under a lower limit, the file has %d bytes and %d records", f.fileSize(), kept)
	}
	f.expect(nil, all[len(all)-kept:]...)
	f.add(noise(r, epoch+day, "p", 300_000))
}

func TestBlobs(t *testing.T) {
	f := newFixture(t, Options{MaxBytes: 1 << 20})
	large := []byte(noise(seeded(1), 0, "", 400_000).GetLogs().GetLines()[0].GetMessage())
	for key, value := range map[string][]byte{"": nil, "a": large, "ab": []byte("x"), "gone": []byte("y")} {
		must(t, f.PutBlob("c", key, value))
	}
	must(t, errors.Join(f.PutBlob("cc", "other", nil), f.DeleteBlob("c", "gone"), f.DeleteBlob("c", "never")))
	if err := f.PutBlob("c", "too much", large); !errors.Is(err, storage.ErrFull) {
		t.Errorf("got %v past half of the limit", err)
	}
	if err := f.PutBlob("c", "a\x00", nil); !errors.Is(err, storage.ErrInvalid) {
		t.Errorf("got %v for a key with a zero", err)
	}
	for i := range int64(100) {
		f.add(noise(seeded(uint64(i)), epoch+i, "p", 30_000))
	}
	f.reopen()
	if keys, err := f.BlobKeys("c"); err != nil || !slices.Equal(keys, []string{"", "a", "ab"}) {
		t.Errorf("got the keys %q, %v", keys, err)
	}
	if got, err := f.Blob("c", "a"); err != nil || !bytes.Equal(got, large) {
		t.Fatalf("the blob did not outlive the records: %v", err)
	}
	for _, want := range [][]byte{[]byte("shorter"), nil} {
		must(t, f.PutBlob("c", "a", want))
		if got, err := f.Blob("c", "a"); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("got %d bytes, want %d: %v", len(got), len(want), err)
		}
	}
	if _, err := f.Blob("c", "gone"); !errors.Is(err, storage.ErrNotFound) {
		t.Errorf("got %v for a deleted blob", err)
	}
}
