package kube

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"
)

// ForwardError is the kubelet's word that it could not connect to the port,
// or lost the connection. It comes from Read, not from DialPod.
type ForwardError struct{ Message string }

func (e *ForwardError) Error() string { return "port-forward: " + e.Message }

// DialPod connects to a port on a pod's loopback address by port-forward. It
// opens no local port. Each connection has a tunnel of its own, because a
// tunnel's streams block one another and one refused port can end them all.
func DialPod(ctx context.Context, config *rest.Config, namespace, pod string, port int) (net.Conn, error) {
	dialer, err := tunnelDialer(config, namespace, pod)
	if err != nil {
		return nil, err
	}
	type result struct {
		conn net.Conn
		err  error
	}
	// client-go's dialers take no context.
	done := make(chan result)
	go func() {
		conn, err := forward(dialer, port)
		select {
		case done <- result{conn, err}:
		case <-ctx.Done():
			if err == nil {
				conn.Close()
			}
		}
	}()
	select {
	case r := <-done:
		return r.conn, r.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// tunnelDialer tries WebSocket and then SPDY, as kubectl does.
func tunnelDialer(config *rest.Config, namespace, pod string) (httpstream.Dialer, error) {
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	url := core.RESTClient().Post().Namespace(namespace).Resource("pods").Name(pod).SubResource("portforward").URL()
	websocket, err := portforward.NewSPDYOverWebsocketDialerForStreaming(url, config)
	if err != nil {
		return nil, err
	}
	transport, upgrader, err := spdy.RoundTripperFor(config)
	if err != nil {
		return nil, err
	}
	fallback := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, url)
	return portforward.NewFallbackDialerForStreaming(websocket, fallback, func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	}), nil
}

func forward(dialer httpstream.Dialer, port int) (net.Conn, error) {
	tunnel, _, err := dialer.Dial(portforward.PortForwardProtocolV1Name)
	if err != nil {
		return nil, err
	}
	open := func(kind string) (httpstream.Stream, error) {
		header := http.Header{}
		header.Set(corev1.StreamType, kind)
		header.Set(corev1.PortHeader, strconv.Itoa(port))
		header.Set(corev1.PortForwardRequestIDHeader, "0")
		return tunnel.CreateStream(header)
	}
	failures, err := open(corev1.StreamTypeError)
	if err != nil {
		return nil, errors.Join(err, tunnel.Close())
	}
	failures.Close()
	failure := make(chan []byte, 1)
	go func() {
		message, _ := io.ReadAll(io.LimitReader(failures, 4<<10))
		failure <- message
	}()
	data, err := open(corev1.StreamTypeData)
	if err != nil {
		return nil, errors.Join(err, tunnel.Close())
	}

	near, far := net.Pipe()
	conn := &forwarded{Conn: near}
	go func() {
		if _, err := io.Copy(data, far); err == nil {
			tunnel.Close()
		}
	}()
	go func() {
		defer tunnel.Close()
		defer far.Close()
		_, _ = io.Copy(far, data)
		select {
		case message := <-failure:
			if len(message) > 0 {
				conn.failure.Store(&ForwardError{string(message)})
			}
		case <-time.After(time.Second):
		}
	}()
	return conn, nil
}

// forwarded is one end of a pipe, which gives the tunnel's stream deadlines.
type forwarded struct {
	net.Conn
	// failure is set before the far end closes.
	failure atomic.Pointer[ForwardError]
}

func (c *forwarded) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if failure := c.failure.Load(); errors.Is(err, io.EOF) && failure != nil {
		err = failure
	}
	return n, err
}

// Write reports the failure too, since the refusal may come before the request is sent.
func (c *forwarded) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	if failure := c.failure.Load(); errors.Is(err, io.ErrClosedPipe) && failure != nil {
		err = failure
	}
	return n, err
}
