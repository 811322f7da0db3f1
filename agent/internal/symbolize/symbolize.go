// Package symbolize names the addresses of a Go program from the tables that its
// own runtime uses, which stripping leaves in place. A binary is untrusted: it
// is only read, and the time and memory that it can cost are bounded.
package symbolize

import (
	"errors"
	"fmt"
	"io"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
)

const (
	maxBinary = 2 << 30
	maxBuilds = 8
	// A build that has come to hold keptBytes starts afresh at its next use. One use may take it to maxBytes.
	keptBytes, maxBytes = 4 << 20, 32 << 20
	entryBytes          = 64
	maxInlined          = 128
)

// Frame is one line of code.
type Frame struct {
	Function, File string
	Line           int
}

// Place is what is known of one address.
type Place struct {
	// Frames holds the inlined calls, innermost first, and then the function. As
	// in Go's own profiles, generated wrappers are left out, so it may be empty.
	Frames []Frame
	// Go is false for an address in C code or outside the program.
	Go bool
	// StackUsed is how many bytes the function has put on the stack so far, or -1 if that is unknown.
	StackUsed int
}

// build is what has been learned of one build.
type build struct {
	layout
	mu     sync.Mutex
	places map[uint64]Place
	texts  map[uint64]string
	bytes  int
}

type buildKey struct {
	origin, id string
	size       int64
}

// Cache remembers the latest builds' symbols. It is safe for concurrent use.
type Cache struct{ builds *lru.Cache[buildKey, *build] }

// NewCache returns an empty cache.
func NewCache() *Cache {
	builds, _ := lru.New[buildKey, *build](maxBuilds) // It fails only for a size under one.
	return &Cache{builds}
}

// Binary names addresses in one file. It is not safe for concurrent use.
type Binary struct {
	file  *file
	build *build
}

// Open reads an executable's headers; r must stay open while the result is in
// use. A file can claim any build ID, so only files of one origin share symbols.
func (c *Cache) Open(r io.ReaderAt, size int64, origin string) (*Binary, error) {
	if size > maxBinary {
		return nil, fmt.Errorf("it is larger than %d GiB", maxBinary>>30)
	}
	m, err := readImage(&file{r: r, size: uint64(size)})
	if err != nil {
		return nil, err
	}
	key := buildKey{origin, m.buildID(), size}
	if known, ok := c.builds.Get(key); ok && !known.full() {
		return &Binary{m.file, known}, nil
	}
	l, err := findLayout(m)
	if err != nil {
		return nil, err
	}
	b := &build{layout: l, places: map[uint64]Place{}, texts: map[uint64]string{}}
	if key.id != "" {
		c.builds.Add(key, b)
	}
	return &Binary{m.file, b}, nil
}

func (b *build) full() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.bytes > keptBytes
}

// CodeEnd is the address at which the file's code ends. A process's differs by as much as the loader moved it.
func (b *Binary) CodeEnd() uint64 { return b.build.codeEnd }

// Err returns the first failure of any Lookup.
func (b *Binary) Err() error { return b.file.err }

// Lookup names an address of the file. For a return address, pass the one before it.
func (b *Binary) Lookup(address uint64) Place {
	known := b.build
	known.mu.Lock()
	defer known.mu.Unlock()
	p, ok := known.places[address]
	if ok {
		return p
	}
	if known.bytes > maxBytes {
		b.file.fail(errors.New("its symbols take too much memory"))
	}
	if p = b.read(address); b.Err() != nil {
		return Place{}
	}
	known.places[address], known.bytes = p, known.bytes+entryBytes*(1+len(p.Frames))
	return p
}

func (b *Binary) read(address uint64) Place {
	f, pc, ok := tables{b.file, &b.build.layout}.functionAt(address)
	if !ok {
		return Place{}
	}
	p := Place{Go: true, StackUsed: -1}
	if f.flags()&writesSP == 0 {
		p.StackUsed = int(f.value(stackField, pc))
	}
	add := func(kind byte, name uint64) {
		if kind == f.wrapper {
			return
		}
		frame := Frame{Function: b.text(f.names + name), Line: max(0, int(f.value(lineField, pc)))}
		if at, ok := f.fileAt(pc); ok {
			frame.File = b.text(at)
		}
		p.Frames = append(p.Frames, frame)
	}
	for range maxInlined {
		call, ok := f.inlinedAt(pc)
		if !ok {
			break
		}
		add(f.u8(call+f.callKind), f.u32(call+f.callName))
		pc = f.u32(call + f.callParent)
	}
	add(f.kind(), f.field(nameField))
	return p
}

func (b *Binary) text(at uint64) string {
	s, ok := b.build.texts[at]
	if !ok {
		if s = b.file.text(at); b.Err() == nil {
			b.build.texts[at], b.build.bytes = s, b.build.bytes+entryBytes+len(s)
		}
	}
	return s
}
