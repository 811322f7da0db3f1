package api

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/churnctl/churnctl/internal/client/protocol"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/server/internal/auth"
	"github.com/churnctl/churnctl/server/internal/clock"
	"github.com/churnctl/churnctl/server/internal/history"
	"github.com/churnctl/churnctl/storage"
)

var errStopping = status.Error(codes.Unavailable, "the server is stopping: send the unacknowledged batches again when it is back")

type ingest struct {
	churnv1.UnimplementedIngestServiceServer
	Config
	stopping                 <-chan struct{}
	clocks                   *clock.Offsets
	records, bytes, failures prometheus.Counter
}

// A stream is read ahead by so many batches and bytes, which then share a commit.
const (
	aheadBatches = 64
	aheadBytes   = protocol.ChunkBytes
)

type arrival struct {
	batch *churnv1.IngestRequest
	size  int
	at    time.Time
	err   error
}

func (a arrival) weight() int64 { return int64(min(a.size, aheadBytes)) }

func (s *ingest) Ingest(stream churnv1.IngestService_IngestServer) error {
	ctx := stream.Context()
	// Receiving aside lets a stop interrupt it, and decodes batches while the last ones are written.
	arrivals, room := make(chan arrival, aheadBatches), semaphore.NewWeighted(aheadBytes)
	go func() {
		for next := (arrival{}); next.err == nil; {
			next.batch, next.err = stream.Recv()
			next.at, next.size = time.Now(), proto.Size(next.batch)
			if room.Acquire(ctx, next.weight()) != nil {
				return
			}
			select {
			case arrivals <- next:
			case <-ctx.Done():
				return
			}
		}
	}()
	for imported := false; ; {
		var group []arrival
		select {
		case next := <-arrivals:
			group = append(group, next)
		case <-s.stopping:
			return errStopping
		case <-ctx.Done():
			return history.Status(ctx.Err())
		}
		for range len(arrivals) {
			group = append(group, <-arrivals)
		}
		var admitted []arrival
		var end error
		for _, next := range group {
			room.Release(next.weight())
			if end = next.err; end == nil {
				end = s.admit(ctx, next)
			}
			if end != nil {
				break
			}
			admitted, imported = append(admitted, next), imported || next.batch.GetImported()
		}
		switch err := s.store(stream, admitted); {
		case err != nil:
			return err
		case errors.Is(end, io.EOF) && imported:
			// No agent will tell of these images again.
			return history.Status(s.History.Roster.Save())
		case errors.Is(end, io.EOF):
			return nil
		case end != nil:
			return end
		}
	}
}

func (s *ingest) admit(ctx context.Context, a arrival) error {
	// A stream lasts for weeks, and must not outlast its credential.
	scope, err := s.Guard.Admit(ctx, credentialOf(ctx), auth.Write)
	if err != nil {
		return err
	}
	if err := bindBatch(scope, a.batch); err != nil {
		s.failures.Inc()
		s.Log.Warn("refused a batch", "error", err)
		return err
	}
	clock.Correct(a.batch.GetRecords(), s.clocks.Measure(a.batch.GetAgent(), a.batch.GetSentUnixNano(), a.at))
	return s.Quota.Pace(ctx, scope.Caller(), a.size)
}

// store acknowledges batches once they are durable.
func (s *ingest) store(stream churnv1.IngestService_IngestServer, group []arrival) error {
	if len(group) == 0 {
		return nil
	}
	batches := make([]*churnv1.IngestRequest, len(group))
	for i, a := range group {
		batches[i] = a.batch
	}
	err := s.Store.Append(batches...)
	if err != nil && len(group) > 1 && !errors.Is(err, storage.ErrUnavailable) {
		// A refusal must be about the first batch that has no acknowledgement.
		if err := s.store(stream, group[:1]); err != nil {
			return err
		}
		return s.store(stream, group[1:])
	}
	if err != nil {
		s.failures.Inc()
		s.Log.Error("cannot store a batch", "caller", scopeOf(stream.Context()).Caller(), "sender", batches[0].GetSender(), "sequence", batches[0].GetSequence(), "error", err)
		return history.Status(err)
	}
	for _, a := range group {
		s.History.Roster.Observe(a.batch)
		s.records.Add(float64(len(a.batch.GetRecords())))
		s.bytes.Add(float64(a.size))
		err = cmp.Or(err, stream.Send(&churnv1.IngestResponse{Sequence: a.batch.GetSequence()}))
	}
	return err
}

func (s *ingest) Heartbeat(ctx context.Context, req *churnv1.HeartbeatRequest) (*churnv1.HeartbeatResponse, error) {
	if req.GetAgent().GetName() == "" && req.GetAgent().GetNode() == "" {
		return nil, status.Error(codes.InvalidArgument, "a heartbeat needs the agent's name or node")
	}
	if err := bindHeartbeat(scopeOf(ctx), req); err != nil {
		return nil, err
	}
	req.Agent.ClockOffsetNano = int64(s.clocks.Measure(req.GetAgent(), req.GetSentUnixNano(), time.Now()))
	s.History.Roster.Heartbeat(req)
	return &churnv1.HeartbeatResponse{}, nil
}
