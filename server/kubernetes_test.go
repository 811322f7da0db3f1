//go:build linux

package server

import (
	"crypto/tls"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	authnv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/churnctl/churnctl/internal/client"
	"github.com/churnctl/churnctl/internal/client/protocol"
	"github.com/churnctl/churnctl/internal/testutil"
	"github.com/churnctl/churnctl/lab/cluster"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/server/internal/auth"
)

func rule(verbs, group string, resources ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{Verbs: strings.Split(verbs, ","), APIGroups: []string{group}, Resources: resources}
}

const serviceManifest = `
apiVersion: v1
kind: Service
metadata:
  name: churn
  labels: {app.kubernetes.io/name: churnctl, app.kubernetes.io/component: server}
spec:
  selector: {app: server}
  ports: [{port: 443, targetPort: api}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: churn-ca}
data: {ca.crt: %q}
`

// publish makes a local address look like the chart's server in a namespace.
func publish(t *testing.T, c *cluster.Cluster, namespace, address string, authority []byte) {
	must(c.Deploy(t.Context(), cluster.Workload{
		Namespace: namespace, Name: "server", Runtime: cluster.Runtime{Forward: map[int]string{7443: address}},
		Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Name: "server", Image: "churnctl", Ports: []corev1.ContainerPort{{Name: "api", ContainerPort: 7443}},
		}}}},
	}))
	check(c.Apply(t.Context(), namespace, fmt.Sprintf(serviceManifest, authority)))
}

