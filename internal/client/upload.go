package client

import (
	"context"
	"errors"
	"fmt"
	"io"

	"google.golang.org/grpc"

	"github.com/churnctl/churnctl/internal/client/protocol"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// inFlight is how many batches may await their acknowledgement.
const inFlight = 8

// Uploader sends records over one stream. It does not retry: to resume, upload
// the same records under the same sender, and the server stores each batch once.
// It is not safe for concurrent use.
type Uploader struct {
	stream      churnv1.IngestService_IngestClient
	cancel      context.CancelFunc
	chunks      protocol.Chunker
	sent, acked uint64
	err         error
}

// NewUploader opens a stream. A failure to do so is returned by Add and Close.
func NewUploader(ctx context.Context, conn grpc.ClientConnInterface, sender string, imported bool) *Uploader {
	u := &Uploader{}
	ctx, u.cancel = context.WithCancel(ctx)
	u.stream, u.err = churnv1.NewIngestServiceClient(conn).Ingest(ctx)
	u.chunks.Send = func(records []*churnv1.Record) error {
		return u.send(&churnv1.IngestRequest{Sender: sender, Sequence: u.sent + 1, Records: records, Imported: imported})
	}
	return u
}

// Add takes a record. It blocks while the server is behind.
func (u *Uploader) Add(r *churnv1.Record) error {
	if u.err == nil {
		u.err = u.chunks.Add(r)
	}
	return u.err
}

// Close returns nil once every record is durable.
func (u *Uploader) Close() error {
	defer u.cancel()
	if u.err == nil {
		u.err = u.chunks.Flush()
	}
	if u.err == nil {
		u.err = u.stream.CloseSend()
	}
	if u.err == nil {
		u.err = u.drain()
	}
	return u.err
}

func (u *Uploader) send(batch *churnv1.IngestRequest) error {
	u.sent++
	if err := u.stream.Send(batch); errors.Is(err, io.EOF) {
		return u.drain() // the stream's status tells why
	} else if err != nil {
		return err
	}
	for u.sent-u.acked >= inFlight {
		if err := u.receive(); errors.Is(err, io.EOF) {
			return u.unfinished()
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (u *Uploader) receive() error {
	ack, err := u.stream.Recv()
	u.acked = min(max(u.acked, ack.GetSequence()), u.sent)
	return err
}

func (u *Uploader) drain() error {
	for {
		if err := u.receive(); errors.Is(err, io.EOF) {
			return u.unfinished()
		} else if err != nil {
			return err
		}
	}
}

func (u *Uploader) unfinished() error {
	if u.acked == u.sent {
		return nil
	}
	return fmt.Errorf("the server ended the upload after %d of %d batches: try again", u.acked, u.sent)
}
