package walk

import (
	"archive/zip"
	"bufio"
	"bytes"
	"compress/flate"
	"context"
	"encoding/binary"
	"io"
	"strings"

	"github.com/churnctl/churnctl/internal/files/internal/limit"
)

const (
	localHeader = "PK\x03\x04"
	// A member's flags.
	encrypted  = 1 << 0
	sizeIsLate = 1 << 3
)

// local is the header that stands before each member of a zip.
type local struct {
	name          string
	flags, method uint16
	start, size   int64
}

func readLocalHeader(content *io.SectionReader, at int64) (local, error) {
	var b [30]byte
	if _, err := content.ReadAt(b[:], at); err != nil || string(b[:4]) != localHeader {
		return local{}, io.ErrUnexpectedEOF
	}
	le := binary.LittleEndian
	name := make([]byte, le.Uint16(b[26:]))
	if _, err := content.ReadAt(name, at+int64(len(b))); err != nil {
		return local{}, io.ErrUnexpectedEOF
	}
	start := min(content.Size(), at+int64(len(b)+len(name))+int64(le.Uint16(b[28:])))
	return local{string(name), le.Uint16(b[6:]), le.Uint16(b[8:]), start, int64(le.Uint32(b[18:]))}, nil
}

// salvage lists the members of a zip that has lost its index, which comes last.
func (s *Set) salvage(ctx context.Context, f *File, content *io.SectionReader) (members []*File, _ error) {
	for at := int64(0); at >= 0 && !s.tooMany(members); {
		h, err := readLocalHeader(content, at)
		if err != nil || h.flags&encrypted != 0 || h.method != zip.Store && h.method != zip.Deflate {
			break
		}
		rest := content.Size() - h.start
		if h.flags&sizeIsLate != 0 && !strings.HasSuffix(h.name, "/") {
			if h.size, err = measure(ctx, f, h.method, io.NewSectionReader(content, h.start, rest)); Fatal(err) {
				return nil, err
			}
		}
		if m := f.member(h.name); !strings.HasSuffix(h.name, "/") && !isResourceFork(m.Name) {
			m.from(io.NewSectionReader(content, h.start, min(h.size, rest)))
			if h.method == zip.Deflate {
				m.Open, m.random = f.budget.expand(m.Open, inflate), nil
			}
			members = append(members, m)
		}
		at = nextHeader(content, h.start+h.size)
	}
	return members, io.ErrUnexpectedEOF
}

func inflate(r io.Reader) (io.Reader, func(), error) { return flate.NewReader(r), func() {}, nil }

// measure finds the stored size of a member whose header does not tell.
func measure(ctx context.Context, f *File, method uint16, rest *io.SectionReader) (int64, error) {
	if method == zip.Store {
		return 0, nil // Nothing marks its end.
	}
	var in *bufio.Reader
	open := func() (io.ReadCloser, error) { return io.NopCloser(WithContext(ctx, rest)), nil }
	r, err := f.budget.start(open, func(r io.Reader) (io.Reader, func(), error) {
		in = bufio.NewReader(r) // Given one, flate takes no byte past the stream's end.
		return inflate(in)
	}, new(int64), nil)
	if err != nil {
		return 0, err
	}
	defer r.Close()
	_, err = io.Copy(io.Discard, r)
	read, _ := rest.Seek(0, io.SeekCurrent)
	return read - int64(in.Buffered()), err
}

// nextHeader skips the sizes that may follow a member. It returns -1 at the end.
func nextHeader(content *io.SectionReader, at int64) int64 {
	var b [32]byte
	n, _ := content.ReadAt(b[:], at)
	if i := bytes.Index(b[:n], []byte(localHeader)); i >= 0 {
		return at + int64(i)
	}
	return -1
}

// tooMany stops a listing that add is bound to refuse.
func (s *Set) tooMany(members []*File) bool { return s.count+len(members) > limit.Files }
