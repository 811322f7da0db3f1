package api

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/server/internal/auth"
	"github.com/churnctl/churnctl/server/internal/clock"
	"github.com/churnctl/churnctl/server/internal/history"
)

var errStopping = status.Error(codes.Unavailable, "the server is stopping: send the unacknowledged batches again when it is back")

type ingest struct {
	churnv1.UnimplementedIngestServiceServer
	Config
	stopping                 <-chan struct{}
	clocks                   *clock.Offsets
	records, bytes, failures prometheus.Counter
}

type arrival struct {
	batch *churnv1.IngestRequest
	at    time.Time
	err   error
}

func (s *ingest) Ingest(stream churnv1.IngestService_IngestServer) error {
	ctx := stream.Context()
	// Receiving aside lets a stop interrupt it, and decodes a batch while the last one is written.
	arrivals := make(chan arrival)
	go func() {
		for err := error(nil); err == nil; {
			var batch *churnv1.IngestRequest
			batch, err = stream.Recv()
			select {
			case arrivals <- arrival{batch, time.Now(), err}:
			case <-ctx.Done():
				return
			}
		}
	}()
	for imported := false; ; {
		var next arrival
		select {
		case next = <-arrivals:
		case <-s.stopping:
			return errStopping
		case <-ctx.Done():
			return history.Status(ctx.Err())
		}
		if errors.Is(next.err, io.EOF) {
			if imported {
				// No agent will tell of these images again.
				return history.Status(s.History.Roster.Save())
			}
			return nil
		}
		if next.err != nil {
			return next.err
		}
		imported = imported || next.batch.GetImported()
		if err := s.store(ctx, next.batch, next.at); err != nil {
			return err
		}
		if err := stream.Send(&churnv1.IngestResponse{Sequence: next.batch.GetSequence()}); err != nil {
			return err
		}
	}
}

func (s *ingest) store(ctx context.Context, batch *churnv1.IngestRequest, arrived time.Time) error {
	// A stream lasts for weeks, and must not outlast its credential.
	scope, err := s.Guard.Admit(ctx, credentialOf(ctx), auth.Write)
	if err != nil {
		return err
	}
	if err := bindBatch(scope, batch); err != nil {
		s.failures.Inc()
		s.Log.Warn("refused a batch", "error", err)
		return err
	}
	clock.Correct(batch.GetRecords(), s.clocks.Measure(batch.GetAgent(), batch.GetSentUnixNano(), arrived))
	size := proto.Size(batch)
	if err := s.Quota.Pace(ctx, scope.Caller(), size); err != nil {
		return err
	}
	if err := s.Store.Append(batch); err != nil {
		s.failures.Inc()
		s.Log.Error("cannot store a batch", "caller", scope.Caller(), "sender", batch.GetSender(), "sequence", batch.GetSequence(), "error", err)
		return history.Status(err)
	}
	s.Stored(batch)
	s.records.Add(float64(len(batch.GetRecords())))
	s.bytes.Add(float64(size))
	return nil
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
