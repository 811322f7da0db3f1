//go:build linux

package crash

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/churnctl/churnctl/internal/client"
	"github.com/churnctl/churnctl/internal/testutil"
	"github.com/churnctl/churnctl/lab/cluster"
	"github.com/churnctl/churnctl/lab/scenario"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

const deadline = 2 * time.Minute

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// program is a process that can be started again. Its log covers all runs.
type program struct {
	*cluster.Process
	args []string
	mu   sync.Mutex
	log  bytes.Buffer
}

func (p *program) Write(b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.Write(b)
}

func (p *program) said(text string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return strings.Contains(p.log.String(), text)
}

func (p *program) start(t *testing.T) {
	t.Helper()
	cmd := exec.Command(p.args[0], p.args[1:]...)
	cmd.Stdout, cmd.Stderr = p, p
	var err error
	p.Process, err = cluster.StartProcess(cmd)
	must(t, err)
}

// rig is an agent that watches a busy ConfigMap, a ledger and a server.
type rig struct {
	*cluster.Cluster
	disk          disk
	spool, data   string
	agent, server *program
	ledger        *ledger
	conn          *grpc.ClientConn
}

func newRig(t *testing.T) *rig {
	bin := t.TempDir()
	run := func(name string, args ...string) *program {
		path, err := scenario.Build(t.Context(), bin, name, "cmd/"+name)
		must(t, err)
		p := &program{args: append([]string{path, "--insecure"}, args...)}
		p.start(t)
		t.Cleanup(func() {
			if p.Kill(); t.Failed() || p.said("panic") {
				t.Errorf("%s:\n%s", name, &p.log)
			}
		})
		return p
	}
	c, err := cluster.Start(t.Context(), cluster.Options{})
	must(t, err)
	t.Cleanup(c.Stop)
	r := &rig{Cluster: c, disk: newDisk(t)}
	r.spool, r.data = filepath.Join(r.disk.dir, "spool"), filepath.Join(r.disk.dir, "data")

	address := c.NewIP() + ":7443"
	r.server = run("churn-server", "--data", r.data, "--listen", address, "--analysis-period", "0")
	r.conn, err = client.Dial(client.Options{Address: address, Insecure: true})
	must(t, err)
	t.Cleanup(func() { _ = r.conn.Close() })
	r.ledger = newLedger(t, r.conn)
	r.agent = run("churn-agent", "--server", r.ledger.address, "--kubeconfig", c.Kubeconfig(), "--roles", "watch",
		"--lease-namespace", "default", "--lease-name", "watch", "--max-watches", "20", "--spool-dir", r.spool)

	configMaps := c.Client.CoreV1().ConfigMaps("default")
	_, err = configMaps.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "busy"}}, metav1.CreateOptions{})
	must(t, err)
	go func(ctx context.Context) {
		for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
			patch := fmt.Appendf(nil, `{"data":{"a":%q,"b":%q,"c":%q}}`, rand.Text(), rand.Text(), rand.Text())
			_, _ = configMaps.Patch(ctx, "busy", types.MergePatchType, patch, metav1.PatchOptions{})
		}
	}(t.Context())
	return r
}

// restartAgent spares the new agent the wait for the dead one's Lease.
func (r *rig) restartAgent(t *testing.T) {
	_ = r.Client.CoordinationV1().Leases("default").Delete(t.Context(), "watch", metav1.DeleteOptions{})
	r.agent.start(t)
}

// flows waits until batches are acknowledged again.
func (r *rig) flows(t *testing.T) {
	t.Helper()
	before := r.ledger.count().acknowledged
	testutil.Eventually(t, "an acknowledgement", func() bool { return r.ledger.count().acknowledged > before })
}

func (r *rig) records(t *testing.T) (records []*churnv1.Record) {
	t.Helper()
	must(t, client.Query(t.Context(), r.conn, &churnv1.QueryRequest{}, func(r *churnv1.Record) error {
		records = append(records, r)
		return nil
	}))
	return records
}
