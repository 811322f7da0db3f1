package ship

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/churnctl/churnctl/agent/internal/spool"
	"github.com/churnctl/churnctl/internal/client/protocol"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

const (
	firstRetry = 100 * time.Millisecond
	// lastRetry is the longest pause, so that the spool starts to drain soon after the server is back.
	lastRetry = 10 * time.Second
	// closingRetry is the longest pause after Close.
	closingRetry = 500 * time.Millisecond
	// ackWithin is how long a connection may swallow a batch before it counts as dead.
	ackWithin = time.Minute
	// windowBatches may be under way at once. A fleet's server takes longer to store one than linger makes the next.
	windowBatches = 64
)

// send empties the spool until the shipper closes. After a failure one batch is
// under way at a time, so that a refusal is known to be about that one.
func (s *Shipper) send(ctx context.Context) {
	defer close(s.sent)
	link := &link{client: s.client, agent: s.Agent}
	defer link.close()
	delay, failed := firstRetry, false
	for finishing := false; ctx.Err() == nil; {
		b, ok := s.spool.Oldest()
		if !ok {
			if s.spoolLosses(false) {
				continue
			}
			if finishing {
				s.drained = true
				return
			}
			select {
			case <-s.spooled:
			case <-s.written:
				finishing = true
			}
			continue
		}
		reused := link.stream != nil
		window := []spool.Batch{b}
		if !failed {
			window = append(window, s.spool.Following(windowBatches-1, protocol.ChunkBytes-len(b.Payload))...)
		}
		acked, err := link.deliver(ctx, window)
		s.dropAcknowledged(window[:acked])
		switch failed = err != nil; {
		case err == nil:
			if s.lastSendFailure != nil {
				s.options.Logger.Info("The server takes records again")
			}
			s.lastSendFailure, delay = nil, firstRetry
		case hopeless(err) && len(window) > 1:
		case hopeless(err):
			s.refused(b, err)
			s.spool.Drop()
		case reused && status.Code(err) == codes.Unauthenticated:
			// A stream keeps the token that it was opened with, so it ends at each rotation.
		case ctx.Err() == nil:
			if s.lastSendFailure == nil || status.Code(err) != status.Code(s.lastSendFailure) {
				s.options.Logger.Warn("The server takes no records; they are spooled", "error", err)
			}
			s.lastSendFailure = err
			s.pause(ctx, delay/2+rand.N(delay/2))
			delay = min(2*delay, lastRetry)
		}
	}
}

// pause is cut short once the shipper is closing, since little time is left then.
func (s *Shipper) pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
		return
	case <-s.closing:
	}
	select {
	case <-time.After(min(d, closingRetry)):
	case <-ctx.Done():
	}
}

func (s *Shipper) dropAcknowledged(batches []spool.Batch) {
	for i, b := range batches {
		// A file may have been damaged since it was read, and the spool have passed on.
		if i > 0 {
			if oldest, ok := s.spool.Oldest(); !ok || oldest.Sender != b.Sender || oldest.Sequence != b.Sequence {
				return
			}
		}
		s.spool.Drop()
		s.counts.sent.Add(float64(b.Records))
	}
}

// hopeless reports whether the server will never take the batch, which must then not block the rest.
func hopeless(err error) bool {
	// gRPC's own refusals have no codes of their own.
	switch status.Code(err) {
	case codes.InvalidArgument:
		return true
	case codes.ResourceExhausted:
		return strings.Contains(err.Error(), "larger than max")
	case codes.Internal:
		return strings.Contains(err.Error(), "failed to unmarshal")
	}
	return false
}

func (s *Shipper) refused(b spool.Batch, err error) {
	s.options.Logger.Error("The server refused a batch for good", "records", b.Records, "error", err)
	if b.Records > 0 {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.lose(lostAsRefused, b, "the server refused them: "+status.Convert(err).Message(), "Check that agent and server are of one release.")
	}
}

// link is an ingest stream that reopens on demand.
type link struct {
	client churnv1.IngestServiceClient
	agent  func() *churnv1.Agent
	stream churnv1.IngestService_IngestClient
	sender string
	cancel context.CancelFunc
}

func (l *link) close() {
	if l.cancel != nil {
		l.cancel()
	}
	l.stream, l.cancel = nil, nil
}

// deliver sends batches of one sender, and returns how many the server has acknowledged: all, unless there is an error.
func (l *link) deliver(ctx context.Context, batches []spool.Batch) (acked int, err error) {
	// An acknowledgement does not name its sender.
	if l.stream == nil || l.sender != batches[0].Sender {
		l.close()
		ctx, l.cancel = context.WithCancel(ctx)
		l.sender = batches[0].Sender
	}
	timer := time.AfterFunc(ackWithin, l.cancel)
	defer func() {
		if !timer.Stop() && err != nil {
			err = fmt.Errorf("no acknowledgement in %v", ackWithin)
		}
		if err != nil {
			l.close()
		}
	}()
	if l.stream == nil {
		if l.stream, err = l.client.Ingest(ctx); err != nil {
			return 0, err
		}
	}
	for _, b := range batches {
		req := &churnv1.IngestRequest{Sender: b.Sender, Sequence: b.Sequence, Agent: l.agent(), SentUnixNano: time.Now().UnixNano()}
		// The records are already encoded. As unknown fields they go out as they are.
		req.ProtoReflect().SetUnknown(b.Payload)
		// After io.EOF, Recv has the reason.
		if err := l.stream.Send(req); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return 0, err
		}
	}
	for acked < len(batches) {
		ack, err := l.stream.Recv()
		if err != nil {
			return acked, err
		}
		for acked < len(batches) && batches[acked].Sequence <= ack.GetSequence() {
			acked++
		}
	}
	return acked, nil
}
