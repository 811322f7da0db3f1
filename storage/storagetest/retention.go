package storagetest

import (
	"testing"
	"time"

	"github.com/churnctl/churnctl/internal/testutil/pproftest"
)

func testRetentionByAge(t *testing.T, f *fixture) {
	f.options.MaxAge = 96 * time.Hour
	f.reopen()
	must(t, f.PutBlob("incidents", "a", []byte("kept")))
	data := pproftest.Bytes(pproftest.Random(Seeded(1)))
	for now := epoch; now <= epoch+20*day; now += 6 * hour {
		f.clock.Store(now)
		f.add(CPU(now, "p", data))
	}
	f.reopen()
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

func testAnImportIsKeptFromItsDay(t *testing.T, f *fixture) {
	f.options.MaxAge = 48 * time.Hour
	f.reopen()
	old := Change(epoch-400*day, "u", "1", 0)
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
