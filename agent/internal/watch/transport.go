package watch

import (
	"net"
	"net/http"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
)

// The API server may send so much that has yet to be read. HTTP/2's default is 4 MiB for
// each watch, with which an agent that is short of CPU would also run out of memory.
const (
	unreadInWatch      = 1 << 20
	unreadInConnection = 3 << 20
)

// limitUnread gives a configuration connections of its own, on which a backlog stays with the API server.
func limitUnread(config *rest.Config) {
	// client-go shares one transport among all configurations that have no dialer.
	if config.Dial == nil {
		config.Dial = (&net.Dialer{Timeout: 30 * time.Second, KeepAlive: 30 * time.Second}).DialContext
	}
	config.WrapTransport = transport.Wrappers(func(outer http.RoundTripper) http.RoundTripper {
		if t := innermost(outer); t != nil {
			t.HTTP2 = &http.HTTP2Config{MaxReceiveBufferPerStream: unreadInWatch, MaxReceiveBufferPerConnection: unreadInConnection}
		}
		return outer
	}, config.WrapTransport)
}

func innermost(rt http.RoundTripper) *http.Transport {
	if wrapper, ok := rt.(utilnet.RoundTripperWrapper); ok {
		return innermost(wrapper.WrappedRoundTripper())
	}
	t, _ := rt.(*http.Transport)
	return t
}
