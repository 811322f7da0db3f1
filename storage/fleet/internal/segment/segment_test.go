package segment

import (
	"errors"
	"slices"
	"testing"

	"github.com/churnctl/churnctl/internal/extract/pprofwire"
	"github.com/churnctl/churnctl/internal/testutil/pproftest"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/storage/internal/codec"
	"github.com/churnctl/churnctl/storage/internal/symbols"
	"github.com/churnctl/churnctl/storage/internal/wire"
	"github.com/churnctl/churnctl/storage/storagetest"
)

func build(t testing.TB, records ...*churnv1.Record) []byte {
	var w Writer
	for _, r := range records {
		bare, profile, when := codec.Split(r, new(pprofwire.Decoder))
		e, err := codec.NewEntry(bare, when)
		if err != nil {
			t.Fatal(err)
		}
		w.Add(codec.StreamOf(r), e, profile)
	}
	return w.Finish().Data
}

func sample(t testing.TB) []byte {
	return build(t, storagetest.Change(1, "u", "1", 0), storagetest.Object(2, "a"), storagetest.CPU(3, "p", pproftest.Bytes(pproftest.Random(storagetest.Seeded(1)))))
}

func copyAll(data []byte) error {
	all, err := Select(Source{Size: int64(len(data)), Head: data}, func(codec.Stream, codec.Span) bool { return true })
	if err != nil {
		return err
	}
	return all.Each(new(Writer).Copy)
}

func TestEveryDamagedByteAndEveryCutIsNoticed(t *testing.T) {
	data := sample(t)
	if err := copyAll(data); err != nil {
		t.Fatal(err)
	}
	for i := range data {
		damaged := slices.Clone(data)
		damaged[i] ^= 0x10
		if flipped, cut := copyAll(damaged), copyAll(data[:i]); !errors.Is(flipped, wire.ErrMalformed) || !errors.Is(cut, wire.ErrMalformed) {
			t.Fatalf("at byte %d: got %v and %v", i, flipped, cut)
		}
	}
}

func TestOnlyTheWantedPartOfALargeSegmentIsFetched(t *testing.T) {
	var records []*churnv1.Record
	for at := range int64(100) {
		records = append(records, storagetest.Noise(storagetest.Seeded(uint64(at)), at+1, "p", 30_000))
	}
	data := build(t, records...)
	var fetched int64
	source := Source{Size: int64(len(data)), Head: data[:8], Fetch: func(from, to int64) ([]byte, error) {
		fetched += to - from
		return data[from:to], nil
	}}
	some, err := Select(source, func(_ codec.Stream, span codec.Span) bool { return span.Overlaps(codec.Span{Start: 50, End: 50}) })
	if err != nil {
		t.Fatal(err)
	}
	var found bool
	err = some.Each(func(_ codec.Stream, e codec.Entry, _ *symbols.Table) error {
		found = found || e.Start == 50
		return nil
	})
	if err != nil || !found || fetched > source.Size/8 {
		t.Errorf("found: %t, in %d of %d bytes: %v", found, fetched, source.Size, err)
	}
}

// FuzzIndex seals its input, which would otherwise never pass the checksum.
func FuzzIndex(f *testing.F) {
	var seed wire.Buffer
	seed.Bytes(codec.Stream{Cluster: "a"}.Encode())
	f.Add(append([]byte(seed), 2, 2, 7))
	f.Fuzz(func(t *testing.T, plain []byte) {
		pieces, err := decodeIndex(seal(wire.Compress(nil, plain)), 0, 7)
		if err != nil {
			return
		}
		if again, err := decodeIndex(encodeIndex(pieces), 0, 7); err != nil || !slices.Equal(again, pieces) {
			t.Fatalf("got %v, %v, want %v", again, err, pieces)
		}
	})
}
