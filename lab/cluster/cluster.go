package cluster

import (
	"context"
	"crypto/x509/pkix"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// Options says what to run. The zero value is an API server with one node.
type Options struct {
	// Nodes is the number of nodes, named node-1, node-2 and so on.
	Nodes int
	// Audit logs every request's metadata to Cluster.AuditLog.
	Audit bool
	// ControllerManager runs kube-controller-manager from the start.
	ControllerManager bool
	// APIServerArgs are added to kube-apiserver's command line.
	APIServerArgs []string
	// NoCgroups enforces CPU limits with signals even where a cgroup can be made.
	NoCgroups bool
	// Real starts a whole control plane and no stand-in, for a kubelet that the
	// caller runs. The caller must have a network of its own, with RealHost in it.
	Real bool
}

// Cluster is a running control plane. Its methods may be called concurrently.
type Cluster struct {
	// Client and Dynamic act as the administrator, with no rate limit.
	Client  kubernetes.Interface
	Dynamic dynamic.Interface

	options  Options
	bin, dir string
	ca       *authority
	admin    *rest.Config
	// network is the second byte of this cluster's addresses, so that clusters can run side by side.
	network  int
	lastHost atomic.Uint32
	// host is the address of etcd and the API server.
	host string
	// routes maps an address that the API server calls to where it really is.
	routes sync.Map
	// nodeIPs does not change after Start.
	nodeIPs map[string]string

	mu        sync.Mutex
	apiServer *Process
	pods      map[string]*Pod
	cleanups  []func()
}

// Start starts a cluster and returns when it is ready. ctx bounds the start only.
func Start(ctx context.Context, options Options) (_ *Cluster, err error) {
	options.Nodes = max(options.Nodes, 1)
	c := &Cluster{options: options, pods: map[string]*Pod{}, nodeIPs: map[string]string{}}
	if c.bin, err = Binaries(ctx); err != nil {
		return nil, err
	}
	if c.dir, err = os.MkdirTemp("", "churn-lab-"); err != nil {
		return nil, err
	}
	c.onStop(func() { os.RemoveAll(c.dir) })
	defer func() {
		if err != nil {
			c.Stop()
		}
	}()
	type step = func(context.Context) error
	steps := []step{c.claimNetwork, c.makeAdmin, c.startEtcd, c.StartAPIServer, c.startNodes, c.offerStorage}
	if options.Real {
		c.host = RealHost
		steps = []step{c.makeAdmin, c.startEtcd, c.StartAPIServer, c.startRealControllers}
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	if options.ControllerManager {
		if _, err := c.StartControllerManager(ctx); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// Stop ends every process and removes the cluster's files.
func (c *Cluster) Stop() {
	c.mu.Lock()
	cleanups := c.cleanups
	c.cleanups = nil
	c.mu.Unlock()
	for _, cleanup := range slices.Backward(cleanups) {
		cleanup()
	}
}

func (c *Cluster) onStop(cleanup func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cleanups = append(c.cleanups, cleanup)
}

// Config returns the administrator's configuration, with no rate limit.
func (c *Cluster) Config() *rest.Config { return rest.CopyConfig(c.admin) }

// Kubeconfig returns the path of the administrator's kubeconfig.
func (c *Cluster) Kubeconfig() string { return c.path("admin.kubeconfig") }

// AuditLog returns the path of the audit log, which needs Options.Audit.
func (c *Cluster) AuditLog() string { return c.path("audit.jsonl") }

func (c *Cluster) path(name string) string { return filepath.Join(c.dir, name) }

// claimNetwork picks 127.N.0.0/16 and holds a port in it as a lock. No other
// cluster then uses these addresses, so all their ports are free.
func (c *Cluster) claimNetwork(context.Context) error {
	var err error
	for _, n := range rand.Perm(200) {
		c.network = n + 20
		c.host = fmt.Sprintf("127.%d.0.1", c.network)
		if _, err = c.listen(c.host, lockPort); err == nil {
			return c.startTunnel()
		}
	}
	return fmt.Errorf("find free loopback addresses: %w", err)
}

// NewIP returns a loopback address that nothing has used for a long time.
func (c *Cluster) NewIP() string {
	n := c.lastHost.Add(1)
	return fmt.Sprintf("127.%d.%d.%d", c.network, 1+n/250%127, 1+n%250)
}

func (c *Cluster) serviceRange() string { return fmt.Sprintf("127.%d.128.0/20", c.network) }

func (c *Cluster) makeAdmin(context.Context) (err error) {
	if c.ca, err = newAuthority(); err != nil {
		return err
	}
	pair, err := c.ca.issue(pkix.Name{CommonName: "admin", Organization: []string{"system:masters"}},
		c.host, realAPIService, "kubernetes.default.svc")
	if err != nil {
		return err
	}
	c.admin = &rest.Config{
		Host:            fmt.Sprintf("https://%s:%d", c.host, apiPort),
		TLSClientConfig: rest.TLSClientConfig{CAData: c.ca.pem, CertData: pair.Cert, KeyData: pair.Key},
		QPS:             -1,
	}
	// The API server uses this pair too: to serve, to call kubelets and to sign tokens.
	for name, data := range map[string][]byte{"ca.crt": c.ca.pem, "tls.crt": pair.Cert, "tls.key": pair.Key, "audit.yaml": []byte(auditPolicy)} {
		if err := os.WriteFile(c.path(name), data, 0o600); err != nil {
			return err
		}
	}
	return c.makeClients()
}

func (c *Cluster) makeClients() (err error) {
	own := c.Config()
	own.UserAgent, own.WarningHandler = fieldManager, rest.NoWarnings{}
	if c.Client, err = kubernetes.NewForConfig(own); err != nil {
		return err
	}
	if c.Dynamic, err = dynamic.NewForConfig(own); err != nil {
		return err
	}
	return writeKubeconfig(c.Kubeconfig(), c.admin, "default")
}

// offerStorage makes the default StorageClass that most clusters have. Nothing provisions for it.
func (c *Cluster) offerStorage(ctx context.Context) error {
	return c.Apply(ctx, "", `{"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "provisioner": "lab.churnctl.example/none",
		"metadata": {"name": "standard", "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}}`)
}
