package perf

import (
	"encoding/binary"
	"slices"
	"testing"
)

func record(kind uint32, body ...uint64) []byte {
	r := binary.NativeEndian.AppendUint16(binary.NativeEndian.AppendUint32(nil, kind), 0)
	r = binary.NativeEndian.AppendUint16(r, uint16(headerSize+8*len(body)))
	for _, word := range body {
		r = binary.NativeEndian.AppendUint64(r, word)
	}
	return r
}

const userMarker = 1<<64 - 512

var someRecords = slices.Concat(record(recordLost, 1, 7), record(recordSample, 1000, 3, userMarker, 0x10, 0x20, 0, 0), record(recordThrottle, 0, 0, 0), record(99))

func TestParse(t *testing.T) {
	var got []uint64
	lost := parse(someRecords, &Sample{}, func(s *Sample) {
		got = append(append(got, uint64(s.UnixNano)), s.Chain...)
		if _, ok := s.SkippedCaller(0); ok {
			t.Error("a sample without registers has a caller")
		}
	})
	if lost != 8 || !slices.Equal(got, []uint64{1000, 0x10, 0x20}) {
		t.Errorf("lost %d, got %x", lost, got)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(someRecords)
	f.Add(record(recordSample, 1, 1, 0x10, abi64, 1, 2, 16, 3, 4, 1<<63))
	f.Fuzz(func(t *testing.T, records []byte) {
		parse(records, &Sample{}, func(s *Sample) {
			if s.SkippedCaller(8); len(s.Chain) > len(records)/8 {
				t.Errorf("%d addresses from %d bytes", len(s.Chain), len(records))
			}
		})
	})
}
