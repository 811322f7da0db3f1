package objdiff

import (
	"math"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// Whole versions up to these sizes in memory are shelved together.
const (
	smallBytes  = 32 << 10
	mediumBytes = 256 << 10
)

// shelves hold previous versions within a budget of bytes. Each class has its own shelf, and the
// fullest one makes room, so that neither cold metadata nor large objects push out small hot ones.
type shelves struct {
	budget                        int
	partial, small, medium, large *shelf
}

type shelf struct {
	*simplelru.LRU[name, *version]
	size int
}

func newShelves(budget int) *shelves {
	return &shelves{budget, newShelf(), newShelf(), newShelf(), newShelf()}
}

func newShelf() *shelf {
	s := &shelf{}
	// NewLRU fails only on a size below one.
	s.LRU, _ = simplelru.NewLRU(math.MaxInt, func(_ name, v *version) { s.size -= v.size })
	return s
}

func (s *shelves) size() int { return s.partial.size + s.small.size + s.medium.size + s.large.size }

// find returns the version of a name and its shelf, or nil.
func (s *shelves) find(key name) (*version, *shelf) {
	for _, on := range [...]*shelf{s.partial, s.small, s.medium, s.large} {
		if v, ok := on.Peek(key); ok {
			return v, on
		}
	}
	return nil, nil
}

// swap keeps v and returns the version that it replaces, if any.
func (s *shelves) swap(key name, v *version) *version {
	previous, on := s.find(key)
	if previous != nil {
		on.Remove(key)
	}
	for s.size() > 0 && s.size()+v.size > s.budget {
		s.fullest().RemoveOldest()
	}
	to := s.shelfFor(v)
	to.Add(key, v)
	to.size += v.size
	return previous
}

func (s *shelves) shelfFor(v *version) *shelf {
	switch {
	case v.metadataOnly:
		return s.partial
	case v.size <= smallBytes:
		return s.small
	case v.size <= mediumBytes:
		return s.medium
	}
	return s.large
}

// fullest returns the shelf that must make room. Metadata is worth less than bodies, and keeps a third at most.
func (s *shelves) fullest() *shelf {
	if s.partial.size > s.budget/3 {
		return s.partial
	}
	fullest := s.small
	for _, other := range [...]*shelf{s.medium, s.large} {
		if other.size > fullest.size {
			fullest = other
		}
	}
	if fullest.size == 0 {
		return s.partial
	}
	return fullest
}
