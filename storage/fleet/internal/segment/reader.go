package segment

import (
	"encoding/binary"
	"slices"

	"github.com/churnctl/churnctl/storage/internal/codec"
	"github.com/churnctl/churnctl/storage/internal/symbols"
	"github.com/churnctl/churnctl/storage/internal/wire"
)

// Source is a stored segment, of which the first bytes may be at hand.
type Source struct {
	Size int64
	Head []byte
	// Fetch returns the bytes from one offset up to another.
	Fetch func(from, to int64) ([]byte, error)
}

func (s Source) bytes(from, to int64) ([]byte, error) {
	switch {
	case to > s.Size:
		return nil, wire.ErrMalformed
	case to <= int64(len(s.Head)):
		return s.Head[from:to], nil
	}
	return s.Fetch(from, to)
}

// Selection is some of a segment's blocks, with the tables that they need.
type Selection struct {
	blocks []written
	deltas map[codec.Stream][]byte
}

// Select fetches, in one request beyond the index, the blocks that want picks.
func Select(s Source, want func(codec.Stream, codec.Span) bool) (*Selection, error) {
	pieces, err := s.index()
	if err != nil {
		return nil, err
	}
	out := &Selection{deltas: map[codec.Stream][]byte{}}
	pieces = slices.DeleteFunc(pieces, func(p piece) bool { return !p.isTable() && !want(p.stream, p.span) })
	needed := map[codec.Stream]bool{}
	for _, p := range pieces {
		if p.stream.Signal == codec.ProfileSignal {
			needed[p.stream.SymbolsOwner()] = true
		}
	}
	if pieces = slices.DeleteFunc(pieces, func(p piece) bool { return p.isTable() && !needed[p.stream] }); len(pieces) == 0 {
		return out, nil
	}
	first, last := pieces[0], pieces[len(pieces)-1]
	all, err := s.bytes(first.offset, last.offset+last.length)
	if err != nil {
		return nil, err
	}
	for _, p := range pieces {
		switch data, err := unseal(all[p.offset-first.offset:][:p.length]); {
		case err != nil:
			return nil, err
		case p.isTable():
			out.deltas[p.stream] = data
		default:
			out.blocks = append(out.blocks, written{p, data})
		}
	}
	return out, nil
}

func (s Source) index() ([]piece, error) {
	header, err := s.bytes(0, headerSize)
	if err != nil {
		return nil, err
	}
	if header[0] != format {
		return nil, wire.ErrMalformed
	}
	end := headerSize + int64(binary.BigEndian.Uint32(header[1:]))
	index, err := s.bytes(headerSize, end)
	if err != nil {
		return nil, err
	}
	return decodeIndex(index, end, s.Size)
}

// Split returns the blocks of a signal that has no symbols, and the others.
func (s *Selection) Split(signal codec.Signal) (own, others *Selection) {
	own, others = &Selection{}, &Selection{deltas: s.deltas}
	for _, b := range s.blocks {
		if b.stream.Signal == signal {
			own.blocks = append(own.blocks, b)
		} else {
			others.blocks = append(others.blocks, b)
		}
	}
	return own, others
}

// Each visits the entries, each stream's in the order of their addition. A packed profile is for the table that comes with it.
func (s *Selection) Each(visit func(codec.Stream, codec.Entry, *symbols.Table) error) error {
	var table *symbols.Table
	var owner codec.Stream
	for _, b := range s.blocks {
		// A workload's profiles are adjacent.
		if next := b.stream.SymbolsOwner(); table == nil || b.stream.Signal == codec.ProfileSignal && next != owner {
			table, owner = symbols.NewTable(), next
			if delta := s.deltas[owner]; len(delta) > 0 {
				if err := table.Apply(delta); err != nil {
					return err
				}
			}
		}
		block, err := codec.ParseBlock(b.data)
		if err != nil {
			return err
		}
		entries, err := block.Entries()
		if err != nil {
			return err
		}
		for _, e := range entries {
			if err := visit(b.stream, e, table); err != nil {
				return err
			}
		}
	}
	return nil
}
