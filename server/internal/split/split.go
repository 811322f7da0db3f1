// Package split shares one port between gRPC and HTTP/1.1. It sorts whole
// connections, so gRPC keeps its own transport, with its keepalive policy and speed.
package split

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"sync"
	"time"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
)

// HTTP is the name that a client of the pages offers in a TLS handshake.
const HTTP = "http/1.1"

// Protocols lists HTTP first: browsers offer both, and gRPC offers only h2.
var Protocols = []string{HTTP, "h2"}

const greetingTimeout = 20 * time.Second

// Port sorts a listener's connections.
type Port struct {
	GRPC, HTTP *Queue
	listener   net.Listener
	tls        *tls.Config
	log        *slog.Logger
}

// New prepares a port. A nil config means no TLS.
func New(listener net.Listener, config *tls.Config, log *slog.Logger) *Port {
	return &Port{newQueue(listener.Addr()), newQueue(listener.Addr()), listener, config, log}
}

// Serve accepts connections until ctx ends, and closes the listener.
func (p *Port) Serve(ctx context.Context) error {
	var greetings sync.WaitGroup
	defer greetings.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { p.listener.Close() })
	for {
		conn, err := p.listener.Accept()
		var temporary interface{ Temporary() bool }
		switch {
		case err == nil:
			greetings.Go(func() { p.route(ctx, conn) })
		case ctx.Err() != nil:
			return nil
		case errors.As(err, &temporary) && temporary.Temporary():
			p.log.Warn("cannot accept a connection", "error", err)
			time.Sleep(100 * time.Millisecond)
		default:
			return err
		}
	}
}

func (p *Port) route(ctx context.Context, raw net.Conn) {
	greeting, cancel := context.WithTimeout(ctx, greetingTimeout)
	defer cancel()
	keep := context.AfterFunc(greeting, func() { raw.Close() })
	conn, queue, err := p.greet(raw)
	if !keep() || err != nil {
		p.log.Debug("dropped a connection before its first request", "peer", raw.RemoteAddr(), "error", err)
		raw.Close()
		return
	}
	select {
	case queue.conns <- conn:
	case <-queue.closed:
		raw.Close()
	case <-ctx.Done():
		raw.Close()
	}
}

func (p *Port) greet(raw net.Conn) (net.Conn, *Queue, error) {
	first := make([]byte, 3)
	if _, err := io.ReadFull(raw, first); err != nil {
		return nil, nil, err
	}
	conn := &replayed{raw, first}
	isGRPC := bytes.Equal(first, []byte("PRI")) // HTTP/2's preface
	const tlsHandshake = 0x16
	switch {
	case p.tls == nil && isGRPC:
		return conn, p.GRPC, nil
	case p.tls == nil:
		return conn, p.HTTP, nil
	case first[0] != tlsHandshake:
		if !isGRPC {
			_, _ = raw.Read(make([]byte, 4096)) // closing with the request unread would reset the reply away
			_, _ = io.WriteString(raw, "HTTP/1.0 400 Bad Request\r\n\r\nThis server speaks TLS: use https://\n")
		}
		return nil, nil, errors.New("the client does not speak TLS")
	}
	secure := tls.Server(conn, p.tls)
	if err := secure.Handshake(); err != nil {
		return nil, nil, err
	}
	if secure.ConnectionState().NegotiatedProtocol == "h2" {
		return secure, p.GRPC, nil
	}
	return secure, p.HTTP, nil
}

// replayed gives back the bytes that were read to tell the protocol.
type replayed struct {
	net.Conn
	first []byte
}

func (r *replayed) Read(p []byte) (int, error) {
	if len(r.first) == 0 {
		return r.Conn.Read(p)
	}
	n := copy(p, r.first)
	r.first = r.first[n:]
	return n, nil
}

// Queue is the listener of one protocol.
type Queue struct {
	addr   net.Addr
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func newQueue(addr net.Addr) *Queue {
	return &Queue{addr: addr, conns: make(chan net.Conn), closed: make(chan struct{})}
}

// Accept returns the next connection, whose TLS handshake is done.
func (q *Queue) Accept() (net.Conn, error) {
	select {
	case conn := <-q.conns:
		return conn, nil
	case <-q.closed:
		return nil, net.ErrClosed
	}
}

// Close ends Accept and leaves the port open.
func (q *Queue) Close() error {
	q.once.Do(func() { close(q.closed) })
	return nil
}

// Addr returns the port's address.
func (q *Queue) Addr() net.Addr { return q.addr }

// Credentials tell gRPC of the handshake that the port has already made.
func Credentials() credentials.TransportCredentials { return handshaken{insecure.NewCredentials()} }

type handshaken struct {
	credentials.TransportCredentials
}

func (h handshaken) ServerHandshake(conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	secure, ok := conn.(*tls.Conn)
	if !ok {
		return h.TransportCredentials.ServerHandshake(conn)
	}
	level := credentials.CommonAuthInfo{SecurityLevel: credentials.PrivacyAndIntegrity}
	return conn, credentials.TLSInfo{State: secure.ConnectionState(), CommonAuthInfo: level}, nil
}
