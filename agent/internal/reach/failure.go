package reach

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"syscall"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/churnctl/churnctl/internal/kube"
)

// Kind is a way to fail. The later a kind, the more it tells.
type Kind int

const (
	// Closed means that nothing listens.
	Closed Kind = iota
	// Broken means a lost connection, or a reply that is not what was asked for.
	Broken
	// Absent means that the server has no such page.
	Absent
	// Slow means that the reply did not come in time.
	Slow
	// Blocked means that the connection was dropped on its way.
	Blocked
	// Untrusted means that the server's certificate does not chain to the given authority.
	Untrusted
	// Denied means that the server wants other credentials.
	Denied
	// Withheld means that the server wants a token, and its pod is not one to be shown it.
	Withheld
	// NoToken means that the metrics token could not be had.
	NoToken
	// InUse means that somebody else is profiling or tracing the process.
	InUse
	// TooLong means that the server takes no profile or trace of that length.
	TooLong
	// NoTunnel means that port-forward failed.
	NoTunnel
	// TunnelForbidden means that the caller may not port-forward.
	TunnelForbidden
)

// Failure is a request that brought nothing.
type Failure struct {
	Kind     Kind
	Endpoint Endpoint
	Err      error
	// Guess and Loopback are those of the port. Only Find sets them.
	Guess, Loopback bool
}

func (f *Failure) Error() string { return f.Err.Error() }
func (f *Failure) Unwrap() error { return f.Err }

// Classify returns an error of a request to e as a Failure.
func Classify(e Endpoint, err error) *Failure {
	if f, ok := errors.AsType[*Failure](err); ok {
		return &Failure{Kind: f.Kind, Endpoint: e, Err: f.Err}
	}
	f := &Failure{Kind: Broken, Endpoint: e, Err: err}
	forward, forwarded := errors.AsType[*kube.ForwardError](err)
	// crypto/tls does not export the alerts that it receives.
	switch text := err.Error(); {
	case forwarded && strings.Contains(strings.ToLower(forward.Message), "connection refused"):
		f.Kind, f.Err = Closed, errClosed
	case errors.Is(err, context.DeadlineExceeded):
		f.Kind, f.Err = Slow, errors.New("no whole reply in time")
	case errors.Is(err, errUntrusted):
		f.Kind = Untrusted
	case strings.Contains(text, "remote error: tls:") && strings.Contains(text, "certificate"):
		f.Kind, f.Err = Denied, errors.New("it wants a client certificate that it trusts")
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.ErrClosedPipe):
		f.Err = errors.New("the connection was closed")
	}
	return f
}

var errClosed = errors.New("nothing listens there")

// windowsRefused is WSAECONNREFUSED, which Go does not take for ECONNREFUSED.
const windowsRefused = syscall.Errno(10061)

func dialFailure(err error) *Failure {
	if errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, windowsRefused) {
		return &Failure{Kind: Closed, Err: errClosed}
	}
	return &Failure{Kind: Blocked, Err: err}
}

func forwardFailure(err error) *Failure {
	// The SPDY dialer keeps only the message of a refusal.
	if apierrors.IsForbidden(err) || strings.Contains(err.Error(), "is forbidden") {
		return &Failure{Kind: TunnelForbidden, Err: err}
	}
	return &Failure{Kind: NoTunnel, Err: err}
}

// statusFailure keeps nothing of the body, which is the pod's to choose.
func statusFailure(e Endpoint, resp *http.Response) *Failure {
	code := resp.StatusCode
	f := &Failure{Kind: Broken, Endpoint: e, Err: fmt.Errorf("it answered %d %s", code, http.StatusText(code))}
	switch {
	case code == http.StatusUnauthorized || code == http.StatusForbidden:
		f.Kind = Denied
	case code == http.StatusNotFound:
		f.Kind = Absent
	case code/100 == 3:
		f.Kind, f.Err = Absent, errors.New("it answered with a redirect, which is never followed")
	case resp.Header.Get("X-Go-Pprof") != "":
		body, _ := io.ReadAll(io.LimitReader(resp.Body, 256))
		if strings.Contains(string(body), "already") {
			f.Kind = InUse
		} else if strings.Contains(string(body), "WriteTimeout") {
			// Later releases of Go extend the timeout instead.
			f.Kind, f.Err = TooLong, errors.New("its HTTP server's WriteTimeout is too short")
		}
	}
	return f
}
