package walk

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/churnctl/churnctl/internal/files/internal/limit"
)

// memorySpool is how many bytes of all streams are held in memory before a temporary file is used.
const memorySpool = 32 << 20

var errSpool = errors.New("cannot keep a temporary copy (set TMPDIR to a folder with room)")

// spool gives random access to a stream. With an error it returns what came before, if it can.
func (s *Set) spool(ctx context.Context, r io.Reader) (*io.SectionReader, error) {
	r = WithContext(ctx, r)
	var buf bytes.Buffer
	_, err := io.CopyN(&buf, r, int64(memorySpool-s.inMemory)+1)
	if err != nil {
		if errors.Is(err, io.EOF) {
			err = nil
		}
		s.inMemory += buf.Len()
		return io.NewSectionReader(bytes.NewReader(buf.Bytes()), 0, int64(buf.Len())), err
	}
	f, err := os.CreateTemp("", "churnctl-input-")
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errSpool, err)
	}
	// The copy may hold credentials. Where an open file can lose its name, it does not outlive a kill.
	unlinked := os.Remove(f.Name()) == nil
	s.cleanup = append(s.cleanup, func() {
		if f.Close(); !unlinked {
			os.Remove(f.Name())
		}
	})
	n, err := io.Copy(f, io.LimitReader(io.MultiReader(&buf, r), limit.FileBytes+1))
	if e, ok := errors.AsType[*os.PathError](err); ok && e.Path == f.Name() {
		err = fmt.Errorf("%w: %w", errSpool, err)
	}
	if n > limit.FileBytes {
		err = tooLarge()
	}
	return io.NewSectionReader(f, 0, n), err
}

// WithContext returns a reader that fails once ctx is done.
func WithContext(ctx context.Context, r io.Reader) io.Reader { return contextReader{ctx, r} }

type contextReader struct {
	ctx context.Context
	r   io.Reader
}

func (c contextReader) Read(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.r.Read(p)
}
