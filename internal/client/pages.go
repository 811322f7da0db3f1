package client

import (
	"context"
	"net"
	"net/http"
	"time"
)

// Pages is an HTTP transport to a server's pages. It sends every request to
// that server, whatever its host, and with the credential of the options.
type Pages struct {
	transport *http.Transport
	scheme    string
	address   string
	// token is nil where none may be sent.
	token *bearer
}

// DialPages checks the options and returns a transport, which connects on first use.
func DialPages(o Options) (*Pages, error) {
	address, err := o.hostPort()
	if err != nil {
		return nil, err
	}
	// It offers no protocol in the handshake, as a browser would, so the server asks for its certificate.
	transport := &http.Transport{TLSClientConfig: o.discovered, TLSHandshakeTimeout: 20 * time.Second, IdleConnTimeout: time.Minute}
	if o.Dialer != nil {
		transport.DialContext = func(ctx context.Context, _, address string) (net.Conn, error) { return o.Dialer(ctx, address) }
	}
	p := &Pages{transport: transport, scheme: "https", address: address}
	if o.Insecure {
		p.scheme = "http"
	} else if o.discovered == nil {
		p.token = &bearer{o.TokenFile}
		transport.TLSClientConfig, err = o.tlsConfig()
	}
	return p, err
}

// RoundTrip implements http.RoundTripper.
func (p *Pages) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.URL.Scheme, r.URL.Host, r.Host = p.scheme, p.address, ""
	if p.token != nil {
		token, err := p.token.read()
		if err != nil {
			return nil, err
		}
		if token != "" {
			r.Header.Set("Authorization", "Bearer "+token)
		}
	}
	return p.transport.RoundTrip(r)
}
