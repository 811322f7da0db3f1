package api

import (
	"context"

	"github.com/churnctl/churnctl/internal/client/protocol"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/server/internal/history"
)

type query struct {
	churnv1.UnimplementedQueryServiceServer
	history *history.History
}

func (s *query) Query(req *churnv1.QueryRequest, stream churnv1.QueryService_QueryServer) error {
	ctx := stream.Context()
	chunks := protocol.Chunker{Send: func(records []*churnv1.Record) error {
		return stream.Send(&churnv1.QueryResponse{Records: records})
	}}
	if err := s.history.Query(ctx, scopeOf(ctx), req, chunks.Add); err != nil {
		return err
	}
	return chunks.Flush()
}

func (s *query) ListTargets(ctx context.Context, req *churnv1.ListTargetsRequest) (*churnv1.ListTargetsResponse, error) {
	return s.history.Targets(scopeOf(ctx), req)
}

func (s *query) ListImages(ctx context.Context, req *churnv1.ListImagesRequest) (*churnv1.ListImagesResponse, error) {
	return s.history.ImagePeriods(scopeOf(ctx), req)
}
