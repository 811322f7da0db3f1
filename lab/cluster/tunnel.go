package cluster

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strconv"
)

// The API server will not proxy to a node that has a loopback address. So it
// knows each node by an alias from a range kept for documentation, and makes
// all its calls into the cluster through a tunnel, as it does with Konnectivity.
// The tunnel dials loopback addresses only: no packet is ever sent to an alias.

const egressConfig = `apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections:
- name: cluster
  connection:
    proxyProtocol: HTTPConnect
    transport: {uds: {udsName: %q}}
`

func nodeAlias(index int) string { return "192.0.2." + strconv.Itoa(index+1) }

// route makes the tunnel send calls for one address to another.
func (c *Cluster) route(host string, port int, to string) {
	c.routes.Store(net.JoinHostPort(host, strconv.Itoa(port)), to)
}

func (c *Cluster) startTunnel() error {
	// A socket's path is limited to about 100 bytes, which $TMPDIR may exceed; an abstract name is not a path.
	socket := "@churn-lab-" + c.host
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return err
	}
	server := &http.Server{Handler: http.HandlerFunc(c.connect)}
	go server.Serve(listener) //nolint:errcheck // It ends with Close.
	c.onStop(func() { server.Close() })
	return os.WriteFile(c.path("egress.yaml"), fmt.Appendf(nil, egressConfig, socket), 0o600)
}

func (c *Cluster) connect(w http.ResponseWriter, r *http.Request) {
	target := r.RequestURI
	if to, ok := c.routes.Load(target); ok {
		target = to.(string)
	}
	if address, err := netip.ParseAddrPort(target); err != nil || !address.Addr().IsLoopback() {
		http.Error(w, "the lab reaches loopback addresses only", http.StatusForbidden)
		return
	}
	conn, err := net.Dial("tcp", target)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	client, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		conn.Close()
		return
	}
	defer client.Close()
	fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
	splice(conn, client, nil)
}
