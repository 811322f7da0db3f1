package walk

import (
	"cmp"
	"io"
	"sync"

	"github.com/churnctl/churnctl/internal/files/internal/limit"
)

// budget is how far one file on disk may expand, with all that is inside it.
type budget struct {
	mu   sync.Mutex
	left int64
}

func newBudget(stored int64) *budget {
	return &budget{left: 4*limit.RatioFrom + limit.Ratio*stored}
}

// raise charges for a stream's output up to n, of which paid has been charged on an earlier pass.
func (b *budget) raise(paid *int64, n int64) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if n > *paid {
		b.left, *paid = b.left-(n-*paid), n
	}
	if b.left < 0 {
		return tooDense()
	}
	return nil
}

func checkExpansion(in, out int64) error {
	switch {
	case out > limit.FileBytes:
		return tooLarge()
	case out > limit.RatioFrom && out/limit.Ratio > in:
		return tooDense()
	}
	return nil
}

func tooLarge() error {
	return limit.Exceeded("split it, or collect a shorter period", "it is larger than the limit of %d GiB", limit.FileBytes>>30)
}

func tooDense() error {
	return limit.Exceeded("if it is no decompression bomb, unpack it first", "it expands past the limit of %d times its size", limit.Ratio)
}

// expand returns an opener of open's content, decompressed within the limits.
func (b *budget) expand(open func() (io.ReadCloser, error), c codec) func() (io.ReadCloser, error) {
	paid := new(int64)
	lookAhead := sync.OnceValue(func() error {
		r, err := b.start(open, c, paid, nil)
		if err == nil {
			defer r.Close()
			_, err = io.CopyN(io.Discard, r, 4*limit.RatioFrom)
		}
		if !Fatal(err) {
			return nil // Damage is for the reader to find.
		}
		return err
	})
	return func() (io.ReadCloser, error) { return b.start(open, c, paid, lookAhead) }
}

func (b *budget) start(open func() (io.ReadCloser, error), c codec, paid *int64, lookAhead func() error) (io.ReadCloser, error) {
	source, err := open()
	if err != nil {
		return nil, err
	}
	e := &expansion{source: source, in: counter{r: source}, budget: b, paid: paid, lookAhead: lookAhead}
	if e.out.r, e.release, err = c(&e.in); err != nil {
		source.Close()
		return nil, err
	}
	return e, nil
}

// A stream this dense may be a bomb.
const (
	suspectBytes = 1 << 20
	suspectRatio = limit.Ratio / 4
)

type expansion struct {
	source  io.Closer
	in, out counter
	release func()
	budget  *budget
	paid    *int64
	// lookAhead, if set, tries the limits by decompression alone, which is far faster than parsing.
	lookAhead func() error
}

func (e *expansion) Read(p []byte) (int, error) {
	n, err := e.out.Read(p)
	past := cmp.Or(checkExpansion(e.in.n, e.out.n), e.budget.raise(e.paid, e.out.n))
	if past == nil && e.lookAhead != nil && e.out.n > suspectBytes && e.out.n/suspectRatio > e.in.n {
		past = e.lookAhead()
	}
	if past != nil {
		return 0, past
	}
	return n, err
}

func (e *expansion) Close() error {
	e.release()
	return e.source.Close()
}

type counter struct {
	r io.Reader
	n int64
}

func (c *counter) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	c.n += int64(n)
	return n, err
}
