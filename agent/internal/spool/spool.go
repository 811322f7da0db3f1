// Package spool queues batches until the server has them, on disk or in memory.
//
// It guarantees that:
//   - a batch leaves only through Drop, or as a reported loss;
//   - it never outgrows its limit: a batch that does not fit is refused;
//   - a batch keeps its sender and sequence number across restarts, so the
//     server stores a resend once. Each Open starts a new sender, so no number
//     is used twice whatever happened to the files;
//   - a file that is damaged is reported and set aside, never changed or deleted.
package spool

import (
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"
)

const (
	// reserve is kept free for the batch that says that the spool is full.
	reserve = 1 << 10
	// standbyBytes of memory keep batches flowing while the disk takes none.
	standbyBytes = 8 << 20
	// MinBytes is the least limit that makes sense.
	MinBytes = 16 * reserve
)

// ErrFull is returned by Append when the limit is reached.
var ErrFull = errors.New("the spool is full")

// Batch is a run of encoded records.
type Batch struct {
	// Append sets Sender and Sequence.
	Sender   string
	Sequence uint64
	// Records is their number, and First and Last bound their times.
	Records     uint32
	First, Last int64
	Payload     []byte
}

// Loss is data that was spooled and cannot be read back.
type Loss struct {
	// Batch tells as much as is known, and has no payload.
	Batch
	Reason string
	// Kept is where the damaged file is set aside, if it is.
	Kept string
}

// Spool is a queue with one reader. It is safe for concurrent use.
type Spool struct {
	mu       sync.Mutex
	id       string
	sender   string
	sequence uint64
	queue    []*run
	limit    int64
	// inMemory is the size of the payloads that no file holds.
	inMemory int64
	disk     *disk // nil without a folder
	lost     func(Loss)
}

// Open returns the spool in dir, or one in memory if dir is empty. lost hears
// of damage, now or later, and must not call the spool.
func Open(dir string, limit int64, lost func(Loss)) (*Spool, error) {
	if limit < MinBytes {
		return nil, fmt.Errorf("a spool of %d bytes is too small: give it at least %d KiB", limit, MinBytes>>10)
	}
	s := &Spool{id: rand.Text(), sender: rand.Text()[:senderSize], limit: limit, lost: lost}
	if dir == "" {
		return s, nil
	}
	var err error
	if s.disk, s.queue, err = openDisk(dir, limit, lost); err != nil {
		return nil, fmt.Errorf("open the spool in %s: %w", dir, err)
	}
	s.id = s.disk.identify(s.id)
	return s, nil
}

// ID names the spool for as long as its folder lasts.
func (s *Spool) ID() string { return s.id }

// Append queues a batch, durably unless the disk refuses it. An urgent batch
// may use the last kilobyte.
func (s *Spool) Append(b Batch, urgent bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	b.Sender, b.Sequence = s.sender, s.sequence+1
	size := int64(len(b.Payload))
	free := s.limit - s.inMemory - size - int64(headerSize+frameSize)
	if !urgent {
		free -= reserve
	}
	if s.disk != nil {
		free -= s.disk.queued
	}
	if free < 0 {
		return ErrFull
	}
	next := &run{}
	if s.disk != nil {
		var err error
		next.segment, next.offset, err = s.disk.write(b, free)
		if err != nil && s.inMemory > standbyBytes && !urgent {
			return fmt.Errorf("the spool cannot be written: %w", err)
		}
	}
	s.sequence++
	if n := len(s.queue); n > 0 && next.segment != nil && s.queue[n-1].segment == next.segment {
		next = s.queue[n-1]
	} else {
		s.queue = append(s.queue, next)
	}
	if next.add(b); next.segment == nil {
		next.Payload, s.inMemory = b.Payload, s.inMemory+size
	}
	return nil
}

// Oldest returns the first batch in the queue, and leaves it there.
func (s *Spool) Oldest() (Batch, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.queue) > 0 {
		r := s.queue[0]
		if r.segment == nil {
			return r.Batch, true
		}
		b, err := r.read()
		if err == nil {
			return b, true
		}
		r.segment.damaged = true
		s.lost(Loss{Batch: b, Reason: err.Error(), Kept: r.segment.path + damagedSuffix})
		s.drop()
	}
	return Batch{}, false
}

// Following returns the next batches of Oldest's sender after it, within a count
// and a size. It stops at damage, which Oldest reports in its turn.
func (s *Spool) Following(count, bytes int) (list []Batch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, queued := range s.queue {
		for r, isOldest := *queued, i == 0; r.batches > 0; isOldest = false {
			if isOldest {
				r.advance()
				continue
			}
			if len(list) == count || r.Sender != s.queue[0].Sender {
				return list
			}
			b, err := r.Batch, error(nil)
			if r.segment != nil {
				b, err = r.read()
			}
			if bytes -= len(b.Payload); err != nil || bytes < 0 {
				return list
			}
			list = append(list, b)
			r.advance()
		}
	}
	return list
}

// Drop removes the batch that Oldest returned.
func (s *Spool) Drop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.drop()
}

func (s *Spool) drop() {
	r := s.queue[0]
	if passed := r.advance(); r.segment == nil {
		s.inMemory -= int64(len(r.Payload))
	} else {
		s.disk.release(r.segment, passed)
	}
	if r.batches == 0 {
		s.queue[0], s.queue = nil, s.queue[1:]
	}
}

// Backlog is what a spool holds.
type Backlog struct {
	// OnDisk counts the records that would survive the process, and InMemory the others.
	OnDisk, InMemory int
	// Bytes is what counts toward the limit, damaged files included.
	Bytes int64
}

// Backlog returns what waits for the server.
func (s *Spool) Backlog() Backlog {
	s.mu.Lock()
	defer s.mu.Unlock()
	b := Backlog{Bytes: s.inMemory}
	if s.disk != nil {
		b.Bytes += s.disk.queued + s.disk.setAside
	}
	for _, r := range s.queue {
		if r.segment != nil {
			b.OnDisk += int(r.Records)
		} else {
			b.InMemory += int(r.Records)
		}
	}
	return b
}

// DiskError returns why the last batch is held in memory, or nil if it is not.
func (s *Spool) DiskError() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.disk == nil {
		return nil
	}
	return s.disk.failure
}

// Killed reports whether the spool's last user never closed it, and when that one last wrote.
func (s *Spool) Killed() (time.Time, bool) {
	if s.disk == nil {
		return time.Time{}, false
	}
	return s.disk.killed, !s.disk.killed.IsZero()
}

// Close releases the folder. What is queued on disk stays for the next Open.
func (s *Spool) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.disk == nil {
		return nil
	}
	return s.disk.close()
}
