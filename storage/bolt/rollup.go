package bolt

import (
	"encoding/binary"

	"github.com/churnctl/churnctl/storage/internal/codec"
)

// groupBlocks is how many of a stream's blocks make a group, which gets a roll-up when the next one begins.
// That is some 250 profiles of a busy operator.
const groupBlocks = 16

func (k blockKey) group() uint32 { return k.number / groupBlocks }

func rollUpKey(stream id, group uint32) []byte {
	return binary.BigEndian.AppendUint32(stream.key(rollUpPrefix), group)
}

// appendProfiles is appendEntries for a stream of profiles. It rolls up the groups that this completes.
func (b *batch) appendProfiles(st codec.Stream, stream id) error {
	before, _ := lastBlock(b.bucket, stream)
	if err := appendEntries(b.bucket, stream, b.entries[st]); err != nil {
		return err
	}
	after, _ := lastBlock(b.bucket, stream)
	for group := before.group(); group < after.group(); group++ {
		blocks, err := readGroup(b.bucket, stream, group)
		if err != nil {
			return err
		}
		p, err := b.packers.get(b.bucket, packerKey{b.partition.id, tableID(st)})
		if err != nil {
			return err
		}
		value, err := codec.EncodeRollUp(p.Table, blocks)
		if err == nil {
			err = b.bucket.putLong(rollUpKey(stream, group), 0, value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func readGroup(b *bucket, stream id, group uint32) (blocks []codec.Block, _ error) {
	c := b.raw.Cursor()
	for raw, _ := c.Seek(stream.key(blockPrefix)); ; raw, _ = c.Next() {
		key, ok := parseBlockKey(raw, stream)
		if !ok || key.group() > group {
			return blocks, nil
		}
		// The further pieces of a block have its number too.
		if key.number == group*groupBlocks+uint32(len(blocks)) {
			blk, err := readBlock(b, key)
			if err != nil {
				return nil, err
			}
			blocks = append(blocks, blk.Block)
		}
	}
}

// rollUps are those that a query has met, by group. It is nil for a group that had none when its first
// block was read, and stays so: the query has then begun to answer from the blocks.
type rollUps map[uint32]*codec.RollUp

func (known rollUps) read(b *bucket, blocks []block) error {
	for _, blk := range blocks {
		group := blk.key.group()
		if _, met := known[group]; met {
			continue
		}
		value, err := b.getLong(rollUpKey(blk.key.stream, group))
		if known[group] = nil; value != nil {
			known[group], err = codec.ParseRollUp(value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
