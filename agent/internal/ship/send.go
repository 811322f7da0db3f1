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
)

// send empties the spool until the shipper closes. One batch is under way at a
// time, so a refusal is known to be about that one.
func (s *Shipper) send(ctx context.Context) {
	defer close(s.sent)
	link := &link{client: s.client, agent: s.Agent}
	defer link.close()
	delay := firstRetry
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
		switch err := link.deliver(ctx, b); {
		case err == nil:
			if s.lastSendFailure != nil {
				s.options.Logger.Info("The server takes records again")
			}
			s.spool.Drop()
			s.counts.sent.Add(float64(b.Records))
			s.lastSendFailure, delay = nil, firstRetry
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

// deliver returns nil once the server has acknowledged the batch.
func (l *link) deliver(ctx context.Context, b spool.Batch) (err error) {
	// An acknowledgement does not name its sender.
	if l.stream == nil || l.sender != b.Sender {
		l.close()
		ctx, l.cancel = context.WithCancel(ctx)
		l.sender = b.Sender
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
			return err
		}
	}
	req := &churnv1.IngestRequest{Sender: b.Sender, Sequence: b.Sequence, Agent: l.agent(), SentUnixNano: time.Now().UnixNano()}
	// The records are already encoded. As unknown fields they go out as they are.
	req.ProtoReflect().SetUnknown(b.Payload)
	// After io.EOF, Recv has the reason.
	if err := l.stream.Send(req); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	for {
		ack, err := l.stream.Recv()
		if err != nil || ack.GetSequence() >= b.Sequence {
			return err
		}
	}
}
