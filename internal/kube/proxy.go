package kube

import (
	"net/http"
	"net/url"
	"path"

	"k8s.io/client-go/rest"
)

// PodProxy sends requests to a pod's IP through the API server, which keeps the caller's credentials to itself.
// Of a request's address it takes the scheme, the port, the path and the query.
type PodProxy struct {
	Config         *rest.Config
	Namespace, Pod string
}

// RoundTrip follows no redirect, since a pod could aim one at the rest of the API.
func (p PodProxy) RoundTrip(req *http.Request) (*http.Response, error) {
	transport, err := rest.TransportFor(p.Config)
	if err != nil {
		return nil, err
	}
	server, _, err := rest.DefaultServerUrlFor(p.Config)
	if err != nil {
		return nil, err
	}
	// The path may come from a pod's annotation, and must not climb out of the proxy's.
	page := path.Clean("/" + req.URL.Path)
	proxied := req.Clone(req.Context())
	proxied.Host, proxied.URL = "", &url.URL{
		Scheme: server.Scheme, Host: server.Host, RawQuery: req.URL.RawQuery,
		Path: path.Join("/", server.Path, "api/v1/namespaces", p.Namespace, "pods", req.URL.Scheme+":"+p.Pod+":"+req.URL.Port(), "proxy") + page,
	}
	return transport.RoundTrip(proxied)
}
