package reach

import (
	"context"
	"errors"
	"time"

	"github.com/churnctl/churnctl/agent/internal/target"
)

// A throttled pod is slow to answer, but a guessed port may not speak HTTP at all.
const (
	namedTimeout = 20 * time.Second
	guessTimeout = 8 * time.Second
	proxyTimeout = 4 * time.Second
)

// Probe tells whether an endpoint serves the signal that is sought.
type Probe func(context.Context, Endpoint) error

// Find returns the first endpoint on the given ports that passes the probe,
// or else the most telling failure. With token set, a port that refuses is
// offered the metrics token, though never in the clear across the network.
func (c *Client) Find(ctx context.Context, ports []target.Port, token bool, probe Probe) (Endpoint, *Failure) {
	best := &Failure{Kind: Closed, Err: errClosed, Guess: true}
	for _, port := range ports {
		e, f := c.tryPort(ctx, port, token, probe)
		if f == nil {
			return e, nil
		}
		f.Guess, f.Loopback = port.Guess, port.Loopback
		if f.Kind >= NoTunnel || ctx.Err() != nil {
			return e, f
		}
		if f.MoreTelling(best) {
			best = f
		}
	}
	return Endpoint{}, best
}

// MoreTelling reports whether f explains a failed search better than other does.
func (f *Failure) MoreTelling(other *Failure) bool { return f.rank() > other.rank() }

// rank puts any failure of a named port above a wrong guess.
func (f *Failure) rank() int {
	if f.Guess {
		return int(f.Kind)
	}
	return int(f.Kind+TunnelForbidden) + 1
}

func (c *Client) tryPort(ctx context.Context, port target.Port, token bool, probe Probe) (e Endpoint, f *Failure) {
	if port.Host != "" {
		return c.tryRoute(ctx, port, false, token, probe)
	}
	if c.routes.Direct {
		e, f = c.tryRoute(ctx, port, false, token, probe)
		if f == nil || c.routes.Forward == nil || f.Kind != Closed && f.Kind != Blocked {
			return e, f
		}
	}
	e, f = c.tryRoute(ctx, port, true, token, probe)
	// A port-forward dials the pod's loopback address, and a process may listen on the pod's IP alone.
	if f != nil && f.Kind == Closed && !c.routes.Direct {
		if proxied := (Endpoint{Port: port.Number, TLS: port.TLS, Proxied: true}); c.passesByProxy(ctx, proxied, probe) {
			return proxied, nil
		}
	}
	return e, f
}

func (c *Client) passesByProxy(ctx context.Context, e Endpoint, probe Probe) bool {
	if c.proxyHangs.Load() {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, proxyTimeout)
	defer cancel()
	err := probe(ctx, e)
	if ctx.Err() != nil {
		c.proxyHangs.Store(true)
	}
	return err == nil
}

func (c *Client) tryRoute(ctx context.Context, port target.Port, forwarded, token bool, probe Probe) (Endpoint, *Failure) {
	timeout := namedTimeout
	if port.Guess {
		timeout = guessTimeout
	}
	try := func(e Endpoint) *Failure {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		if err := probe(ctx, e); err != nil {
			return Classify(e, err)
		}
		return nil
	}
	e := Endpoint{Host: port.Host, Port: port.Number, TLS: port.TLS, Forwarded: forwarded}
	f := try(e)
	if f != nil && f.Kind == Broken {
		other := e
		other.TLS = !e.TLS
		if g := try(other); g == nil || g.Kind > Broken {
			e, f = other, g
		}
	}
	denied, encrypted := f != nil && f.Kind == Denied, e.TLS || e.Forwarded
	if denied && token && c.routes.Credentials.HasToken() && encrypted {
		if f = c.vet(ctx, e); f == nil {
			e.Token = true
			f = try(e)
		}
	}
	return e, f
}

func (c *Client) vet(ctx context.Context, e Endpoint) *Failure {
	if c.routes.Vet == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, namedTimeout)
	defer cancel()
	switch fit, err := c.routes.Vet(ctx, c.pod); {
	case err != nil:
		return &Failure{Kind: NoToken, Endpoint: e, Err: err}
	case !fit:
		return &Failure{Kind: Withheld, Endpoint: e, Err: errors.New("it wants a token, and its service account could not check one")}
	}
	return nil
}
