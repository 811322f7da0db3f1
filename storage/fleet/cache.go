package fleet

import (
	"bytes"
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

const (
	cacheBytes = 64 << 20
	// entryBytes is about what an entry takes beside its content.
	entryBytes = 200
)

// heads keeps the first bytes of the segments that queries read last, since each
// round of analysis reads most of what the one before did. Segments never change.
// A nil one keeps nothing.
type heads struct {
	mu    sync.Mutex
	kept  *simplelru.LRU[place, []byte]
	bytes int
}

type place struct {
	object string
	offset int64
}

func newHeads() *heads {
	h := &heads{}
	h.kept, _ = simplelru.NewLRU(math.MaxInt, func(_ place, head []byte) { h.bytes -= len(head) + entryBytes }) // The size is valid.
	return h
}

func (h *heads) get(l *listing) []byte {
	if h == nil {
		return nil
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	head, _ := h.kept.Get(place{l.object, l.offset})
	return head
}

func (h *heads) add(l *listing, head []byte) {
	if h == nil {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if at := (place{l.object, l.offset}); !h.kept.Contains(at) {
		h.kept.Add(at, bytes.Clone(head))
		h.bytes += len(head) + entryBytes
	}
	for h.bytes > cacheBytes {
		h.kept.RemoveOldest()
	}
}
