// Package wire holds the primitives of the store's format.
package wire

import (
	"encoding/binary"
	"errors"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// ErrMalformed means that stored bytes do not follow the format.
var ErrMalformed = errors.New("malformed data")

// maxPlain limits what one compressed frame may hold.
const maxPlain = 256 << 20

// Buffer gathers encoded values.
type Buffer []byte

// Uint appends an unsigned varint.
func (b *Buffer) Uint(v uint64) { *b = binary.AppendUvarint(*b, v) }

// Int appends a zigzag varint.
func (b *Buffer) Int(v int64) { *b = binary.AppendVarint(*b, v) }

// Len appends a length or a count.
func (b *Buffer) Len(n int) { b.Uint(uint64(n)) }

// Bytes appends data after its length.
func (b *Buffer) Bytes(data []byte) {
	b.Len(len(data))
	*b = append(*b, data...)
}

// Reader reads what a Buffer wrote. After a fault it returns zeros, and Err tells.
type Reader struct {
	rest   []byte
	failed bool
}

// NewReader returns a reader of data.
func NewReader(data []byte) *Reader { return &Reader{rest: data} }

// Fail marks the data as malformed.
func (r *Reader) Fail() { r.rest, r.failed = nil, true }

// Err returns ErrMalformed after a fault.
func (r *Reader) Err() error {
	if r.failed {
		return ErrMalformed
	}
	return nil
}

// Rest returns what has not been read.
func (r *Reader) Rest() []byte { return r.rest }

// Uint reads an unsigned varint.
func (r *Reader) Uint() uint64 {
	if len(r.rest) > 0 && r.rest[0] < 0x80 {
		v := r.rest[0]
		r.rest = r.rest[1:]
		return uint64(v)
	}
	v, n := binary.Uvarint(r.rest)
	if n <= 0 {
		r.Fail()
		return 0
	}
	r.rest = r.rest[n:]
	return v
}

// Int reads a zigzag varint.
func (r *Reader) Int() int64 {
	v := r.Uint()
	return int64(v>>1) ^ -int64(v&1)
}

// Index reads a number that must be below n.
func (r *Reader) Index(n int) uint32 { return r.Check(int64(r.Uint()), n) }

// Check returns index if it is below n, and fails if not.
func (r *Reader) Check(index int64, n int) uint32 {
	if index < 0 || index >= int64(n) {
		r.Fail()
		return 0
	}
	return uint32(index)
}

// Count reads the number of items that follow, each of a byte or more.
func (r *Reader) Count() int { return int(r.Index(len(r.rest))) }

// Take reads n bytes.
func (r *Reader) Take(n uint64) []byte {
	if n > uint64(len(r.rest)) {
		r.Fail()
		return nil
	}
	data := r.rest[:n:n]
	r.rest = r.rest[n:]
	return data
}

// Bytes reads data after its length.
func (r *Reader) Bytes() []byte { return r.Take(r.Uint()) }

// The options are constant, so neither constructor can fail. Frames carry no
// checksum because every stored value has one.
var (
	encoder       = encoderAt(zstd.SpeedFastest)
	closerEncoder = encoderAt(zstd.SpeedBetterCompression)

	decoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxPlain))
		return d
	})
)

func encoderAt(level zstd.EncoderLevel) func() *zstd.Encoder {
	return sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false),
			zstd.WithEncoderLevel(level), zstd.WithWindowSize(1<<20), zstd.WithAllLitEntropyCompression(true))
		return e
	})
}

// CompressWell is Compress for a few kilobytes that are written once and kept long.
func CompressWell(dst, plain []byte) []byte { return closerEncoder().EncodeAll(plain, dst) }

// Compress appends plain to dst as a zstd frame.
func Compress(dst, plain []byte) []byte { return encoder().EncodeAll(plain, dst) }

// Decompress appends a zstd frame's content to dst.
func Decompress(dst, frame []byte) ([]byte, error) {
	plain, err := decoder().DecodeAll(frame, dst)
	if err != nil {
		return nil, errors.Join(ErrMalformed, err)
	}
	return plain, nil
}
