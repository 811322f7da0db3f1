package walk

import (
	"bytes"
	"compress/bzip2"
	"errors"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/churnctl/churnctl/internal/files/internal/limit"
)

// codec starts a decompression. release ends it.
type codec func(io.Reader) (r io.Reader, release func(), err error)

var gzipReaders = sync.Pool{New: func() any { return new(gzip.Reader) }}

func gunzip(r io.Reader) (io.Reader, func(), error) {
	z := gzipReaders.Get().(*gzip.Reader)
	return z, func() { gzipReaders.Put(z) }, z.Reset(r)
}

func unzstd(r io.Reader) (io.Reader, func(), error) {
	z, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(limit.ItemBytes))
	if err != nil {
		return nil, nil, err
	}
	return z, z.Close, nil
}

func bunzip(r io.Reader) (io.Reader, func(), error) { return bzip2.NewReader(r), func() {}, nil }

func isGzip(head []byte) bool { return bytes.HasPrefix(head, []byte("\x1f\x8b\x08")) }

func codecOf(head []byte) codec {
	switch {
	case isGzip(head):
		return gunzip
	case bytes.HasPrefix(head, []byte("\x28\xb5\x2f\xfd")):
		return unzstd
	case len(head) >= 10 && string(head[:3]) == "BZh" && string(head[4:10]) == "1AY&SY":
		return bunzip
	}
	return nil
}

// decompress sets f.Head, and makes f.Open undo every layer of compression.
func (f *File) decompress() error {
	for ; f.depth <= limit.Nesting; f.depth++ {
		head, err := peek(f.Open, 2*headBytes)
		if err != nil {
			return err
		}
		c := codecOf(head)
		if c == nil {
			f.Head = bytes.Clone(head[:min(len(head), headBytes)])
			return nil
		}
		f.Open, f.random = f.budget.expand(f.Open, c), nil
		if f.Head = glimpse(head); f.Head != nil && f.depth < limit.Nesting {
			f.depth++
			return nil
		}
	}
	return limit.Exceeded("unpack it first", "it nests archives and compression deeper than the limit of %d levels", limit.Nesting)
}

// glimpse returns the head of a gzip file from its own first bytes, or nil. A
// reader would fill a whole window first, which is a third of a profile.
func glimpse(compressed []byte) []byte {
	if !isGzip(compressed) {
		return nil
	}
	r, release, err := gunzip(bytes.NewReader(compressed))
	defer release()
	head := make([]byte, headBytes)
	if err == nil {
		_, err = io.ReadFull(r, head)
	}
	if err != nil || codecOf(head) != nil {
		return nil
	}
	return head
}

// peek returns up to n bytes. An error after some is left to whoever reads on.
func peek(open func() (io.ReadCloser, error), n int) ([]byte, error) {
	r, err := open()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	head := make([]byte, n)
	if n, err = io.ReadFull(r, head); n == 0 && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return head[:n], nil
}
