package client

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// The calls themselves are tested against the real server, in its package.

func TestAddresses(t *testing.T) {
	for given, want := range map[string]string{"churn.test": "churn.test:7443", "churn.test:443": "churn.test:443", "::1": "[::1]:7443", "[::1]": "[::1]:7443"} {
		if got, err := (Options{Address: given}).hostPort(); got != want {
			t.Errorf("%s: got %q, %v; want %q", given, got, err, want)
		}
	}
}

// hungUp takes HTTP/2's preface, and no more.
type hungUp struct{ net.Conn }

func (hungUp) Write(p []byte) (int, error) {
	if bytes.HasPrefix(p, []byte("PRI ")) {
		return len(p), nil
	}
	return 0, &net.OpError{Op: "write", Net: "tcp", Err: syscall.EPIPE}
}

func TestAHangUpInMidGreetingIsExplained(t *testing.T) {
	conn, err := Dial(Options{Insecure: true, Dialer: func(context.Context, string) (net.Conn, error) {
		near, _ := net.Pipe()
		return hungUp{near}, nil
	}})
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if err := Query(t.Context(), conn, nil, nil); err == nil || !strings.Contains(err.Error(), "drop --insecure") {
		t.Errorf("got %v", err)
	}
}

func TestBadOptions(t *testing.T) {
	const address = "127.0.0.1:1"
	empty := filepath.Join(t.TempDir(), "empty")
	if err := os.WriteFile(empty, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		options Options
		advice  string
	}{
		{Options{}, "pass --server"},
		{Options{Address: "https://127.0.0.1:6443"}, "--kube-server"},
		{Options{Address: "127.0.0.1:99999"}, "no valid port"},
		{Options{Address: address, CAFile: "absent"}, "read --server-ca-file"},
		{Options{Address: address, CAFile: empty}, "no PEM certificate"},
		{Options{Address: address, CertFile: empty}, "pass both"},
		{Options{Address: address, TokenFile: "absent"}, "read --server-token-file"},
		{Options{Address: address, TokenFile: empty}, "one token"},
		{Options{Address: address, TokenFile: "client_test.go"}, "one token"},
	} {
		if _, err := Dial(c.options); err == nil || !strings.Contains(err.Error(), c.advice) {
			t.Errorf("%+v: got %v, want %q", c.options, err, c.advice)
		}
	}
}

// forgetful takes every batch and acknowledges none.
type forgetful struct {
	churnv1.UnimplementedIngestServiceServer
}

func (forgetful) Ingest(stream churnv1.IngestService_IngestServer) error {
	for {
		if _, err := stream.Recv(); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func TestAnUploadWithoutAcknowledgementFails(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := grpc.NewServer()
	churnv1.RegisterIngestServiceServer(server, forgetful{})
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	conn, err := Dial(Options{Address: listener.Addr().String(), Insecure: true})
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	u := NewUploader(t.Context(), conn, "import", true)
	if err := u.Add(&churnv1.Record{}); err != nil {
		t.Fatal(err)
	}
	if err := u.Close(); err == nil || !strings.Contains(err.Error(), "0 of 1 batches") {
		t.Errorf("got %v", err)
	}
}

func TestAnAttemptThatGetsNoAnswerEndsAtTheConnectTimeout(t *testing.T) {
	allowed := make(chan time.Duration, 1)
	conn, err := Dial(Options{Insecure: true, ConnectTimeout: time.Second, Dialer: func(ctx context.Context, _ string) (net.Conn, error) {
		deadline, _ := ctx.Deadline()
		select {
		case allowed <- time.Until(deadline):
		default:
		}
		return nil, syscall.ETIMEDOUT
	}})
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	conn.Connect()
	if got := <-allowed; got > time.Second {
		t.Errorf("the attempt may take %s", got)
	}
}
