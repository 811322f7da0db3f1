// Package ship delivers records to the server. It batches them, spools each
// batch, and drops it from the spool only once the server has made it durable.
// Whatever it has to give up becomes a gap record.
package ship

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/churnctl/churnctl/agent/internal/spool"
	"github.com/churnctl/churnctl/internal/client/protocol"
	"github.com/churnctl/churnctl/internal/setting"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

const (
	// DefaultMaxBytes is the size of a spool whose options name none.
	DefaultMaxBytes = 256 << 20
	// linger is how long a record waits for others to share its sync to disk.
	linger = 250 * time.Millisecond
	// maxRecordBytes keeps a batch under the server's limit.
	maxRecordBytes = protocol.MaxMessageBytes - 2*protocol.ChunkBytes
	// stagingBytes bounds what waits in memory for a slow disk.
	stagingBytes = 64 << 20
)

// ErrClosed is returned by Add after Close.
var ErrClosed = errors.New("the shipper is closed")

// Options configure New.
type Options struct {
	// SpoolDir keeps undelivered records across restarts. If empty, they stay in memory.
	SpoolDir string
	// MaxBytes bounds the spool. Zero means DefaultMaxBytes.
	MaxBytes int64
	// Cluster is put on the records that name none.
	Cluster string
	// Agent describes the sender, if it is a daemon. The server then corrects its clock and misses its spool.
	Agent func() *churnv1.Agent
	// Component is whose settings its advice names: the agent's by default.
	Component setting.Component
	Logger    *slog.Logger
}

// Shipper sends records in the order of their addition. It is safe for concurrent use.
type Shipper struct {
	options Options
	client  churnv1.IngestServiceClient
	spool   *spool.Spool
	counts  counts

	mu sync.Mutex
	// staged are the batches on their way to the spool. The last is still growing.
	staged      []spool.Batch
	stagedBytes int
	// losses are the gaps on their way to the spool, one for each reason.
	losses []*churnv1.Record
	closed bool

	added, spooled  signal
	closing         chan struct{}
	written, sent   chan struct{}
	abort           context.CancelFunc
	lastSendFailure error // the sender's, until sent is closed
	drained         bool  // likewise
}

// signal wakes a goroutine, and is never missed.
type signal chan struct{}

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// New starts a shipper, which first delivers what an earlier one left in the spool.
func New(conn grpc.ClientConnInterface, o Options) (*Shipper, error) {
	o.MaxBytes = cmp.Or(o.MaxBytes, DefaultMaxBytes)
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	s := &Shipper{
		options: o, client: churnv1.NewIngestServiceClient(conn), counts: newCounts(),
		added: make(signal, 1), spooled: make(signal, 1),
		closing: make(chan struct{}), written: make(chan struct{}), sent: make(chan struct{}),
	}
	var err error
	if s.spool, err = spool.Open(o.SpoolDir, o.MaxBytes, s.damaged); err != nil {
		return nil, err
	}
	if at, killed := s.spool.Killed(); killed {
		s.lose(lostInKill, spool.Batch{First: at.Add(-linger).UnixNano(), Last: max(at.UnixNano(), time.Now().UnixNano())},
			"it was killed, and kept nothing from then until it started again", "If it ran out of memory, raise its limit.")
		s.added.raise()
	}
	ctx, abort := context.WithCancel(context.Background())
	s.abort = abort
	go s.write()
	go s.send(ctx)
	return s, nil
}

// Agent returns the daemon's description with the spool's ID, or nil.
func (s *Shipper) Agent() *churnv1.Agent {
	if s.options.Agent == nil {
		return nil
	}
	agent := s.options.Agent()
	agent.SpoolId = s.spool.ID()
	return agent
}

// Drained tells, after Close, whether the server has every record and every gap.
func (s *Shipper) Drained() bool { return s.drained }

// Add queues a record without waiting for the disk or the network. It fails
// only after Close: a record that cannot be queued becomes a gap.
func (s *Shipper) Add(r *churnv1.Record) error {
	r.Cluster = cmp.Or(r.GetCluster(), s.options.Cluster)
	one, err := encode(r)

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return ErrClosed
	}
	defer s.added.raise()
	if gap := r.GetGap(); gap != nil {
		s.counts.gapsIn(gap.GetStage()).Inc()
	}
	switch size := len(one.Payload); {
	case err != nil:
		s.lose(lostAsInvalid, one, "they could not be encoded: "+err.Error(), "")
	case size > maxRecordBytes:
		s.lose(lostAsInvalid, one, fmt.Sprintf("each was over %d MiB", maxRecordBytes>>20), "")
	case s.stagedBytes+size > stagingBytes:
		s.lose(lostToDisk, one, "the spool's disk was too slow", "")
	default:
		s.stagedBytes += size
		s.stage(one)
	}
	return nil
}

// Close delivers what is queued, for as long as ctx allows. It returns an error
// if records are lost; those in a spool on disk wait there for the next start.
func (s *Shipper) Close(ctx context.Context) error {
	s.mu.Lock()
	again := s.closed
	s.closed = true
	s.mu.Unlock()
	if again {
		return nil
	}
	close(s.closing)
	<-s.written
	select {
	case <-s.sent:
	case <-ctx.Done():
	}
	s.abort()
	<-s.sent
	s.spoolLosses(true)

	left := s.spool.Backlog()
	err := s.spool.Close()
	if left.OnDisk > 0 {
		s.options.Logger.Info("Records wait in the spool for the next start", "records", left.OnDisk, "dir", s.options.SpoolDir)
	}
	if left.InMemory > 0 {
		return fmt.Errorf("%d records did not reach the server: %w", left.InMemory, cmp.Or(s.lastSendFailure, context.Cause(ctx), ErrClosed))
	}
	return err
}
