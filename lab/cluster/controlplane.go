package cluster

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// These ports are below the ephemeral range, and not the usual ones, which a
// real cluster on this machine may hold on every address.
const (
	lockPort     = 16442
	apiPort      = 16443
	etcdPort     = 12379
	etcdPeerPort = 12380
	kubeletPort  = 20250
)

// patience is how long anything may take to come up on a starved machine.
const patience = 5 * time.Minute

const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
- level: None
  users: [system:apiserver]
- level: Metadata
`

func (c *Cluster) etcdURL() string { return fmt.Sprintf("http://%s:%d", c.host, etcdPort) }

func (c *Cluster) startEtcd(ctx context.Context) error {
	peer := fmt.Sprintf("http://%s:%d", c.host, etcdPeerPort)
	p, err := c.run("etcd",
		"--data-dir="+c.path("data"),
		"--listen-client-urls="+c.etcdURL(), "--advertise-client-urls="+c.etcdURL(),
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer,
		"--unsafe-no-fsync")
	if err != nil {
		return err
	}
	return c.awaitProgram(ctx, "etcd", p, func(context.Context) error { return dialOnce(c.host, etcdPort) })
}

// StartAPIServer starts the API server again after StopAPIServer.
func (c *Cluster) StartAPIServer(ctx context.Context) error {
	args := []string{
		"--etcd-servers=" + c.etcdURL(),
		"--bind-address=" + c.host, "--advertise-address=" + c.host, "--secure-port=" + strconv.Itoa(apiPort),
		"--tls-cert-file=" + c.path("tls.crt"), "--tls-private-key-file=" + c.path("tls.key"),
		"--client-ca-file=" + c.path("ca.crt"),
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + c.path("tls.key"), "--service-account-signing-key-file=" + c.path("tls.key"),
		"--kubelet-certificate-authority=" + c.path("ca.crt"),
		"--kubelet-client-certificate=" + c.path("tls.crt"), "--kubelet-client-key=" + c.path("tls.key"),
		"--allow-privileged",
	}
	if c.options.Real {
		args = append(args, "--service-cluster-ip-range="+RealServices, "--kubelet-preferred-address-types=InternalIP",
			"--authorization-mode=Node,RBAC", "--enable-admission-plugins=NodeRestriction")
	} else {
		args = append(args, "--service-cluster-ip-range="+c.serviceRange(), "--kubelet-preferred-address-types=ExternalIP",
			"--authorization-mode=RBAC", "--egress-selector-config-file="+c.path("egress.yaml"),
			// An Endpoints object may not hold a loopback address.
			"--endpoint-reconciler-type=none",
			// Both wait for controllers that may not be running.
			"--disable-admission-plugins=ServiceAccount,TaintNodesByCondition")
	}
	if c.options.Audit {
		args = append(args, "--audit-policy-file="+c.path("audit.yaml"), "--audit-log-path="+c.AuditLog(), "--audit-log-maxsize=1000")
	}
	p, err := c.run("kube-apiserver", append(args, c.options.APIServerArgs...)...)
	if err != nil {
		return err
	}
	c.mu.Lock()
	c.apiServer = p
	c.mu.Unlock()
	return c.awaitProgram(ctx, "kube-apiserver", p, func(ctx context.Context) error {
		if err := c.Client.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error(); err != nil {
			return err
		}
		_, err := c.Client.CoreV1().Namespaces().Get(ctx, "default", metav1.GetOptions{})
		return err
	})
}

// StopAPIServer kills the API server. etcd keeps its data.
func (c *Cluster) StopAPIServer() { c.APIServer().Kill() }

// RestartAPIServer kills the API server and starts another at the same address.
func (c *Cluster) RestartAPIServer(ctx context.Context) error {
	c.StopAPIServer()
	return c.StartAPIServer(ctx)
}

// APIServer returns the API server's process.
func (c *Cluster) APIServer() *Process {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.apiServer
}

// StartControllerManager runs kube-controller-manager's workload controllers
// until the process is killed or the cluster stops. The pods that they create
// stay Pending unless SimulatePods runs.
func (c *Cluster) StartControllerManager(ctx context.Context) (*Process, error) {
	const name = "kube-controller-manager"
	if _, err := os.Stat(filepath.Join(c.bin, name)); err != nil {
		return nil, fmt.Errorf("no %s; install micromamba, or add it to KUBEBUILDER_ASSETS: %w", name, err)
	}
	// Its service account controller makes this again, which shows that it is up.
	accounts := c.Client.CoreV1().ServiceAccounts(metav1.NamespacePublic)
	if err := accounts.DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}); err != nil {
		return nil, err
	}
	p, err := c.run(name, "--kubeconfig="+c.Kubeconfig(), "--secure-port=0", "--leader-elect=false",
		"--controllers=deployment,replicaset,statefulset,daemonset,job,garbagecollector,namespace,serviceaccount,clusterrole-aggregation",
		"--controllers=serviceaccount-token", "--service-account-private-key-file="+c.path("tls.key"))
	if err != nil {
		return nil, err
	}
	return p, c.awaitProgram(ctx, name, p, func(ctx context.Context) error {
		_, err := accounts.Get(ctx, "default", metav1.GetOptions{})
		return err
	})
}

func (c *Cluster) run(name string, args ...string) (*Process, error) {
	return c.runProgram(filepath.Join(c.bin, name), args...)
}

func (c *Cluster) runProgram(path string, args ...string) (*Process, error) {
	name := filepath.Base(path)
	log, err := os.OpenFile(c.path(name+".log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := exec.Command(path, args...)
	cmd.Stdout, cmd.Stderr = log, log
	// No proxy settings and no in-cluster configuration. The rest trades memory for CPU.
	cmd.Env = []string{"GOGC=400", "ETCD_UNSUPPORTED_ARCH=arm64", "PATH=" + os.Getenv("PATH")}
	p, err := StartProcess(cmd)
	if err != nil {
		return nil, fmt.Errorf("start %s: %w", name, err)
	}
	c.onStop(p.Kill)
	return p, nil
}

func (c *Cluster) awaitProgram(ctx context.Context, name string, p *Process, ready func(context.Context) error) error {
	if err := await(ctx, p.Done(), ready); err != nil {
		log, _ := os.ReadFile(c.path(name + ".log"))
		return fmt.Errorf("start %s: %w\n%s", name, err, log[max(0, len(log)-3000):])
	}
	return nil
}

// await retries until ready succeeds, ended is closed or patience runs out.
func await(ctx context.Context, ended <-chan struct{}, ready func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for pause := 10 * time.Millisecond; ; pause = min(pause*3/2, 200*time.Millisecond) {
		err := ready(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-ended:
			return fmt.Errorf("the process ended: %w", err)
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", ctx.Err(), err)
		case <-time.After(pause):
		}
	}
}

func dialOnce(host string, port int) error {
	conn, err := net.Dial("tcp", net.JoinHostPort(host, strconv.Itoa(port)))
	if err != nil {
		return err
	}
	return conn.Close()
}

func (c *Cluster) listen(host string, port int) (net.Listener, error) {
	l, err := net.Listen("tcp", net.JoinHostPort(host, strconv.Itoa(port)))
	if err == nil {
		c.onStop(func() { l.Close() })
	}
	return l, err
}
