// Package pages walks a bbolt file without trusting it. bbolt follows page
// numbers and offsets in mapped memory, partly in goroutines of its own, so a
// damaged file can crash the process in ways that cannot be recovered from.
package pages

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
)

// The layout of bbolt's format 2, in the machine's byte order.
const (
	magic       = 0xED0CDAED
	headerSize  = 16 // a page's ID (8), flags (2), count (2) and overflow (4)
	elementSize = 16
	bucketSize  = 16 // a bucket's root page (8) and sequence (8)
	metaSize    = 64

	branchPage = 1
	leafPage   = 2
	metaPage   = 4
	bucketFlag = 1

	maxDepth = 64
)

var order = binary.NativeEndian

// Visitor is given each key and value of each top-level bucket. It must not keep them.
type Visitor func(bucket, key, value []byte)

type walker struct {
	file     io.ReaderAt
	pageSize uint64
	seen     []bool
	visit    Visitor
	buffers  [maxDepth][]byte
}

// Walk checks the structure of a bbolt file whose values are all in top-level buckets.
func Walk(file io.ReaderAt, size int64, visit Visitor) error {
	m, err := readMeta(file, 0, 0)
	if err != nil {
		return err
	}
	// bbolt would fall back on the other meta page, and so lose the last commit in silence.
	second, err := readMeta(file, 1, m.pageSize)
	if err != nil {
		return err
	}
	if second.transaction > m.transaction {
		m = second
	}
	if m.pageSize < 512 || m.pages > uint64(size)/m.pageSize {
		return fmt.Errorf("it is cut short: %d bytes of %d", size, m.pages*m.pageSize)
	}
	w := &walker{file: file, pageSize: m.pageSize, seen: make([]bool, m.pages), visit: visit}
	return w.page(m.root, place{})
}

type meta struct{ pageSize, root, pages, transaction uint64 }

func readMeta(file io.ReaderAt, id, pageSize uint64) (meta, error) {
	page := make([]byte, headerSize+metaSize)
	if _, err := file.ReadAt(page, int64(id*pageSize)); err != nil {
		return meta{}, fmt.Errorf("read meta page %d: %w", id, err)
	}
	m, sum := page[headerSize:], fnv.New64a()
	sum.Write(m[:56])
	if order.Uint32(m) != magic {
		return meta{}, fmt.Errorf("page %d is not a bbolt meta page", id)
	}
	if order.Uint64(page) != id || order.Uint16(page[8:]) != metaPage || order.Uint64(m[56:]) != sum.Sum64() {
		return meta{}, fmt.Errorf("meta page %d fails its checksum", id)
	}
	return meta{uint64(order.Uint32(m[8:])), order.Uint64(m[16:]), order.Uint64(m[40:]), order.Uint64(m[48:])}, nil
}

// place is where a page stands in the tree. Its keys must be in [low, high); nil is no bound.
type place struct {
	bucket, low, high []byte
	depth             int
}

func (w *walker) page(id uint64, at place) error {
	pages := uint64(len(w.seen))
	if id < 2 || id >= pages || at.depth >= maxDepth {
		return fmt.Errorf("page %d is out of bounds", id)
	}
	page, err := w.read(id, 1, at.depth)
	if err != nil {
		return err
	}
	length := uint64(order.Uint32(page[12:])) + 1
	if order.Uint64(page) != id || id+length > pages {
		return fmt.Errorf("page %d has a wrong header", id)
	}
	for i := id; i < id+length; i++ {
		if w.seen[i] {
			return fmt.Errorf("page %d is used twice", i)
		}
		w.seen[i] = true
	}
	if length > 1 {
		if page, err = w.read(id, length, at.depth); err != nil {
			return err
		}
	}
	err = w.node(page, at)
	if errors.Is(err, errNode) {
		return fmt.Errorf("page %d has wrong entries", id)
	}
	return err
}

func (w *walker) read(id, length uint64, depth int) ([]byte, error) {
	if uint64(cap(w.buffers[depth])) < length*w.pageSize {
		w.buffers[depth] = make([]byte, length*w.pageSize)
	}
	page := w.buffers[depth][:length*w.pageSize]
	if _, err := w.file.ReadAt(page, int64(id*w.pageSize)); err != nil {
		return nil, fmt.Errorf("read page %d: %w", id, err)
	}
	return page, nil
}

var errNode = errors.New("wrong entries")

type element struct {
	key, value []byte
	child      uint64
	flags      uint32
}

func (w *walker) node(page []byte, at place) error {
	list, ok := elements(page)
	if !ok {
		return errNode
	}
	for i, e := range list {
		below := place{at.bucket, e.key, at.high, at.depth + 1}
		if i+1 < len(list) {
			below.high = list[i+1].key
		}
		var err error
		switch {
		case bytes.Compare(e.key, at.low) < 0 || below.high != nil && bytes.Compare(e.key, below.high) >= 0:
			err = errNode
		case order.Uint16(page[8:]) == branchPage:
			err = w.page(e.child, below)
		case at.bucket != nil && e.flags == 0:
			w.visit(at.bucket, e.key, e.value)
		case at.bucket != nil || e.flags != bucketFlag || len(e.value) < bucketSize:
			err = errNode
		case order.Uint64(e.value) != 0:
			err = w.page(order.Uint64(e.value), place{bucket: e.key, depth: below.depth})
		default:
			// A small bucket's only page lies inside its value.
			inline := e.value[bucketSize:]
			if len(inline) < headerSize || order.Uint16(inline[8:]) != leafPage {
				return errNode
			}
			err = w.node(inline, place{bucket: e.key, depth: below.depth})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func elements(page []byte) ([]element, bool) {
	kind, count := order.Uint16(page[8:]), int(order.Uint16(page[10:]))
	isTreePage := kind == leafPage || kind == branchPage && count != 0
	if !isTreePage || headerSize+count*elementSize > len(page) {
		return nil, false
	}
	list := make([]element, count)
	// Keys and values follow the elements without gaps.
	next := uint64(headerSize + count*elementSize)
	for i := range list {
		offset := headerSize + i*elementSize
		raw := page[offset:]
		var valueSize uint64
		if kind == leafPage {
			list[i].flags, valueSize = order.Uint32(raw), uint64(order.Uint32(raw[12:]))
			raw = raw[4:]
		} else {
			list[i].child = order.Uint64(raw[8:])
		}
		start, keySize := uint64(offset)+uint64(order.Uint32(raw)), uint64(order.Uint32(raw[4:]))
		if start != next || keySize == 0 || start+keySize+valueSize > uint64(len(page)) {
			return nil, false
		}
		next = start + keySize + valueSize
		list[i].key, list[i].value = page[start:start+keySize], page[start+keySize:next]
	}
	return list, true
}
