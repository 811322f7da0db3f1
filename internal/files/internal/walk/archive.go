package walk

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/files/internal/limit"
)

const (
	// localHeader stands before each member of a zip, and the member's name starts at nameOffset in it.
	localHeader = "PK\x03\x04"
	nameOffset  = 30
	// encrypted is a flag of a zip's member.
	encrypted = 1 << 0
)

// errNoIndex is what archive/zip's ErrFormat means for a file that starts as a zip.
var errNoIndex = errors.New("it is a zip that is cut short, or whose index is damaged")

func isZip(head []byte) bool {
	return bytes.HasPrefix(head, []byte(localHeader)) || bytes.HasPrefix(head, []byte("PK\x05\x06"))
}

func isTar(head []byte) bool {
	return len(head) >= 263 && string(head[257:262]) == "ustar" && bytes.IndexByte(head[:257], 0) >= 0
}

// lister returns an archive's members. With an error, it returns those before the damage.
type lister func(context.Context, *File, *io.SectionReader) ([]*File, error)

func (s *Set) archive(ctx context.Context, f *File, list lister) error {
	content, damage := s.randomAccess(ctx, f)
	var members []*File
	if content != nil && !Fatal(damage) {
		var err error
		if members, err = list(ctx, f, content); damage == nil || Fatal(err) {
			damage = err
		}
	}
	switch {
	case Fatal(damage):
		return fmt.Errorf("%s: %w", f.Name, damage)
	case damage != nil && len(members) == 0:
		s.unreadable(f.Name, damage)
	case damage != nil:
		reason, advice := Explain(damage)
		s.Problems = append(s.Problems, Problem{f.Name, "was read only in part: " + reason, advice})
	case len(members) == 0:
		s.skip(f.Name, "it is an archive without files that can be read", "")
	}
	for _, m := range members {
		if err := s.add(ctx, m); err != nil {
			return err
		}
	}
	return nil
}

func (s *Set) randomAccess(ctx context.Context, f *File) (*io.SectionReader, error) {
	if f.random != nil {
		return f.random()
	}
	r, err := f.Open()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return s.spool(ctx, r)
}

func (f *File) member(name string) *File {
	name = path.Clean("/" + strings.ReplaceAll(name, `\`, "/"))
	return &File{Name: f.Name + name, Path: f.Path + name, depth: f.depth + 1, budget: f.budget}
}

// isResourceFork reports the copies of file attributes that macOS puts into archives.
func isResourceFork(name string) bool { return strings.HasPrefix(path.Base(name), "._") }

func (s *Set) tar(ctx context.Context, f *File, content *io.SectionReader) (members []*File, _ error) {
	for r := tar.NewReader(content); ctx.Err() == nil && !s.tooMany(members); {
		h, err := r.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return members, err
		}
		m := f.member(h.Name)
		switch {
		case h.Typeflag == tar.TypeDir, h.Typeflag == tar.TypeXGlobalHeader, isResourceFork(m.Name):
		case h.Typeflag != tar.TypeReg || cmp.Or(h.PAXRecords["GNU.sparse.major"], h.PAXRecords["GNU.sparse.map"]) != "":
			s.skip(m.Name, "it is a link or a special file", "")
		default:
			offset, _ := content.Seek(0, io.SeekCurrent)
			members = append(members, m.from(io.NewSectionReader(content, offset, min(h.Size, content.Size()-offset))))
		}
	}
	return members, ctx.Err()
}

func (s *Set) zip(_ context.Context, f *File, content *io.SectionReader) (members []*File, _ error) {
	z, err := zip.NewReader(content, content.Size())
	switch {
	case errors.Is(err, zip.ErrFormat):
		return nil, errNoIndex
	case err != nil && !errors.Is(err, zip.ErrInsecurePath):
		return nil, err
	case !indexesFirstMember(z, f.Head):
		return nil, errNoIndex
	}
	for _, entry := range z.File {
		m := f.member(entry.Name)
		switch {
		case entry.Mode().IsDir(), isResourceFork(m.Name), s.tooMany(members):
		case !entry.Mode().IsRegular():
			s.skip(m.Name, "it is a link or a special file", "")
		case entry.Flags&encrypted != 0:
			s.skip(m.Name, "it is encrypted", "Unpack the archive first.")
		case entry.Method != zip.Store && entry.Method != zip.Deflate:
			s.skip(m.Name, "its compression is not deflate", "Unpack the archive first.")
		default:
			// The reader holds each member to the size that it declares.
			size := int64(min(entry.UncompressedSize64, math.MaxInt64))
			if err := cmp.Or(checkExpansion(int64(min(entry.CompressedSize64, uint64(content.Size()))), size), f.budget.raise(new(int64), size)); err != nil {
				return nil, err
			}
			m.Open = entry.Open
			members = append(members, m)
		}
	}
	return members, nil
}

// indexesFirstMember is false when the index that was found is that of a zip inside a cut one.
func indexesFirstMember(z *zip.Reader, head []byte) bool {
	if !bytes.HasPrefix(head, []byte(localHeader)) || len(head) < nameOffset {
		return true
	}
	name := string(head[nameOffset:])
	return slices.ContainsFunc(z.File, func(entry *zip.File) bool {
		return strings.HasPrefix(name, entry.Name[:min(len(entry.Name), len(name))])
	})
}

// tooMany stops a listing that add is bound to refuse.
func (s *Set) tooMany(members []*File) bool { return s.count+len(members) > limit.Files }
