// Package codec is what the back ends share: how records are encoded, in
// blocks of one stream each, and which of them answer a query.
package codec

import "github.com/churnctl/churnctl/storage/internal/wire"

// Block is a run of entries, still compressed.
type Block struct {
	// Start is the earliest of its entries.
	Start int64
	// Plain is the length of Frame's content.
	Plain uint64
	Frame []byte
}

// EncodeBlock returns a block, which begins with the earliest start of its entries.
func EncodeBlock(entries []Entry) []byte {
	var plain, value wire.Buffer
	first, previous := Never.Start, int64(0)
	for _, e := range entries {
		e.appendTo(&plain, previous)
		first, previous = min(first, e.Start), e.Start
	}
	value.Int(first)
	value.Len(len(plain))
	return wire.Compress(value, plain)
}

// ParseBlock reads what EncodeBlock wrote.
func ParseBlock(value []byte) (Block, error) {
	r := wire.NewReader(value)
	b := Block{Start: r.Int(), Plain: r.Uint()}
	b.Frame = r.Rest()
	return b, r.Err()
}

// Entries decompresses the block.
func (b Block) Entries() ([]Entry, error) {
	plain, err := wire.Decompress(nil, b.Frame)
	if err != nil {
		return nil, err
	}
	if uint64(len(plain)) != b.Plain {
		return nil, wire.ErrMalformed
	}
	return decodeEntries(plain)
}
