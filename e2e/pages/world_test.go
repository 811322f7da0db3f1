//go:build linux

package pages

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/churnctl/churnctl/e2e/internal/release"
	"github.com/churnctl/churnctl/internal/client"
	"github.com/churnctl/churnctl/internal/testutil"
	"github.com/churnctl/churnctl/lab/cluster"
	"github.com/churnctl/churnctl/lab/scenario"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// The namespaces of the world, and what their operators do.
const (
	shop  = "shop"  // loops
	fleet = "fleet" // loops on a cluster-scoped object
	calm  = "calm"  // is healthy, and gets a new image
	mute  = "mute"  // answers no scrape

	operator = "Deployment/" + scenario.Operator
	// window is how far back the server's analysis looks.
	window = time.Minute
	// history is how long the loops have been recorded when the tests begin.
	history = 16 * time.Second

	onCallToken = "0123456789abcdef-on-call"
	tenantToken = "0123456789abcdef-fleet-team"
)

var digest = "@sha256:" + strings.Repeat("9f2c41d0", 8)

// world is the chart in a cluster. Its server takes every kind of credential.
type world struct {
	*release.Release
	server *cluster.Pod
	origin string
	// dir holds the files of the credentials.
	dir string
	// readerToken and kubeconfig are those of one of the chart's readers.
	readerToken, kubeconfig string
	incidents               churnv1.IncidentServiceClient
	// loop is the shop's incident, and hidden the fleet's.
	loop, hidden *churnv1.Incident
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// command returns a program that knows only the world's folder and a kubeconfig.
func (w *world) command(t *testing.T, kubeconfig, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Env = w.dir, []string{"HOME=" + w.dir, "TMPDIR=" + w.dir, "PATH=" + w.dir + ":" + os.Getenv("PATH"), "KUBECONFIG=" + kubeconfig}
	return cmd
}

func (w *world) run(t *testing.T, kubeconfig, program string, args ...string) string {
	t.Helper()
	out, err := w.command(t, kubeconfig, program, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s %v: %v\n%s", program, args, err, out)
	}
	return string(out)
}

func (w *world) write(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(w.dir, name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(content), 0o700))
	return path
}

func start(t *testing.T) *world {
	testutil.Need(t, "helm", "openssl", "pk12util")
	ctx, bin := t.Context(), t.TempDir()
	for _, name := range []string{"churn-agent", "churn-server", "churnctl"} {
		_, err := scenario.Build(ctx, bin, name, "cmd/"+name)
		must(t, err)
	}
	manager, err := scenario.BuildOperator(ctx, bin)
	must(t, err)
	c, err := cluster.Start(ctx, cluster.Options{})
	must(t, err)
	t.Cleanup(c.Stop)
	lab, err := scenario.Install(ctx, c, manager)
	must(t, err)
	w := &world{Release: &release.Release{Cluster: c, Bin: bin}, dir: t.TempDir()}

	runs := map[string]*scenario.Run{}
	for namespace, name := range map[string]string{shop: "self-changing-value", fleet: "cluster-scoped-loop", calm: "idempotent-writes"} {
		runs[namespace], err = lab.Start(ctx, name, scenario.Options{Namespace: namespace})
		must(t, err)
	}
	_, err = c.Deploy(ctx, cluster.Workload{Namespace: mute, Name: "mute-operator", Template: corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{"churnctl.io/pprof-port": "6060", "churnctl.io/metrics-port": "8080"}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Image: "registry.example/platform/operators/mute-operator" + digest}}},
	}})
	must(t, err)
	w.install(t)
	w.loop, w.hidden = w.await(t, shop, operator), w.await(t, fleet, operator)
	w.upgrade(t, runs[calm].Pods[scenario.Operator][0], manager)
	return w
}

func (w *world) install(t *testing.T) {
	tokens := w.write(t, "tokens", onCallToken+" on-call read,silence\n"+tenantToken+" fleet-team read "+fleet+"\n")
	// The client's certificate is its own authority.
	w.run(t, "", "openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "1", "-keyout", "client.key", "-out", "client.crt",
		"-subj", "/CN=card-holder/O=churnctl:read")
	source, err := filepath.Abs(".")
	must(t, err)
	w.run(t, w.Kubeconfig(), "helm", "install", "churnctl", source+"/../../deploy/chart", "-n", "churnctl", "--create-namespace",
		"-f", source+"/testdata/values.yaml", "--set", fmt.Sprintf(
			"server.extraArgs={--analysis-period=2s,--analysis-window=%s,--tokens-file=%s,--client-ca-file=%s/client.crt}", window, tokens, w.dir))
	node := w.Nodes()[0]
	w.server = w.Run(t, "server", node, nil)
	w.origin = "https://" + w.server.Address(7443)
	w.Run(t, "watcher", node, w.server)
	w.Run(t, "agent", node, w.server)

	reader, err := w.ServiceAccount(t.Context(), "default", "reader")
	must(t, err)
	w.readerToken = reader.BearerToken
	w.kubeconfig, err = w.WriteKubeconfig(reader, "default")
	must(t, err)
	conn, err := client.Dial(client.Options{
		Address: w.server.Address(7443), ServerName: "localhost",
		CAFile: w.write(t, "ca.crt", w.Authority(t)), TokenFile: w.write(t, "on-call.token", onCallToken),
	})
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	w.incidents = churnv1.NewIncidentServiceClient(conn)
}

// await returns a workload's open incident, once it has evidence and some history.
func (w *world) await(t *testing.T, namespace, workload string) (found *churnv1.Incident) {
	testutil.Retry(t, func() error {
		list, err := w.incidents.ListIncidents(t.Context(), &churnv1.ListIncidentsRequest{Namespace: namespace, Workloads: []string{workload}, OpenOnly: true})
		must(t, err)
		for _, found = range list.GetIncidents() {
			if found.GetHasEvidence() && time.Duration(found.GetLastSeenUnixNano()-found.GetStartUnixNano()) > history {
				return nil
			}
		}
		return fmt.Errorf("the incidents of %s in %s are %v", workload, namespace, list)
	})
	return found
}

// upgrade replaces a pod with one of another image, as a rollout would.
func (w *world) upgrade(t *testing.T, old *cluster.Pod, program string) {
	pods := w.Client.CoreV1().Pods(old.Namespace)
	pod, err := pods.Get(t.Context(), old.Name, metav1.GetOptions{})
	must(t, err)
	must(t, old.Delete(t.Context()))
	pod.ObjectMeta = metav1.ObjectMeta{Name: pod.Name + "2", Labels: pod.Labels, OwnerReferences: pod.OwnerReferences}
	pod.Spec.Containers[0].Image = "registry.example/lab-operator:v1.1.0"
	pod, err = pods.Create(t.Context(), pod, metav1.CreateOptions{})
	must(t, err)
	_, err = w.RunPod(t.Context(), pod, cluster.Runtime{Program: program})
	must(t, err)
}

func (w *world) operatorPage(namespace, workload string) string {
	return w.origin + "/operator?namespace=" + namespace + "&workload=" + workload
}
