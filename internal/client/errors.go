package client

import (
	"context"
	"fmt"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// callError is a gRPC status that prints as a plain sentence.
type callError struct{ status *status.Status }

func (e callError) Error() string              { return e.status.Message() }
func (e callError) GRPCStatus() *status.Status { return e.status }

func (e callError) Is(target error) bool {
	return target == context.Canceled && e.status.Code() == codes.Canceled ||
		target == context.DeadlineExceeded && e.status.Code() == codes.DeadlineExceeded
}

// explainer rewrites the errors of one connection.
type explainer struct {
	address  string
	insecure bool
}

func (e explainer) explain(err error) error {
	s, ok := status.FromError(err)
	if err == nil || !ok {
		return err
	}
	return callError{status.New(s.Code(), fmt.Sprintf("churn-server at %s: %s", e.address, e.reason(s)))}
}

// reason matches text, since gRPC flattens a failed connection's error into a string.
func (e explainer) reason(s *status.Status) string {
	message := s.Message()
	has := func(part string) bool { return strings.Contains(message, part) }
	switch s.Code() {
	case codes.Unauthenticated:
		return message + "; pass a token with --server-token-file or $" + tokenVariable + ", or a certificate with --server-cert-file and --server-key-file"
	case codes.Unimplemented:
		return "it does not know this call (" + message + "); check that the address is a churn-server's, and upgrade it to this version"
	case codes.DeadlineExceeded:
		return "no answer in time; check that it is running and not overloaded"
	case codes.ResourceExhausted:
		if has("larger than max") {
			return "a message is over its size limit (" + strings.TrimPrefix(message, "grpc: ") + "); raise its --max-message-size"
		}
	case codes.Unavailable:
		cause := innermost(message)
		// gRPC passes on bare a failure to write its own greeting.
		greeting := has("server preface") || strings.HasPrefix(message, "write ")
		switch {
		case has("does not look like a TLS handshake"):
			return "it does not speak TLS; if it was started with --insecure, pass --insecure here too"
		case has("unknown authority"):
			return "its certificate is not trusted; pass its CA with --server-ca-file (a generated one is credentials/ca.crt in its data folder)"
		case has("x509: certificate is valid for"), has("x509: cannot validate certificate"), has("x509: certificate is not valid for"):
			return cause + "; pass a name that the certificate has with --server-name"
		case has("x509:"):
			return cause + "; check the certificate and this machine's clock"
		case e.insecure && greeting:
			return "it hung up on a connection without TLS; drop --insecure, or check that the address is a churn-server's"
		case has("Error while dialing"), has("handshake"), greeting:
			return "cannot connect (" + cause + "); check the address, and that the server is running"
		case has("error reading from server"), has("connection error"), has("closing"):
			return "the connection was lost (" + cause + "); check that the server is running, and try again"
		}
	}
	return message
}

// innermost strips gRPC's wrapping from a connection error.
func innermost(message string) string {
	if _, quoted, ok := strings.Cut(message, `desc = "`); ok {
		message = strings.ReplaceAll(strings.TrimSuffix(quoted, `"`), `\"`, `"`)
	}
	for _, prefix := range []string{"transport: ", "Error while dialing: ", "authentication handshake failed: ", "tls: failed to verify certificate: ", "x509: "} {
		message = strings.TrimPrefix(message, prefix)
	}
	return message
}

func (e explainer) unary(ctx context.Context, method string, req, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	return e.explain(invoke(ctx, method, req, reply, conn, options...))
}

func (e explainer) stream(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, options ...grpc.CallOption) (grpc.ClientStream, error) {
	stream, err := open(ctx, desc, conn, method, options...)
	if err != nil {
		return nil, e.explain(err)
	}
	return explainedStream{stream, e}, nil
}

type explainedStream struct {
	grpc.ClientStream
	explainer
}

func (s explainedStream) SendMsg(m any) error { return s.explain(s.ClientStream.SendMsg(m)) }
func (s explainedStream) RecvMsg(m any) error { return s.explain(s.ClientStream.RecvMsg(m)) }
