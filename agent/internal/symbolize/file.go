package symbolize

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

const (
	pageSize = 2 << 10
	maxPages = 2 << 10
	// maxWork bounds the reads through one file, to some seconds.
	maxWork = 1 << 29
	// maxName cuts the names of generic functions, which spell out whole types.
	maxName = 4 << 10
)

var (
	le = binary.LittleEndian

	errDamaged = errors.New("its symbol table is damaged")
)

// file reads a binary a page at a time, so that no table is ever held whole.
// The first failure sticks, and every later read gives zeros.
type file struct {
	r     io.ReaderAt
	size  uint64
	pages map[uint64][]byte
	// last is the page that begins at lastAt.
	last   []byte
	lastAt uint64
	work   int
	err    error
}

func (f *file) fail(err error) {
	if f.err == nil {
		f.err = err
	}
}

func (f *file) u8(at uint64) byte {
	if f.work++; f.work > maxWork || at >= f.size {
		f.fail(errDamaged)
	}
	if f.err != nil {
		return 0
	}
	if start := at &^ (pageSize - 1); f.last == nil || start != f.lastAt {
		if f.pages[start] == nil {
			if f.pages == nil || len(f.pages) == maxPages {
				f.pages = map[uint64][]byte{}
			}
			f.pages[start] = f.bytes(start, min(pageSize, f.size-start))
		}
		if f.last, f.lastAt = f.pages[start], start; f.err != nil {
			return 0
		}
	}
	return f.last[at-f.lastAt]
}

func (f *file) u32(at uint64) uint64 {
	return uint64(f.u8(at)) | uint64(f.u8(at+1))<<8 | uint64(f.u8(at+2))<<16 | uint64(f.u8(at+3))<<24
}

func (f *file) u64(at uint64) uint64 { return f.u32(at) | f.u32(at+4)<<32 }

// uvarint returns a number and where the next one starts.
func (f *file) uvarint(at uint64) (v uint32, next uint64) {
	for shift := 0; shift < 35; shift += 7 {
		b := f.u8(at)
		if v, at = v|uint32(b&0x7f)<<shift, at+1; b < 0x80 {
			break
		}
	}
	return v, at
}

func (f *file) text(at uint64) string {
	var s []byte
	for b := f.u8(at); b != 0 && len(s) < maxName; b = f.u8(at + uint64(len(s))) {
		s = append(s, b)
	}
	return string(bytes.ToValidUTF8(s, []byte("?")))
}

// bytes reads past the page cache. The caller bounds n.
func (f *file) bytes(at, n uint64) []byte {
	if f.work += int(n / 8); f.work > maxWork || at > f.size || n > f.size-at {
		f.fail(errDamaged)
	}
	if f.err != nil {
		return nil
	}
	data := make([]byte, n)
	if got, err := f.r.ReadAt(data, int64(at)); got < len(data) {
		f.fail(fmt.Errorf("it cannot be read: %w", err))
		return nil
	}
	return data
}
