package spool

import (
	"fmt"
	"os"
)

// run is a part of the queue: one batch in memory, or batches that follow one another in a segment.
// An entry for each of those would take nearly as much memory as small batches take disk.
type run struct {
	// Batch sums up those that are left. It has a payload only without a segment.
	Batch
	batches int

	segment *segment
	// offset is where the first of them starts, and head its frame once that has been read.
	offset int64
	head   frame
}

// add counts one more batch in.
func (r *run) add(b Batch) {
	if r.batches++; r.batches == 1 {
		r.Batch = b
		r.Payload = nil
		return
	}
	r.Records += b.Records
	r.First, r.Last = min(r.First, b.First), max(r.Last, b.Last)
}

// read returns the first batch. On an error, it tells as much of it as is known.
// If the frame itself is unreadable, the rest of the run cannot be found and counts as part of it.
func (r *run) read() (Batch, error) {
	r.head = frame{}
	f, err := os.Open(r.segment.path)
	if err != nil {
		return r.Batch, err
	}
	defer f.Close()
	var encoded [frameSize]byte
	if _, err := f.ReadAt(encoded[:], r.offset); err != nil {
		return r.Batch, fmt.Errorf("read the frame at byte %d: %w", r.offset, err)
	}
	if r.head, err = decodeFrame(encoded, r.offset); err != nil {
		return r.Batch, err
	}
	b := r.head.Batch
	b.Sender = r.Sender
	payload, start := make([]byte, r.head.size), r.offset+frameSize
	if _, err := f.ReadAt(payload, start); err != nil {
		return b, fmt.Errorf("read the batch at byte %d: %w", start, err)
	}
	if checksum(payload) != r.head.checksum {
		return b, fmt.Errorf("the batch at byte %d fails its checksum", start)
	}
	b.Payload = payload
	return b, nil
}

// advance passes what read returned, and tells how many batches that was.
func (r *run) advance() int {
	passed := r.batches
	if r.head.sound {
		passed, r.offset, r.Records = 1, r.offset+frameSize+r.head.size, r.Records-r.head.Records
	}
	r.batches -= passed
	return passed
}
