package codec

import (
	"errors"
	"reflect"
	"testing"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/storage/internal/symbols"
	"github.com/churnctl/churnctl/storage/internal/wire"
)

const epoch = 1_800_000_000e9

// FuzzEntries holds that a block's content is refused, or is read as what it would be written from.
func FuzzEntries(f *testing.F) {
	var seed wire.Buffer
	for _, at := range []int64{0, epoch} {
		e, err := NewEntry(&churnv1.Record{TimeUnixNano: at, Cluster: "a"}, Span{epoch, epoch + 1e9})
		if err != nil {
			f.Fatal(err)
		}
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
			previous = e.Start
		}
		if got, err := decodeEntries(again); err != nil || !reflect.DeepEqual(got, entries) {
			t.Fatalf("got %v, %v, want %v", got, err, entries)
		}
	})
}

func FuzzStream(f *testing.F) {
	f.Add(StreamOf(&churnv1.Record{Cluster: "a", Target: &churnv1.Target{Pod: "p"}}).Encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		if s, err := DecodeStream(data); err == nil {
			if got, err := DecodeStream(s.Encode()); err != nil || got != s {
				t.Fatalf("got %v, %v, want %v", got, err, s)
			}
		}
	})
}

// FuzzRollUp holds that any bytes are refused or added up, without a panic.
func FuzzRollUp(f *testing.F) {
	head := wire.Buffer{0, 0, 0, 1, 1}
	f.Add([]byte(append(head, EncodeBlock([]Entry{{Profile: []byte{0, 0, 1, 0, 0}}})...)))
	f.Fuzz(func(t *testing.T, value []byte) {
		u, err := ParseRollUp(value)
		if err == nil {
			err = u.addTo(&merger{length: 1, done: func(*sum) error { return nil }}, symbols.NewTable())
		}
		if err != nil && !errors.Is(err, wire.ErrMalformed) {
			t.Fatal(err)
		}
	})
}
