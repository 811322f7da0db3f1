package protocol

import (
	"google.golang.org/protobuf/proto"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// Chunker groups records into messages of up to ChunkBytes. A larger record travels alone.
type Chunker struct {
	// Send receives each group, and owns it.
	Send    func([]*churnv1.Record) error
	records []*churnv1.Record
	bytes   int
}

// Add takes a record, and sends those before it if it does not fit.
func (c *Chunker) Add(r *churnv1.Record) error {
	const framing = 6 // a tag and a length
	size := proto.Size(r) + framing
	if c.bytes+size > ChunkBytes {
		if err := c.Flush(); err != nil {
			return err
		}
	}
	c.records, c.bytes = append(c.records, r), c.bytes+size
	return nil
}

// Flush sends the records that are waiting.
func (c *Chunker) Flush() error {
	records := c.records
	if len(records) == 0 {
		return nil
	}
	c.records, c.bytes = nil, 0
	return c.Send(records)
}
