package ship

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/churnctl/churnctl/agent/internal/spool"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// ingester keeps the ingest contract, and fails where it is told to.
type ingester struct {
	churnv1.UnimplementedIngestServiceServer
	mu            sync.Mutex
	before, after func(*churnv1.IngestRequest) error
	last          map[string]uint64
	times         []int64
	gaps          []*churnv1.Record
}

func (g *ingester) Ingest(stream churnv1.IngestService_IngestServer) error {
	for {
		req, err := stream.Recv()
		if err == nil {
			err = g.store(req)
		}
		if err == nil {
			err = stream.Send(&churnv1.IngestResponse{Sequence: req.GetSequence()})
		}
		if err != nil {
			return err
		}
	}
}

func (g *ingester) store(req *churnv1.IngestRequest) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if err := g.before(req); err != nil || req.GetSequence() <= g.last[req.GetSender()] {
		return err
	}
	g.last[req.GetSender()] = req.GetSequence()
	for _, r := range req.GetRecords() {
		if r.GetGap() != nil {
			g.gaps = append(g.gaps, r)
		} else {
			g.times = append(g.times, r.GetTimeUnixNano())
		}
	}
	return g.after(req)
}

func (g *ingester) lost() (n int) {
	for _, r := range g.gaps {
		n += int(r.GetGap().GetCount())
	}
	return n
}

func accept(*churnv1.IngestRequest) error { return nil }

func down(*churnv1.IngestRequest) error { return status.Error(codes.Unavailable, "down") }

func serve(t *testing.T, before, after func(*churnv1.IngestRequest) error) (*ingester, *grpc.ClientConn) {
	t.Helper()
	g := &ingester{before: before, after: after, last: map[string]uint64{}}
	return g, dial(t, g)
}

