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

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/storage"
	"github.com/churnctl/churnctl/storage/internal/codec"
)

func (f *fixture) fileSize() int64 {
	info, err := os.Stat(f.path)
	must(f.t, err)
	return info.Size()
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
	f.expect(during(epoch, 0), append(slices.Clone(all), evictionGap("", codec.Span{Start: epoch, End: all[0].GetTimeUnixNano() - second}))...)

	f.options.MaxBytes = limit / 2
	f.reopen()
	if kept = len(f.query(nil)); f.fileSize() > limit/2 || kept == 0 {
		t.Fatalf("under a lower limit, the file has %d bytes and %d records", f.fileSize(), kept)
	}
	f.expect(nil, all[len(all)-kept:]...)
	f.add(noise(r, epoch+day, "p", 300_000))
}

func TestBlobsOutliveRecordsAndTakeHalfAtMost(t *testing.T) {
	f := newFixture(t, Options{MaxBytes: 1 << 20})
	large := []byte(noise(seeded(1), 0, "", 400_000).GetLogs().GetLines()[0].GetMessage())
	must(t, f.PutBlob("c", "a", large))
	if err := f.PutBlob("c", "too much", large); !errors.Is(err, storage.ErrFull) {
		t.Errorf("got %v past half of the limit", err)
	}
	for i := range int64(100) {
		f.add(noise(seeded(uint64(i)), epoch+i, "p", 30_000))
	}
	f.reopen()
	if got, err := f.Blob("c", "a"); err != nil || !bytes.Equal(got, large) {
		t.Fatalf("the blob did not outlive the records: %v", err)
	}
}
