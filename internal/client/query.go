package client

import (
	"context"
	"errors"
	"io"

	"google.golang.org/grpc"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// Query hands each record of the answer to emit, and stops at emit's first error.
func Query(ctx context.Context, conn grpc.ClientConnInterface, req *churnv1.QueryRequest, emit func(*churnv1.Record) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := churnv1.NewQueryServiceClient(conn).Query(ctx, req)
	if err != nil {
		return err
	}
	for {
		part, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		for _, r := range part.GetRecords() {
			if err := emit(r); err != nil {
				return err
			}
		}
	}
}