func dial(t *testing.T, g churnv1.IngestServiceServer) *grpc.ClientConn {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := grpc.NewServer()
	churnv1.RegisterIngestServiceServer(server, g)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	conn, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// ship adds records of a kilobyte with the times 1 to n, and closes the shipper.
func ship(ctx context.Context, t *testing.T, conn *grpc.ClientConn, o Options, n int64) error {
	t.Helper()
	s, err := New(conn, o)
	if err != nil {
		t.Fatal(err)
	}
	for i := range n {
		object := &churnv1.Record_Object{Object: &churnv1.Object{Json: make([]byte, 1000)}}
		if err := s.Add(&churnv1.Record{TimeUnixNano: i + 1, Signal: object}); err != nil {
			t.Fatal(err)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	err = s.Close(ctx)
	if late := s.Add(&churnv1.Record{}); !errors.Is(late, ErrClosed) {
		t.Errorf("Add after Close gave %v", late)
	}
	return err
}

func ended() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

func upTo(n int) (times []int64) {
	for i := range n {
		times = append(times, int64(i+1))
	}
	return times
}

func TestLostAcknowledgementsStoreNothingTwice(t *testing.T) {
	g, conn := serve(t, accept, down)
	if err := ship(t.Context(), t, conn, Options{}, 3000); err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(g.times, upTo(3000)) || len(g.gaps) > 0 {
		t.Errorf("stored %d records and the gaps %v", len(g.times), g.gaps)
	}
}

func TestUndeliveredRecordsInMemoryAreAnError(t *testing.T) {
	_, conn := serve(t, down, accept)
	if err := ship(ended(), t, conn, Options{}, 5); err == nil || !strings.Contains(err.Error(), "5 records did not reach") {
		t.Errorf("got %v", err)
	}
}

func TestOverflowBecomesAGapThatSurvivesARestart(t *testing.T) {
	o := Options{SpoolDir: t.TempDir(), MaxBytes: 4 * spool.MinBytes, Cluster: "prod"}
	_, dead := serve(t, down, accept)
	if err := ship(ended(), t, dead, o, 201); err != nil {
		t.Fatal(err)
	}
	g, conn := serve(t, accept, accept)
	if err := ship(t.Context(), t, conn, o, 0); err != nil {
		t.Fatal(err)
	}
	if len(g.times) < 40 || !slices.Equal(g.times[:40], upTo(40)) || g.lost() == 0 || len(g.times)+g.lost() != 201 {
		t.Fatalf("stored %v, and the gaps are %v", g.times, g.gaps)
	}
	if first := g.gaps[0]; first.GetCluster() != "prod" || !strings.Contains(first.GetGap().GetReason(), "full") {
		t.Errorf("the gap is %v", first)
	}
}

func TestRefusedBatchDoesNotBlockTheRest(t *testing.T) {
	g, conn := serve(t, func(req *churnv1.IngestRequest) error {
		if req.GetSequence() == 1 {
			return status.Error(codes.InvalidArgument, "no")
		}
		return nil
	}, accept)
	if err := ship(t.Context(), t, conn, Options{}, 3000); err != nil {
		t.Fatal(err)
	}
	if len(g.times) == 0 || g.lost() == 0 || len(g.times)+g.lost() != 3000 {
		t.Errorf("stored %d records and the gaps %v", len(g.times), g.gaps)
	}
}

func TestABatchThatTheServerCannotDecodeDoesNotBlockTheRest(t *testing.T) {
	g, conn := serve(t, accept, accept)
	s, err := New(conn, Options{})
	if err != nil {
		t.Fatal(err)
	}
	// A record whose cluster is not UTF-8, as a field of a later release might be.
	odd := &churnv1.Record{TimeUnixNano: 1}
	cluster := odd.ProtoReflect().Descriptor().Fields().ByName("cluster").Number()
	odd.ProtoReflect().SetUnknown(protowire.AppendString(protowire.AppendTag(nil, cluster, protowire.BytesType), "\xff"))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if err := errors.Join(s.Add(odd), s.Close(ctx)); err != nil || g.lost() != 1 {
		t.Errorf("got %v and the gaps %v", err, g.gaps)
	}
}

func TestARotatedTokenIsNoOutage(t *testing.T) {
	expired := false
	g, conn := serve(t, func(req *churnv1.IngestRequest) error {
		if req.GetSequence() == 2 && !expired {
			expired = true
			return status.Error(codes.Unauthenticated, "the token has expired")
		}
		return nil
	}, accept)
	var log strings.Builder
	if err := ship(t.Context(), t, conn, Options{Logger: slog.New(slog.NewTextHandler(&log, nil))}, 3000); err != nil {
		t.Fatal(err)
	}
	if !expired || !slices.Equal(g.times, upTo(3000)) || log.Len() > 0 {
		t.Errorf("stored %d records, and logged %q", len(g.times), &log)
	}
}

func TestAKilledAgentLeavesAGap(t *testing.T) {
	g, conn := serve(t, accept, accept)
	dir, atKill := t.TempDir(), t.TempDir()
	s, err := New(conn, Options{SpoolDir: dir})
	if err != nil {
		t.Fatal(err)
	}
	died := time.Now().Add(-time.Hour).Truncate(time.Second)
	err = errors.Join(os.CopyFS(atKill, os.DirFS(dir)), s.Close(t.Context()), os.Chtimes(atKill, died, died), os.Chtimes(filepath.Join(atKill, "running"), died, died))
	// Only the first start after the kill has anything to tell.
	for _, dir := range []string{dir, atKill, atKill} {
		err = errors.Join(err, ship(t.Context(), t, conn, Options{SpoolDir: dir}, 0))
	}
	if err != nil || len(g.gaps) != 1 {
		t.Fatalf("got %v and the gaps %v", err, g.gaps)
	}
	if r := g.gaps[0]; r.GetTimeUnixNano() != died.Add(-linger).UnixNano() || r.GetGap().GetEndUnixNano() < died.Add(time.Hour).UnixNano() {
		t.Errorf("the gap is %v", r)
	}
}

func TestDamagedSpoolBecomesAGap(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "1.spool"), []byte("not a spool"), 0o600); err != nil {
		t.Fatal(err)
	}
	g, conn := serve(t, accept, accept)
	if err := ship(t.Context(), t, conn, Options{SpoolDir: dir}, 3); err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(g.times, upTo(3)) || len(g.gaps) != 1 || !strings.Contains(g.gaps[0].GetGap().GetAdvice(), "1.spool.damaged") {
		t.Errorf("stored %v and the gaps %v", g.times, g.gaps)
	}
}

// patient acknowledges nothing until it has several batches.
type patient struct {
	churnv1.UnimplementedIngestServiceServer
	batches uint64
}

func (p patient) Ingest(stream churnv1.IngestService_IngestServer) error {
	for {
		req, err := stream.Recv()
		if err == nil && req.GetSequence() >= p.batches {
			err = stream.Send(&churnv1.IngestResponse{Sequence: req.GetSequence()})
		}
		if err != nil {
			return err
		}
	}
}

// spooled returns the options of a spool that holds small batches, each of a record whose time is its number.
func spooled(t *testing.T, batches int64) Options {
	o := Options{SpoolDir: t.TempDir()}
	s, err := spool.Open(o.SpoolDir, DefaultMaxBytes, nil)
	for i := int64(1); i <= batches && err == nil; i++ {
		var b spool.Batch
		if b, err = encode(&churnv1.Record{TimeUnixNano: i}); err == nil {
			err = s.Append(b, false)
		}
	}
	if err != nil || s.Close() != nil {
		t.Fatal(err)
	}
	return o
}

func TestBatchesAreSentAheadOfTheirAcknowledgements(t *testing.T) {
	if err := ship(t.Context(), t, dial(t, patient{batches: 10}), spooled(t, 10), 0); err != nil {
		t.Fatal(err)
	}
}

func TestARefusalAmongSeveralBatchesCostsOnlyItsOwn(t *testing.T) {
	g, conn := serve(t, func(req *churnv1.IngestRequest) error {
		if req.GetRecords()[0].GetTimeUnixNano() == 5 && req.GetRecords()[0].GetGap() == nil {
			return status.Error(codes.InvalidArgument, "no")
		}
		return nil
	}, accept)
	if err := ship(t.Context(), t, conn, spooled(t, 8), 0); err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(g.times, []int64{1, 2, 3, 4, 6, 7, 8}) || g.lost() != 1 {
		t.Errorf("stored %v, and the gaps are %v", g.times, g.gaps)
	}
}
