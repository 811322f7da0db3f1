package spool

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
)

// A segment file is a header and then frames. Integers are little-endian, and
// checksums are CRC-32C.
//
//	header  "CHURNSPL" | version u32 | sender [26]byte | checksum of those u32
//	frame   size u32 | records u32 | sequence u64 | first i64 | last i64 |
//	        checksum of the payload u32 | checksum of those u32 | payload
const (
	magic         = "CHURNSPL"
	formatVersion = 1
	senderSize    = 26
	headerSize    = len(magic) + 4 + senderSize + 4
	frameSize     = 40
)

// errNewerFormat is returned by Open for a spool that a later release wrote.
var errNewerFormat = errors.New("the spool has a newer format")

var (
	le         = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

func checksum(b []byte) uint32 { return crc32.Checksum(b, castagnoli) }

// sealed reports whether b ends in the checksum of the rest.
func sealed(b []byte) bool { return le.Uint32(b[len(b)-4:]) == checksum(b[:len(b)-4]) }

func appendHeader(b []byte, sender string) []byte {
	start := len(b)
	b = append(le.AppendUint32(append(b, magic...), formatVersion), sender...)
	return le.AppendUint32(b, checksum(b[start:]))
}

func appendFrame(b []byte, batch Batch) []byte {
	start := len(b)
	b = le.AppendUint32(b, uint32(len(batch.Payload)))
	b = le.AppendUint32(b, batch.Records)
	b = le.AppendUint64(b, batch.Sequence)
	b = le.AppendUint64(b, uint64(batch.First))
	b = le.AppendUint64(b, uint64(batch.Last))
	b = le.AppendUint32(b, checksum(batch.Payload))
	return append(le.AppendUint32(b, checksum(b[start:])), batch.Payload...)
}

// frame is what stands before a payload. Its Batch lacks that, and the sender.
type frame struct {
	Batch
	size     int64
	checksum uint32
	// sound is false in the zero frame.
	sound bool
}

func decodeFrame(b [frameSize]byte, offset int64) (frame, error) {
	if !sealed(b[:]) {
		return frame{}, fmt.Errorf("the frame at byte %d fails its checksum", offset)
	}
	return frame{sound: true, size: int64(le.Uint32(b[0:])), checksum: le.Uint32(b[32:]), Batch: Batch{
		Records: le.Uint32(b[4:]), Sequence: le.Uint64(b[8:]), First: int64(le.Uint64(b[16:])), Last: int64(le.Uint64(b[24:])),
	}}, nil
}

// contents is what a segment file holds.
type contents struct {
	// run has its whole batches, and end is where they end.
	run run
	end int64
	// cut says that the file ends inside a frame, as after a crash in mid-write.
	cut bool
	// damage says why the rest of the file cannot be read.
	damage string
}

// scan counts the batches of a segment. Payloads are checked when they are read.
func scan(file io.Reader, size int64) (c contents, err error) {
	r := bufio.NewReader(file)
	header := make([]byte, min(int64(headerSize), size))
	if _, err := io.ReadFull(r, header); err != nil {
		return c, err
	}
	switch known := min(len(header), len(magic)); {
	case string(header[:known]) != magic[:known]:
		return contents{damage: "it does not start like a spool file"}, nil
	case len(header) < headerSize:
		return contents{cut: size > 0}, nil
	case !sealed(header):
		return contents{damage: "its header fails its checksum"}, nil
	}
	if version := le.Uint32(header[len(magic):]); version > formatVersion {
		return c, fmt.Errorf("%w: version %d, and this agent reads version %d", errNewerFormat, version, formatVersion)
	}
	sender := string(header[len(magic)+4:][:senderSize])
	c.run.offset = int64(headerSize)
	for c.end = c.run.offset; c.end < size; {
		var encoded [frameSize]byte
		if c.cut = size-c.end < frameSize; c.cut {
			break
		}
		if _, err := io.ReadFull(r, encoded[:]); err != nil {
			return c, err
		}
		f, err := decodeFrame(encoded, c.end)
		if err != nil {
			c.damage = err.Error()
			break
		}
		if c.cut = size-c.end-frameSize < f.size; c.cut {
			break
		}
		if _, err := r.Discard(int(f.size)); err != nil {
			return c, err
		}
		f.Sender = sender
		c.run.add(f.Batch)
		c.end += frameSize + f.size
	}
	return c, nil
}
