//go:build linux

package crash

import (
	"fmt"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// ledger stands between agent and server, and writes down what passes.
type ledger struct {
	churnv1.UnimplementedIngestServiceServer
	t       *testing.T
	server  churnv1.IngestServiceClient
	address string
	// While held, batches are turned away.
	held atomic.Bool
	// onBatch and onAck each run once, before the next batch or acknowledgement is passed on.
	onBatch, onAck chan func()

	mu      sync.Mutex
	batches map[string]*batch
	conns   []net.Conn
	counts  counts
}

type counts struct{ acknowledged, resent, refused, turnedAway int }

type batch struct {
	request      *churnv1.IngestRequest
	acknowledged bool
}

type listener struct {
	net.Listener
	ledger *ledger
}

func (l listener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err == nil {
		l.ledger.locked(func() { l.ledger.conns = append(l.ledger.conns, conn) })
	}
	return conn, err
}

func newLedger(t *testing.T, server *grpc.ClientConn) *ledger {
	inner, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	l := &ledger{
		t: t, server: churnv1.NewIngestServiceClient(server), address: inner.Addr().String(),
		onBatch: make(chan func()), onAck: make(chan func()), batches: map[string]*batch{},
	}
	s := grpc.NewServer(grpc.WaitForHandlers(true))
	churnv1.RegisterIngestServiceServer(s, l)
	go func() { _ = s.Serve(listener{inner, l}) }()
	t.Cleanup(s.Stop)
	return l
}

func (l *ledger) locked(f func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	f()
}

func (l *ledger) count() (c counts) {
	l.locked(func() { c = l.counts })
	return c
}

// cut breaks the agent's connection.
func (l *ledger) cut() {
	l.locked(func() {
		for _, conn := range l.conns {
			_ = conn.Close()
		}
		l.conns = nil
	})
}

func runPending(hook chan func()) {
	select {
	case f := <-hook:
		f()
	default:
	}
}

func (l *ledger) Ingest(agent churnv1.IngestService_IngestServer) error {
	server, err := l.server.Ingest(agent.Context())
	if err != nil {
		return err
	}
	for {
		req, err := agent.Recv()
		if err != nil {
			return err
		}
		if l.held.Load() {
			l.locked(func() { l.counts.turnedAway++ })
			return status.Error(codes.Unavailable, "held")
		}
		b := l.enter(req)
		runPending(l.onBatch)
		_ = server.Send(req) // Recv has the reason.
		ack, err := server.Recv()
		if err != nil {
			l.locked(func() { l.counts.refused++ })
			return err
		}
		l.locked(func() {
			b.acknowledged = b.acknowledged || ack.GetSequence() >= req.GetSequence()
			l.counts.acknowledged++
		})
		runPending(l.onAck)
		if err := agent.Send(ack); err != nil {
			return err
		}
	}
}

func (l *ledger) enter(req *churnv1.IngestRequest) *batch {
	l.mu.Lock()
	defer l.mu.Unlock()
	key := fmt.Sprint(req.GetSender(), "/", req.GetSequence())
	b := l.batches[key]
	switch {
	case b == nil:
		b = &batch{request: req}
		l.batches[key] = b
	case !slices.EqualFunc(b.request.GetRecords(), req.GetRecords(), sameRecord):
		l.t.Errorf("two different batches are called %s", key)
	case b.acknowledged:
		l.counts.resent++
	}
	return b
}

func sameRecord(a, b *churnv1.Record) bool { return proto.Equal(a, b) }

// audit holds the ledger against the store's records.
func (l *ledger) audit(stored []*churnv1.Record) {
	key := func(r *churnv1.Record) string {
		data, err := proto.MarshalOptions{Deterministic: true}.Marshal(r)
		must(l.t, err)
		return string(data)
	}
	times := map[string]int{}
	for _, r := range stored {
		times[key(r)]++
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for name, b := range l.batches {
		// The agent sends only what is in its spool, so it must have tried until it succeeded.
		if !b.acknowledged {
			l.t.Errorf("the agent gave up on batch %s", name)
		}
		for _, r := range b.request.GetRecords() {
			if n := times[key(r)]; n != 1 {
				l.t.Fatalf("a record of batch %s is stored %d times: %v", name, n, r)
			}
		}
	}
	l.t.Logf("%d batches with %d records; %+v", len(l.batches), len(stored), l.counts)
}
