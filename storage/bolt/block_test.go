package bolt

import (
	"reflect"
	"testing"

	"github.com/churnctl/churnctl/storage/internal/wire"
)

// FuzzEntries holds that a block's content is refused, or is read as what it would be written from.
func FuzzEntries(f *testing.F) {
	var seed wire.Buffer
	for _, at := range []int64{0, epoch} {
		e, err := newEntry(object(at, "a"), span{epoch, epoch + second})
		must(f, err)
		e.appendTo(&seed, at)
	}
	f.Add([]byte(seed))
	f.Fuzz(func(t *testing.T, plain []byte) {
		entries, err := decodeEntries(plain)
		if err != nil {
			return
		}
		var again wire.Buffer
		var previous int64
		for _, e := range entries {
			e.appendTo(&again, previous)
			previous = e.start
		}
		if got, err := decodeEntries(again); err != nil || !reflect.DeepEqual(got, entries) {
			t.Fatalf("got %v, %v, want %v", got, err, entries)
		}
	})
}

func FuzzStream(f *testing.F) {
	f.Add(streamOf(cpu(epoch, "p", nil)).encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		if s, err := decodeStream(data); err == nil {
			if got, err := decodeStream(s.encode()); err != nil || got != s {
				t.Fatalf("got %v, %v, want %v", got, err, s)
			}
		}
	})
}
