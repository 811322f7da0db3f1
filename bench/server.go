package main

import (
	"context"
	"fmt"
	"regexp"
	"time"

	"google.golang.org/grpc"

	"github.com/churnctl/churnctl/bench/internal/proc"
	"github.com/churnctl/churnctl/internal/client"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// server is a churn-server on loopback, with an empty database and without TLS.
type server struct {
	*proc.Process
	address, dir string
	conn         *grpc.ClientConn
}

const serverPackage = "./cmd/churn-server"

var serving = regexp.MustCompile(`serving.*(127\.0\.0\.1:\d+)`)

// startServer runs a server with its defaults, but for args, until the row ends.
func (e *env) startServer(ctx context.Context, args ...string) (*server, error) {
	binary, err := e.binary(ctx, serverPackage)
	if err != nil {
		return nil, err
	}
	return e.startServerOf(ctx, binary, args...)
}

func (e *env) startServerOf(ctx context.Context, binary string, args ...string) (*server, error) {
	dir, err := e.tempDir("data")
	if err != nil {
		return nil, err
	}
	s, err := e.serveWith(ctx, binary, append([]string{"--data", dir}, args...)...)
	if err == nil {
		s.dir = dir
	}
	return s, err
}

// serve is startServer for arguments that name the store.
func (e *env) serve(ctx context.Context, args ...string) (*server, error) {
	binary, err := e.binary(ctx, serverPackage)
	if err != nil {
		return nil, err
	}
	return e.serveWith(ctx, binary, args...)
}

func (e *env) serveWith(ctx context.Context, binary string, args ...string) (s *server, err error) {
	s = &server{}
	if s.Process, err = e.launch(binary, append([]string{"--listen", "127.0.0.1:0", "--insecure"}, args...)...); err != nil {
		return nil, err
	}
	for s.address == "" {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-s.Done():
			return nil, fmt.Errorf("the server ended: %s", s.Output())
		case <-time.After(10 * time.Millisecond):
		}
		if m := serving.FindStringSubmatch(s.Output()); m != nil {
			s.address = m[1]
		}
	}
	if s.conn, err = client.Dial(client.Options{Address: s.address, Insecure: true}); err != nil {
		return nil, err
	}
	e.onCleanup(func() { s.conn.Close() })
	return s, nil
}

// sender sends batches as an agent does.
type sender struct {
	stream                 churnv1.IngestService_IngestClient
	name                   string
	sequence, acknowledged uint64
}

func (s *server) newSender(ctx context.Context, name string) (*sender, error) {
	stream, err := churnv1.NewIngestServiceClient(s.conn).Ingest(ctx)
	return &sender{stream: stream, name: name}, err
}

// send waits until its batch is durable.
func (s *sender) send(records ...*churnv1.Record) error { return s.sendAhead(0, records) }

// sendAhead waits until all but so many of the batches are durable.
func (s *sender) sendAhead(ahead uint64, records []*churnv1.Record) error {
	s.sequence++
	// If Send fails, Recv tells why.
	_ = s.stream.Send(&churnv1.IngestRequest{Sender: s.name, Sequence: s.sequence, Records: records})
	for ; s.acknowledged+ahead < s.sequence; s.acknowledged++ {
		if _, err := s.stream.Recv(); err != nil {
			return err
		}
	}
	return nil
}

// count returns how many of the server's records of a period match.
func (s *server) count(ctx context.Context, since, until time.Time, match func(*churnv1.Record) bool) (n int, err error) {
	req := &churnv1.QueryRequest{SinceUnixNano: since.UnixNano(), UntilUnixNano: until.UnixNano()}
	err = client.Query(ctx, s.conn, req, func(r *churnv1.Record) error {
		if match(r) {
			n++
		}
		return nil
	})
	return n, err
}

func isProfile(r *churnv1.Record) bool { return r.GetProfile() != nil }

func isChange(r *churnv1.Record) bool { return r.GetChange() != nil }

// holds fails unless the server has that many matching records since a time.
func (s *server) holds(ctx context.Context, since time.Time, want int, match func(*churnv1.Record) bool) error {
	got, err := s.count(ctx, since, time.Now(), match)
	if err == nil && got != want {
		err = fmt.Errorf("the server holds %d of %d records", got, want)
	}
	return err
}
