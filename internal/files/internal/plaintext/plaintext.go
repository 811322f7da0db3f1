// Package plaintext reads text as editors, shells and clipboards leave it.
package plaintext

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/churnctl/churnctl/internal/files/internal/limit"
)

const bom = "\uFEFF"

// toUTF8 goes by the byte-order mark. Without one, the bytes stay as they are.
func toUTF8() transform.Transformer { return unicode.BOMOverride(transform.Nop) }

// Head returns the start of a file as UTF-8.
func Head(head []byte) string {
	decoded, _, _ := transform.Bytes(toUTF8(), head) // What cannot be decoded is replaced.
	return string(decoded)
}

// Is reports whether a file that starts with head is text.
func Is(head []byte) bool {
	s, controls := Head(head), 0
	for i := range len(s) {
		if c := s[i]; c < ' ' && !strings.ContainsRune("\t\n\r\f\x1b", rune(c)) {
			controls++
		}
	}
	return controls*50 <= len(s)
}

// NewReader returns r as UTF-8 whose lines end in a line feed.
func NewReader(r io.Reader) io.Reader { return &lineFeeds{r: transform.NewReader(r, toUTF8())} }

// lineFeeds turns CRLF and a lone CR into LF, and CR CR LF too, which a second conversion makes.
type lineFeeds struct {
	r io.Reader
	// returns counts the CRs whose meaning the next byte decides.
	returns int
}

func (l *lineFeeds) Read(p []byte) (int, error) {
	n, err := l.r.Read(p)
	if l.returns == 0 && bytes.IndexByte(p[:n], '\r') < 0 {
		return n, err
	}
	out := p[:0]
	for _, b := range p[:n] {
		switch {
		case b == '\r':
			if l.returns++; l.returns == 1 {
				out = append(out, '\n')
			}
		case b == '\n' && l.returns > 0:
			l.returns = 0
		default:
			l.returns = 0
			out = append(out, b)
		}
	}
	return len(out), err
}

// Line is a line without its end.
type Line struct {
	Text string
	// Number counts from one.
	Number int
	// Ended is false for a last line without a line feed, which may be cut.
	Ended bool
}

// Lines yields the lines of a reader from NewReader. An error comes last.
func Lines(r io.Reader) iter.Seq2[Line, error] {
	return func(yield func(Line, error) bool) {
		in := bufio.NewReaderSize(r, 64<<10)
		for n := 1; ; n++ {
			s, err := readLine(in)
			// Files that were joined keep their byte-order marks.
			if s != "" && !yield(Line{strings.TrimPrefix(strings.TrimSuffix(s, "\n"), bom), n, err == nil}, nil) {
				return
			}
			if err != nil {
				if !errors.Is(err, io.EOF) {
					yield(Line{Number: n}, err)
				}
				return
			}
		}
	}
}

func readLine(in *bufio.Reader) (string, error) {
	var parts []string
	for size := 0; size <= limit.ItemBytes; {
		part, err := in.ReadSlice('\n')
		full := errors.Is(err, bufio.ErrBufferFull)
		if !full && parts == nil {
			return string(part), err
		}
		if parts, size = append(parts, string(part)), size+len(part); !full {
			return strings.Join(parts, ""), err
		}
	}
	return "", limit.Exceeded("split it, or collect less", "a line is longer than the limit of %d MiB", limit.ItemBytes>>20)
}
