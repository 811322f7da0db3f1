// Package reach makes HTTP requests to one pod, or to a local process at the address
// that the user gave. It follows no redirect, uses no proxy but the API server, and takes no host from a pod.
package reach

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/churnctl/churnctl/agent/internal/target"
	"github.com/churnctl/churnctl/internal/kube"
	"github.com/churnctl/churnctl/internal/version"
)

const (
	directTimeout = 3 * time.Second
	// forwardTimeout is longer, because a port-forward goes through the API server and the kubelet.
	forwardTimeout = 20 * time.Second
)

// Routes are the ways in which pods may be reached.
type Routes struct {
	// Direct allows connections to the pod's IP.
	Direct bool
	// Forward, if set, allows port-forward through this API server.
	Forward *rest.Config
	// Credentials may be nil.
	Credentials *Credentials
	// Vet, if set, says whether a pod may be shown the metrics token.
	Vet func(context.Context, *corev1.Pod) (bool, error)
}

// Endpoint is a port of the pod, and how to talk to it.
type Endpoint struct {
	// Host is a local process's.
	Host      string
	Port      int
	TLS       bool
	Forwarded bool
	// Proxied says to go through the API server's proxy for pods, which dials the pod's IP.
	Proxied bool
	// Token says to send the metrics token.
	Token bool
}

func (e Endpoint) String() string {
	s := "port " + strconv.Itoa(e.Port)
	if e.Host != "" {
		s += " of " + e.Host
	}
	if e.TLS {
		s += " (HTTPS)"
	}
	if e.Forwarded {
		s += " by port-forward"
	}
	if e.Proxied {
		s += " by the API server's proxy"
	}
	return s
}

// Client talks to one pod. It is safe for concurrent use.
type Client struct {
	pod                      *corev1.Pod
	routes                   Routes
	direct, forwarded, local *http.Transport
	// proxyHangs says that the API server's way to the pod drops connections, as firewalls of managed clusters do.
	proxyHangs atomic.Bool
}

// NewClient returns a client for a pod.
func NewClient(pod *corev1.Pod, routes Routes) *Client {
	namespace, name, ip := pod.Namespace, pod.Name, pod.Status.PodIP
	return &Client{
		pod: pod, routes: routes,
		local:  routes.transport(dial),
		direct: routes.transport(func(ctx context.Context, _ string, port int) (net.Conn, error) { return dialIP(ctx, ip, port) }),
		forwarded: routes.transport(func(ctx context.Context, _ string, port int) (net.Conn, error) {
			ctx, cancel := context.WithTimeout(ctx, forwardTimeout)
			defer cancel()
			conn, err := kube.DialPod(ctx, routes.Forward, namespace, name, port)
			if err != nil {
				return nil, forwardFailure(err)
			}
			return conn, nil
		}),
	}
}

// NewNodeClient returns a client for the kubelet of a pod's node. tokens may be nil.
func NewNodeClient(pod *corev1.Pod, tokens Tokens) *Client {
	node := &corev1.Pod{Status: corev1.PodStatus{PodIP: pod.Status.HostIP}}
	return NewClient(node, Routes{Direct: true, Credentials: &Credentials{tokens: tokens}})
}

func dialIP(ctx context.Context, ip string, port int) (net.Conn, error) {
	addr, err := podAddress(ip)
	if err != nil {
		return nil, &Failure{Kind: Broken, Err: err}
	}
	return dial(ctx, addr.String(), port)
}

func dial(ctx context.Context, host string, port int) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: directTimeout}).DialContext(ctx, "tcp", net.JoinHostPort(host, strconv.Itoa(port)))
	if err != nil {
		return nil, dialFailure(err)
	}
	return conn, nil
}

// IsClosed reports whether nothing listens on a local process's port.
func IsClosed(ctx context.Context, port target.Port) bool {
	conn, err := dial(ctx, port.Host, port.Number)
	if err == nil {
		conn.Close()
	}
	return errors.Is(err, errClosed)
}

func podAddress(ip string) (netip.Addr, error) {
	addr, err := netip.ParseAddr(ip)
	if err != nil || !addr.IsGlobalUnicast() && !addr.IsLoopback() {
		return addr, fmt.Errorf("%.50q is not an address that a pod can have", ip)
	}
	return addr, nil
}

func (r Routes) transport(dial func(ctx context.Context, host string, port int) (net.Conn, error)) *http.Transport {
	return &http.Transport{
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			host, number, _ := net.SplitHostPort(address)
			port, err := strconv.Atoi(number)
			if err != nil {
				return nil, err
			}
			return dial(ctx, host, port)
		},
		TLSClientConfig:     r.Credentials.tlsConfig(),
		TLSHandshakeTimeout: forwardTimeout,
		// Compressing would cost the target CPU, and profiles are compressed already.
		DisableCompression:     true,
		MaxIdleConnsPerHost:    3,
		IdleConnTimeout:        90 * time.Second,
		MaxResponseHeaderBytes: 64 << 10,
	}
}

// Get returns the body of a 200 reply. Any other outcome is a *Failure.
func (c *Client) Get(ctx context.Context, e Endpoint, path, query string) (io.ReadCloser, error) {
	u := url.URL{Scheme: "http", Host: net.JoinHostPort(cmp.Or(e.Host, "localhost"), strconv.Itoa(e.Port)), Path: path, RawQuery: query}
	if e.TLS {
		u.Scheme = "https"
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return nil, Classify(e, err)
	}
	req.Header.Set("User-Agent", "churn-agent/"+version.String())
	req.Header.Set("Accept", "text/plain;version=0.0.4, */*;q=0.1")
	if e.Token {
		token, err := c.routes.Credentials.token(ctx)
		if err != nil {
			return nil, &Failure{Kind: NoToken, Endpoint: e, Err: err}
		}
		req.Header.Set("Authorization", "Bearer "+token)
	}
	var transport http.RoundTripper = c.direct
	switch {
	case e.Proxied:
		transport = kube.PodProxy{Config: c.routes.Forward, Namespace: c.pod.Namespace, Pod: c.pod.Name}
	case e.Forwarded:
		transport = c.forwarded
	case e.Host != "":
		transport = c.local
	}
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return nil, Classify(e, errors.Join(err, ctx.Err()))
	}
	if resp.StatusCode != http.StatusOK {
		defer resp.Body.Close()
		return nil, statusFailure(e, resp)
	}
	return resp.Body, nil
}

// Close drops the connections that are not in use.
func (c *Client) Close() {
	c.local.CloseIdleConnections()
	c.direct.CloseIdleConnections()
	c.forwarded.CloseIdleConnections()
}
