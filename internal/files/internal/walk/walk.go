// Package walk lists the plain files in paths, folders, archives and compressed
// streams. It never unpacks an archive into a folder, so a member's name is only a label.
package walk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/files/internal/limit"
)

// headBytes is enough to see a tar header.
const headBytes = 512

// File is a file's content, without its compression.
type File struct {
	// Name is for messages. It leaves out the folder that the user named, which is private.
	Name string
	// Path is all of the folders and archives around the file, set apart by slashes.
	Path string
	// Head is the start of the content.
	Head []byte
	// Open may be called many times, and from several goroutines.
	Open func() (io.ReadCloser, error)

	// random gives random access, where that takes no copy. It is nil otherwise.
	random func() (*io.SectionReader, error)
	depth  int
	budget *budget
}

// Problem is a file that was skipped or read only in part.
type Problem struct{ Name, Reason, Advice string }

// Set is what was found. It must be closed.
type Set struct {
	// Files is in the order of their names, whatever the order of the paths.
	Files    []*File
	Problems []Problem

	count    int
	inMemory int
	cleanup  []func()
}

// Close releases open archives and temporary files.
func (s *Set) Close() {
	for _, f := range s.cleanup {
		f()
	}
}

// Paths lists the files in paths. "-" is stdin.
func Paths(ctx context.Context, paths []string, stdin io.Reader) (*Set, error) {
	s := &Set{}
	for _, p := range slices.Compact(slices.Sorted(slices.Values(paths))) {
		if err := s.root(ctx, p, stdin); err != nil {
			s.Close()
			return nil, err
		}
	}
	// A file may be named once by itself and once by its folder, whose name for it is longer.
	slices.SortStableFunc(s.Files, func(a, b *File) int { return cmp.Or(cmp.Compare(a.Path, b.Path), len(b.Name)-len(a.Name)) })
	s.Files = slices.CompactFunc(s.Files, func(a, b *File) bool { return a.Path == b.Path && a.budget != b.budget })
	slices.SortStableFunc(s.Files, func(a, b *File) int { return cmp.Compare(a.Name, b.Name) })
	return s, nil
}

func (s *Set) root(ctx context.Context, name string, stdin io.Reader) error {
	if name == "-" {
		if stdin == nil {
			return errors.New("there is no standard input to read; name a file in place of -")
		}
		return s.stream(ctx, &File{Name: "standard input", Path: "-"}, stdin)
	}
	info, err := os.Stat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s: no such file or folder; check the path", name)
	}
	var abs string
	if err == nil {
		abs, err = filepath.Abs(name)
	}
	switch {
	case err != nil:
		return fmt.Errorf("%s cannot be read: %w; check the path and its permissions", name, cause(err))
	case info.IsDir():
		return s.folder(ctx, abs, "")
	case info.Mode().IsRegular():
		return s.disk(ctx, abs, filepath.Base(abs), info.Size())
	}
	pipe, err := os.Open(name)
	if err != nil {
		return fmt.Errorf("%s cannot be read: %w; check its permissions", name, cause(err))
	}
	defer pipe.Close()
	return s.stream(ctx, &File{Name: filepath.Base(abs), Path: filepath.ToSlash(abs)}, pipe)
}

func (s *Set) folder(ctx context.Context, dir, name string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		s.unreadable(cmp.Or(name, filepath.Base(dir)), err)
	}
	for _, e := range entries {
		full, name := filepath.Join(dir, e.Name()), path.Join(name, e.Name())
		info, statErr := os.Stat(full)
		var err error
		switch {
		case strings.HasPrefix(e.Name(), ".churnctl-"): // An export that is being written.
		case statErr != nil:
			s.unreadable(name, statErr)
		case info.Mode().IsRegular():
			err = s.disk(ctx, full, name, info.Size())
		case !info.IsDir():
			s.skip(name, "it is not a regular file", "")
		case e.Type()&fs.ModeSymlink != 0:
			s.skip(name, "it is a link to a folder", "Name the folder itself to have it read.")
		case e.Name() == ".git":
			s.skip(name, "it is a Git database", "")
		default:
			err = s.folder(ctx, full, name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Set) disk(ctx context.Context, full, name string, size int64) error {
	if size > limit.FileBytes {
		return fmt.Errorf("%s: %w", name, tooLarge())
	}
	return s.add(ctx, &File{
		Name: name, Path: filepath.ToSlash(full), budget: newBudget(size),
		Open: func() (io.ReadCloser, error) { return os.Open(full) },
		random: func() (*io.SectionReader, error) {
			f, err := os.Open(full)
			if err != nil {
				return nil, err
			}
			s.cleanup = append(s.cleanup, func() { f.Close() })
			return io.NewSectionReader(f, 0, size), nil
		},
	})
}

// stream adds what can be read only once.
func (s *Set) stream(ctx context.Context, f *File, r io.Reader) error {
	// A terminal or a pipe may block for ever, and Ctrl-C must still end the read.
	pr, pw := io.Pipe()
	defer pr.Close()
	defer context.AfterFunc(ctx, func() { pw.CloseWithError(ctx.Err()) })()
	go func() {
		_, err := io.Copy(pw, r)
		pw.CloseWithError(err)
	}()
	content, err := s.spool(ctx, pr)
	if err != nil {
		return fmt.Errorf("read %s: %w", f.Name, err)
	}
	f.budget = newBudget(content.Size())
	return s.add(ctx, f.from(content))
}

// from makes content the file's.
func (f *File) from(content *io.SectionReader) *File {
	f.random = func() (*io.SectionReader, error) { return io.NewSectionReader(content, 0, content.Size()), nil }
	f.Open = func() (io.ReadCloser, error) {
		return io.NopCloser(io.NewSectionReader(content, 0, content.Size())), nil
	}
	return f
}

// add lists f, or what is inside it.
func (s *Set) add(ctx context.Context, f *File) error {
	if s.count++; s.count > limit.Files {
		return limit.Exceeded("name only the folders of the operator in question", "the input has more files than the limit of %d", limit.Files)
	}
	err := ctx.Err()
	if err == nil {
		err = f.decompress()
	}
	switch {
	case err != nil:
	case isZip(f.Head):
		return s.archive(ctx, f, s.zip)
	case isTar(f.Head):
		return s.archive(ctx, f, s.tar)
	default:
		s.Files = append(s.Files, f)
		return nil
	}
	if Fatal(err) {
		return fmt.Errorf("%s: %w", f.Name, err)
	}
	s.unreadable(f.Name, err)
	return nil
}

// Fatal reports whether err ends the whole read, and not just one file's.
func Fatal(err error) bool {
	_, past := errors.AsType[*limit.Error](err)
	return past || errors.Is(err, errSpool) || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}

func (s *Set) skip(name, reason, advice string) {
	s.Problems = append(s.Problems, Problem{name, "was skipped: " + reason, advice})
}

func (s *Set) unreadable(name string, err error) {
	reason, advice := Explain(err)
	s.skip(name, reason, advice)
}

// Explain words an error from reading a file, and leaves out the file's private path.
func Explain(err error) (reason, advice string) {
	if _, ok := errors.AsType[*fs.PathError](err); ok {
		return "it cannot be read (" + cause(err).Error() + ")", "Check the file and its permissions."
	}
	if errors.Is(err, errNoIndex) {
		return err.Error(), "Copy or download it again, or unpack what is left with bsdtar -xf FILE."
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return "it is cut short", "Copy or download it again."
	}
	return "it is damaged (" + err.Error() + ")", "Copy or download it again."
}

func cause(err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return e.Err
	}
	return err
}
