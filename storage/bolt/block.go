package bolt

import (
	"bytes"
	"encoding/binary"
	"math"

	"github.com/churnctl/churnctl/storage/internal/codec"
	"github.com/churnctl/churnctl/storage/internal/wire"
)

// A stream's last block is rewritten with each batch until it is full. bbolt
// rewrites its pages anyway, and records compress far better together than by
// the batch, with no compaction to run later.
const (
	// With its last batch, a full block then just about fills three pieces.
	fullBlockBytes = 5400
	fullBlockPlain = 128 << 10
)

// blockKey sorts a stream's blocks in order of writing and of time at once.
type blockKey struct {
	stream id
	// horizon is the latest time in this block and all before it. A query seeks to it.
	horizon int64
	number  uint32
}

const blockKeySize = 21

func (k blockKey) bytes() []byte {
	key := binary.BigEndian.AppendUint64(k.stream.key(blockPrefix), uint64(k.horizon)^1<<63)
	return binary.BigEndian.AppendUint32(key, k.number)
}

// parseBlockKey reports whether key is that of a piece of one of the stream's blocks.
func parseBlockKey(key []byte, stream id) (blockKey, bool) {
	if len(key) != blockKeySize+pieceIndexSize || !bytes.HasPrefix(key, stream.key(blockPrefix)) {
		return blockKey{}, false
	}
	return blockKey{stream, int64(binary.BigEndian.Uint64(key[9:]) ^ 1<<63), binary.BigEndian.Uint32(key[17:])}, true
}

// block is a stream's block, with its place.
type block struct {
	key blockKey
	codec.Block
}

func readBlock(b *bucket, key blockKey) (block, error) {
	value, err := b.getLong(key.bytes())
	if err != nil {
		return block{}, err
	}
	parsed, err := codec.ParseBlock(value)
	return block{key, parsed}, err
}

func writeBlock(b *bucket, key blockKey, entries []codec.Entry) error {
	return b.putLong(key.bytes(), 0, codec.EncodeBlock(entries))
}

// lastBlock finds the last block of a stream that is registered.
func lastBlock(b *bucket, stream id) (blockKey, bool) {
	c := b.raw.Cursor()
	var key []byte
	if after, _ := c.Seek(blockKey{stream, math.MaxInt64, math.MaxUint32}.bytes()); after == nil {
		key, _ = c.Last()
	}
	// Prev gives nil on a page that this transaction has emptied. The stream's own listing ends the loop.
	for key == nil {
		key, _ = c.Prev()
	}
	return parseBlockKey(key, stream)
}

// appendEntries adds entries to the end of a stream.
func appendEntries(b *bucket, stream id, entries []codec.Entry) error {
	key, ok := lastBlock(b, stream)
	if !ok {
		key = blockKey{stream, math.MinInt64, 0}
	} else {
		last, err := readBlock(b, key)
		if err != nil {
			return err
		}
		if len(last.Frame) >= fullBlockBytes || last.Plain >= fullBlockPlain {
			key.number++
		} else {
			earlier, err := last.Entries()
			if err != nil {
				return err
			}
			entries = append(earlier, entries...)
			if err := b.deleteLong(key.bytes()); err != nil {
				return err
			}
		}
	}
	// The last block may run to twice the size, so that its earlier entries stay under its number.
	first, size := 0, 0
	for i, e := range entries {
		key.horizon, size = max(key.horizon, e.End), size+len(e.Record)+len(e.Profile)
		if size >= 2*fullBlockPlain || i == len(entries)-1 {
			if err := writeBlock(b, key, entries[first:i+1]); err != nil {
				return err
			}
			first, size = i+1, 0
			key.number++
		}
	}
	return nil
}

// scan finds a stream's blocks in a window, and can go on in a later transaction.
type scan struct {
	window codec.Span
	next   blockKey
	done   bool
}

func newScan(stream id, window codec.Span) *scan {
	return &scan{window: window, next: blockKey{stream, window.Start, 0}}
}

// These bound the work of one step, and so the length of a read transaction.
const (
	stepBlocks = 1024
	stepBytes  = 256 << 10
)

// step returns copies of the next blocks, perhaps none.
func (s *scan) step(b *bucket) ([]block, error) {
	var found []block
	c := b.raw.Cursor()
	for looked, size := 0, 0; looked < stepBlocks && size < stepBytes; looked++ {
		raw, value := c.Seek(s.next.bytes())
		key, ok := parseBlockKey(raw, s.next.stream)
		if !ok {
			s.done = true
			break
		}
		// A last block that has grown since it was read comes again, with a later horizon.
		again := key.number < s.next.number
		s.next = blockKey{key.stream, key.horizon, key.number + 1}
		head, err := payload(raw, value)
		if err != nil {
			return nil, err
		}
		if again || wire.NewReader(head).Int() > s.window.End {
			continue
		}
		blk, err := readBlock(b, key)
		if err != nil {
			return nil, err
		}
		found, size = append(found, blk), size+len(blk.Frame)
	}
	return found, nil
}