func TestKubernetesIdentities(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	ctx := t.Context()
	c, err := cluster.Start(ctx, cluster.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Stop)
	account := func(namespace, name string, clusterWide ...rbacv1.PolicyRule) *rest.Config {
		config := must(c.ServiceAccount(ctx, namespace, name))
		if len(clusterWide) > 0 {
			check(c.GrantClusterWide(ctx, namespace, name, clusterWide...))
		}
		return config
	}
	tokenFor := func(namespace, name, audience string) string {
		request := &authnv1.TokenRequest{Spec: authnv1.TokenRequestSpec{Audiences: []string{audience}}}
		return must(c.Client.CoreV1().ServiceAccounts(namespace).CreateToken(ctx, name, request, metav1.CreateOptions{})).Status.Token
	}
	s := start(t, config{Names: []string{"churn.churnctl.svc"}, Kubernetes: account("churnctl", "server",
		rule("create", "authentication.k8s.io", "tokenreviews"), rule("create", "authorization.k8s.io", "subjectaccessreviews"),
		rule("get", "certificates.k8s.io", "certificatesigningrequests"))})

	tokens := map[auth.Right]string{}
	for right, r := range map[auth.Right]rbacv1.PolicyRule{
		auth.Write: rule("create", "churnctl.io", "records"), auth.Read: rule("get", "churnctl.io", "records"),
		auth.Silence: rule("create", "churnctl.io", "silences"), auth.Backup: rule("get", "churnctl.io", "backups"),
	} {
		account("churnctl", string(right), r)
		tokens[right] = tokenFor("churnctl", string(right), "churnctl")
	}
	// Prometheus has a token for the API server only.
	tokens[auth.Metrics] = account("churnctl", "prometheus").BearerToken
	check(c.Apply(ctx, "", `---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: metrics}, rules: [{verbs: [get], nonResourceURLs: [/metrics]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: metrics},
 roleRef: {kind: ClusterRole, name: metrics}, subjects: [{kind: ServiceAccount, namespace: churnctl, name: prometheus}]}`))
	testutil.Eventually(t, "Prometheus may scrape", func() bool { return s.get("/metrics", tokens[auth.Metrics]).code == 200 })
	now := time.Now()
	check(upload(s.dial(tokens[auth.Write]), scraped(now, "shop", "shop:1"), change(now, "shop", "basket"), change(now, "bank", "vault")))

	tenant := account("shop", "tenant", rule("create", "certificates.k8s.io", "certificatesigningrequests"))
	check(c.Grant(ctx, "shop", "tenant", rule("get", "churnctl.io", "records")))
	wantView := func(t *testing.T, conn *grpc.ClientConn, all bool) {
		t.Helper()
		if got := fmt.Sprint(must(query(conn, nil))); !strings.Contains(got, "basket") || strings.Contains(got, "vault") != all {
			t.Errorf("read %s", got)
		}
	}
	discover := func(t *testing.T, config *rest.Config, namespace string) *grpc.ClientConn {
		conn := must(client.Dial(must(client.Discover(ctx, config, namespace))))
		t.Cleanup(func() { conn.Close() })
		return conn
	}

	t.Run("every door", func(t *testing.T) { checkEveryDoor(t, s, tokens) })
	t.Run("tokens", func(t *testing.T) {
		wantView(t, s.dial(tokens[auth.Read]), true)
		wantView(t, s.dial(tokenFor("shop", "tenant", "churnctl")), false)
		_, err := query(s.dial(tokenFor("churnctl", "read", "another-service")), nil)
		wantRefusal(t, err, codes.Unauthenticated, "unknown")
		wantRefusal(t, upload(s.dial(tenant.BearerToken), change(now, "shop", "a")), codes.PermissionDenied, "resources: [records], verbs: [create]")
	})
	t.Run("clusters", func(t *testing.T) {
		fleet := start(t, analysing(config{Kubernetes: s.Kubernetes, ClusterName: "hub"}))
		named := func(verb, resource string, clusters ...string) rbacv1.PolicyRule {
			r := rule(verb, "churnctl.io", "clusters/"+resource)
			r.ResourceNames = clusters
			return r
		}
		account("churnctl", "all", named("get", "records"), named("create", "records"), named("create", "silences"))
		account("churnctl", "east-agent", named("create", "records", "east"))
		account("churnctl", "east", named("get", "records", "east"), named("create", "silences", "east"))
		for name, more := range map[string][]rbacv1.PolicyRule{"shop": nil, "east-shop": {named("get", "records", "east"), named("create", "silences", "east")}} {
			account("shop", name)
			check(c.Grant(ctx, "shop", name, append(more, rule("get", "churnctl.io", "records"), rule("create", "churnctl.io", "silences"))...))
		}
		as := func(namespace, name string) caller { return fleet.bearer(tokenFor(namespace, name, "churnctl")) }
		eastAgent := fleet.dialWith(client.Options{Cluster: "east", TokenFile: writeFile(t, tokenFor("churnctl", "east-agent", "churnctl"))})
		checkWriters(t, fleet.dial(tokens[auth.Write]), eastAgent)
		checkReaders(t, as("churnctl", "all"), map[string]caller{
			"east/shop east/bank": as("churnctl", "east"), "hub/shop": as("shop", "shop"), "hub/shop east/shop": as("shop", "east-shop"),
		})
	})
	t.Run("a server without its own rights", func(t *testing.T) {
		_, err := query(start(t, config{Kubernetes: account("churnctl", "bare")}).dial(tokens[auth.Read]), nil)
		wantRefusal(t, err, codes.Unavailable, "create tokenreviews")
	})
	t.Run("discovery", func(t *testing.T) {
		for _, config := range []*rest.Config{c.Config(), tenant} {
			if _, err := client.Discover(ctx, config, ""); !errors.Is(err, client.ErrNoServer) {
				t.Errorf("with no server to be seen: %v", err)
			}
		}
		publish(t, c, "churnctl", s.address, must(os.ReadFile(s.caFile)))
		if admin := c.Config(); admin.BearerToken != "" || len(admin.CertData) == 0 {
			t.Fatal("the administrator was meant to have only a client certificate")
		}
		wantView(t, discover(t, c.Config(), ""), true)
		wantView(t, discover(t, c.Config(), ""), true)
		proofs := must(c.Client.CertificatesV1().CertificateSigningRequests().List(ctx, metav1.ListOptions{})).Items
		if len(proofs) != 1 {
			t.Fatalf("two commands left %d requests", len(proofs))
		}
		otherKey := issue(t, pkix.Name{CommonName: proofs[0].Name, Organization: []string{protocol.ProofSigner}}, day, nil)
		_, err := query(s.dialAs(otherKey), nil)
		wantRefusal(t, err, codes.Unauthenticated, "not trusted")

		check(c.Apply(ctx, "churnctl", `---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: reach},
 rules: [{apiGroups: [""], verbs: [get, list, create], resources: [services, pods, configmaps, pods/portforward]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: reach},
 roleRef: {kind: Role, name: reach}, subjects: [{kind: ServiceAccount, namespace: shop, name: tenant}]}`))
		testutil.Eventually(t, "the tenant finds the server", func() bool { _, err := client.Discover(ctx, tenant, ""); return err == nil })
		wantView(t, discover(t, withExecPlugin(tenant), ""), false)
	})
	t.Run("a backup through the kubeconfig", func(t *testing.T) {
		file := filepath.Join(t.TempDir(), "backup.db")
		backup := func(config *rest.Config) (string, error) {
			return run("backup", "--kubeconfig", must(c.WriteKubeconfig(config, "default")), "--out", file)
		}
		if out, err := backup(tenant); err == nil || !strings.Contains(out, "resources: [backups]") {
			t.Errorf("for a reader: %q", out)
		}
		if out, err := backup(c.Config()); err != nil || !strings.Contains(out, "written and sound") {
			t.Errorf("for the administrator: %q, %v", out, err)
		}
	})
	t.Run("a Service elsewhere answers only when named, and is sent no token", func(t *testing.T) {
		t.Setenv("CHURNCTL_TOKEN", token("for-another-server"))
		pair := must(c.ServingCertificate("churn.shop.svc"))
		headers := make(chan metadata.MD, 1)
		other := grpc.NewServer(
			grpc.Creds(credentials.NewServerTLSFromCert(new(must(tls.X509KeyPair(pair.Cert, pair.Key))))),
			grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
				md, _ := metadata.FromIncomingContext(stream.Context())
				headers <- md
				return nil
			}))
		listener := must(net.Listen("tcp", "127.0.0.1:0"))
		go func() { _ = other.Serve(listener) }()
		defer other.Stop()
		publish(t, c, "shop", listener.Addr().String(), c.CA())
		wantView(t, discover(t, c.Config(), ""), true)
		check(c.Client.CoreV1().Services("churnctl").Delete(ctx, "churn", metav1.DeleteOptions{}))
		if _, err := client.Discover(ctx, c.Config(), ""); !errors.Is(err, client.ErrNoServer) {
			t.Errorf("with a Service in another namespace alone: %v", err)
		}
		must(query(discover(t, account("shop", "owner", cluster.Everything), "shop"), nil))
		if md := <-headers; len(md["authorization"]) > 0 {
			t.Errorf("it was sent %v", md)
		}
	})
	t.Run("known callers outlast the API server for a while", func(t *testing.T) {
		fresh, unseen := s.dial(tokenFor("churnctl", "write", "churnctl")), s.dial(tokenFor("churnctl", "read", "churnctl"))
		beat := func() error {
			_, err := churnv1.NewIngestServiceClient(fresh).Heartbeat(ctx, &churnv1.HeartbeatRequest{Agent: &churnv1.Agent{Name: "a"}})
			return err
		}
		check(beat())
		c.StopAPIServer()
		time.Sleep(5 * time.Second) // as long as a refusal is cached
		check(beat())
		check(upload(fresh, change(now, "shop", "meanwhile")))
		_, err := query(unseen, nil)
		wantRefusal(t, err, codes.Unavailable, "cannot reach the Kubernetes API")
	})
}

func withExecPlugin(config *rest.Config) *rest.Config {
	credential := fmt.Sprintf(`{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"token":%q}}`, config.BearerToken)
	config = rest.AnonymousClientConfig(config)
	config.ExecProvider = &clientcmdapi.ExecConfig{
		APIVersion: "client.authentication.k8s.io/v1", Command: "echo", Args: []string{credential}, InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
	}
	return config
}
