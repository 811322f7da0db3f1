// Package segment encodes records as one immutable run of bytes: an index, and
// then blocks and tables of symbols, of which a reader fetches those it needs.
// docs/storage.md gives the format.
package segment

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"

	"github.com/churnctl/churnctl/storage/internal/codec"
	"github.com/churnctl/churnctl/storage/internal/wire"
)

const (
	format = 1
	// headerSize is that of the format and the index's length.
	headerSize = 5
)

// piece is a line of the index. It describes a block of a stream or, if its
// span is empty, the table of symbols whose owner is that stream.
type piece struct {
	stream         codec.Stream
	span           codec.Span
	offset, length int64
}

func (p piece) isTable() bool { return p.span.Empty() }

func encodeIndex(pieces []piece) []byte {
	var b wire.Buffer
	for _, p := range pieces {
		b.Bytes(p.stream.Encode())
		b.Int(p.span.Start)
		b.Int(p.span.End - p.span.Start)
		b.Uint(uint64(p.length))
	}
	return seal(wire.Compress(nil, b))
}

// decodeIndex takes the index of pieces that must fill the segment from offset to size.
func decodeIndex(data []byte, offset, size int64) ([]piece, error) {
	frame, err := unseal(data)
	if err != nil {
		return nil, err
	}
	plain, err := wire.Decompress(nil, frame)
	if err != nil {
		return nil, err
	}
	var pieces []piece
	r := wire.NewReader(plain)
	for len(r.Rest()) > 0 {
		stream, err := codec.DecodeStream(r.Bytes())
		start := r.Int()
		span, length := codec.Span{Start: start, End: start + r.Int()}, r.Uint()
		if err != nil || length > uint64(size-offset) {
			return nil, wire.ErrMalformed
		}
		pieces = append(pieces, piece{stream, span, offset, int64(length)})
		offset += int64(length)
	}
	if offset != size {
		return nil, wire.ErrMalformed
	}
	return pieces, r.Err()
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// seal appends a checksum.
func seal(data []byte) []byte {
	return binary.BigEndian.AppendUint32(data, crc32.Checksum(data, castagnoli))
}

func unseal(data []byte) ([]byte, error) {
	n := len(data) - crc32.Size
	if n < 0 || binary.BigEndian.Uint32(data[n:]) != crc32.Checksum(data[:n], castagnoli) {
		return nil, fmt.Errorf("%w: a segment fails its checksum", wire.ErrMalformed)
	}
	return data[:n], nil
}
