//go:build linux

package fleet

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"google.golang.org/grpc"
	certutil "k8s.io/client-go/util/cert"

	"github.com/churnctl/churnctl/internal/client"
	"github.com/churnctl/churnctl/internal/testutil"
	"github.com/churnctl/churnctl/lab/cluster"
	"github.com/churnctl/churnctl/lab/scenario"
	"github.com/churnctl/churnctl/storage/fleet/fleettest"
)

const admin = "admin"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// rig is the replicas and their store. Each cluster has a token under its own name.
type rig struct {
	*fleettest.Servers
	dir      string
	replicas []*replica
	// browser keeps one cookie for all replicas, as behind a load balancer.
	browser *http.Client
}

type replica struct {
	*cluster.Process
	address string
	command func() *exec.Cmd
	// admin may do everything.
	admin *grpc.ClientConn
}

func secret(name string) string { return "0123456789abcdef-" + name }

func newRig(t *testing.T, replicas int, clusters []string) *rig {
	r := &rig{Servers: fleettest.Start(t), dir: t.TempDir()}
	for _, name := range []string{"churn-server", "churnctl"} {
		_, err := scenario.Build(t.Context(), r.dir, name, "cmd/"+name)
		must(t, err)
	}
	certificate, key, err := certutil.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	must(t, err)
	tokens := fmt.Sprintln(secret(admin), admin, "read,silence,metrics")
	files := map[string]string{"tls.crt": string(certificate), "tls.key": string(key), admin: secret(admin)}
	for _, name := range clusters {
		tokens, files[name] = tokens+fmt.Sprintln(secret(name), name, "write", name+"/*"), secret(name)
	}
	files["tokens"] = tokens
	for name, content := range files {
		must(t, os.WriteFile(r.file(name), []byte(content), 0o600))
	}
	roots, err := certutil.NewPoolFromBytes(certificate)
	must(t, err)
	jar, err := cookiejar.New(nil)
	must(t, err)
	r.browser = &http.Client{Jar: jar, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}

	// They start at once, and so race for the migrations.
	for range replicas {
		r.replicas = append(r.replicas, r.newReplica(t))
	}
	for _, p := range r.replicas {
		r.awaitReady(t, p)
	}
	return r
}

func (r *rig) file(name string) string { return filepath.Join(r.dir, name) }

func (r *rig) newReplica(t *testing.T) *replica {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	p := &replica{address: free.Addr().String()}
	must(t, free.Close())
	log, err := os.CreateTemp(r.dir, "log")
	must(t, err)
	p.command = func() *exec.Cmd {
		cmd := exec.Command(r.file("churn-server"), "--bucket", r.Bucket, "--database", r.Database, "--listen", p.address,
			"--tls-cert-file", r.file("tls.crt"), "--tls-key-file", r.file("tls.key"), "--tokens-file", r.file("tokens"),
			"--analysis-period", "5s", "--max-request-rate", "0")
		cmd.Env, cmd.Stdout, cmd.Stderr = r.Env(), log, log
		return cmd
	}
	p.start(t)
	p.admin = r.dial(t, p, admin)
	t.Cleanup(func() {
		p.Kill()
		log.Close()
		if text, _ := os.ReadFile(log.Name()); t.Failed() || strings.Contains(string(text), "panic") {
			t.Errorf("the replica at %s ends its log with:\n%s", p.address, text[max(0, len(text)-5000):])
		}
	})
	return p
}

func (p *replica) start(t *testing.T) {
	var err error
	p.Process, err = cluster.StartProcess(p.command())
	must(t, err)
}

func (r *rig) awaitReady(t *testing.T, p *replica) {
	testutil.Eventually(t, "the replica to serve", func() bool {
		_, err := r.get(p, "/healthz", "")
		return err == nil
	})
}

func (r *rig) dial(t *testing.T, p *replica, caller string) *grpc.ClientConn {
	conn, err := client.Dial(client.Options{Address: p.address, CAFile: r.file("tls.crt"), TokenFile: r.file(caller)})
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

// get sends the browser's cookie, and a token if one is given.
func (r *rig) get(p *replica, path, token string) (string, error) {
	req, err := http.NewRequest(http.MethodGet, "https://"+p.address+path, nil)
	if err != nil {
		return "", err
	}
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	return body(r.browser.Do(req))
}

func body(resp *http.Response, err error) (string, error) {
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	if resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", resp.Request.URL, resp.Status)
	}
	return string(text), err
}

// busiest returns the replica that has analysed the most.
func (r *rig) busiest(t *testing.T) (busiest *replica) {
	most := -1.0
	for _, p := range r.replicas {
		metrics, err := r.get(p, "/metrics", secret(admin))
		must(t, err)
		rounds, err := strconv.ParseFloat(regexp.MustCompile(`(?m)^churn_analysis_rounds_total (.*)`).FindStringSubmatch(metrics)[1], 64)
		if must(t, err); rounds > most {
			busiest, most = p, rounds
		}
	}
	return busiest
}

func (r *rig) churnctl(t *testing.T, p *replica, args ...string) string {
	args = append(args, "--server", p.address, "--server-ca-file", r.file("tls.crt"), "--server-token-file", r.file(admin))
	out, err := exec.CommandContext(t.Context(), r.file("churnctl"), args...).CombinedOutput()
	if err != nil {
		t.Fatalf("churnctl %v: %v\n%s", args, err, out)
	}
	return string(out)
}
