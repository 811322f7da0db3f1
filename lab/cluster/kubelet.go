package cluster

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cri-streaming/pkg/streaming/portforward"
)

// Nodes returns the nodes' names.
func (c *Cluster) Nodes() []string {
	names := make([]string, c.options.Nodes)
	for i := range names {
		names[i] = fmt.Sprintf("node-%d", i+1)
	}
	return names
}

func (c *Cluster) startNodes(ctx context.Context) error {
	for i, name := range c.Nodes() {
		if err := c.startNode(ctx, name, nodeAlias(i)); err != nil {
			return fmt.Errorf("start %s: %w", name, err)
		}
	}
	return nil
}

func (c *Cluster) startNode(ctx context.Context, name, alias string) error {
	ip := c.NewIP()
	c.nodeIPs[name] = ip
	pair, err := c.ServingCertificate(ip, alias)
	if err != nil {
		return err
	}
	certificate, err := tls.X509KeyPair(pair.Cert, pair.Key)
	if err != nil {
		return err
	}
	listener, err := c.listen(ip, kubeletPort)
	if err != nil {
		return err
	}
	c.route(alias, kubeletPort, listener.Addr().String())
	clients := x509.NewCertPool()
	clients.AddCert(c.ca.cert)
	k := kubelet{cluster: c, node: name}
	mux := http.NewServeMux()
	mux.HandleFunc("/portForward/{namespace}/{pod}", k.portForward)
	mux.HandleFunc("GET /containerLogs/{namespace}/{pod}/{container}", k.logs)
	mux.HandleFunc("GET /metrics/cadvisor", k.cadvisor)
	server := &http.Server{Handler: k.guard(mux), ErrorLog: log.New(io.Discard, "", 0)}
	go server.Serve(tls.NewListener(listener, &tls.Config{ //nolint:errcheck // It ends with Close.
		Certificates: []tls.Certificate{certificate}, ClientCAs: clients, ClientAuth: tls.VerifyClientCertIfGiven,
	}))
	c.onStop(func() { server.Close() })

	_, err = c.Client.CoreV1().Nodes().Create(ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name, corev1.LabelOSStable: "linux"}},
		Status: corev1.NodeStatus{
			Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: ip}, {Type: corev1.NodeExternalIP, Address: alias}},
			DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: kubeletPort}},
			Conditions:      []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}, metav1.CreateOptions{})
	return err
}

// kubelet answers the API server's calls for one node.
type kubelet struct {
	cluster *Cluster
	node    string
}

// guard lets the API server's certificate through, and asks the API server about a token.
func (k kubelet) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if len(r.TLS.VerifiedChains) == 0 {
			if code := k.review(r); code != http.StatusOK {
				http.Error(w, http.StatusText(code), code)
				return
			}
		}
		next.ServeHTTP(w, r)
	})
}

func (k kubelet) review(r *http.Request) int {
	client := k.cluster.Client
	token, err := client.AuthenticationV1().TokenReviews().Create(r.Context(), &authenticationv1.TokenReview{
		Spec: authenticationv1.TokenReviewSpec{Token: strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")},
	}, metav1.CreateOptions{})
	if err != nil || !token.Status.Authenticated {
		return http.StatusUnauthorized
	}
	wanted := &authorizationv1.ResourceAttributes{Verb: "get", Resource: "nodes", Subresource: "proxy", Name: k.node}
	if strings.HasPrefix(r.URL.Path, "/metrics") {
		wanted.Subresource = "metrics"
	}
	access, err := client.AuthorizationV1().SubjectAccessReviews().Create(r.Context(), &authorizationv1.SubjectAccessReview{
		Spec: authorizationv1.SubjectAccessReviewSpec{User: token.Status.User.Username, Groups: token.Status.User.Groups, ResourceAttributes: wanted},
	}, metav1.CreateOptions{})
	if err != nil || !access.Status.Allowed {
		return http.StatusForbidden
	}
	return http.StatusOK
}

// pod returns the pod that a request names, or answers 404.
func (k kubelet) pod(w http.ResponseWriter, r *http.Request) *Pod {
	pods := k.cluster.podsWhere(func(p *Pod) bool {
		return p.Node == k.node && p.Namespace == r.PathValue("namespace") && p.Name == r.PathValue("pod")
	})
	if len(pods) == 0 {
		http.Error(w, "pod does not exist", http.StatusNotFound)
		return nil
	}
	return pods[0]
}

func (k kubelet) portForward(w http.ResponseWriter, r *http.Request) {
	pod := k.pod(w, r)
	if pod == nil {
		return
	}
	options, err := portforward.NewV4Options(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	portforward.ServePortForward(w, r, forwarder{pod}, pod.Name, "", options, 4*time.Hour, 30*time.Second, portforward.SupportedProtocols)
}

// forwarder does the container runtime's part of a port-forward.
type forwarder struct{ pod *Pod }

func (f forwarder) PortForward(_ context.Context, _, _ string, port int32, stream io.ReadWriteCloser) error {
	defer stream.Close()
	if f.pod.dead() {
		return errors.New("network namespace for sandbox is closed")
	}
	conn, err := net.Dial("tcp", f.pod.Address(int(port)))
	if err != nil {
		return fmt.Errorf("failed to connect to localhost:%d inside namespace: %w", port, err)
	}
	splice(conn, stream, f.pod.killed)
	return nil
}

// splice copies both ways, then closes conn. As in containerd, one direction
// has a second to finish after the other.
func splice(conn net.Conn, peer io.ReadWriter, cut <-chan struct{}) {
	defer conn.Close()
	replied, sent := make(chan struct{}), make(chan struct{})
	go func() { _, _ = io.Copy(peer, conn); close(replied) }()
	go func() { _, _ = io.Copy(conn, peer); close(sent) }()
	select {
	case <-cut:
	case <-replied:
	case <-sent:
		select {
		case <-replied:
		case <-time.After(time.Second):
		}
	}
}
