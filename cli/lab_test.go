package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/lab/cluster"
)

var stopLab = func() {}

// lab is the control plane that the tests share. Each takes a namespace of its own.
var lab = sync.OnceValues(func() (*cluster.Cluster, error) {
	c, err := cluster.Start(context.Background(), cluster.Options{})
	if err == nil {
		stopLab = c.Stop
	}
	return c, err
})

// deployIdle runs the Deployment "idle", whose pod serves metrics and no pprof.
// The channel gets a value when the metrics have been scraped.
func deployIdle(c *cluster.Cluster, namespace string) (_ *httptest.Server, scraped <-chan struct{}, _ error) {
	scrapes := make(chan struct{}, 1)
	mux := http.NewServeMux()
	mux.HandleFunc("/metrics", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "process_cpu_seconds_total 1\ncontroller_runtime_reconcile_total{controller=\"idle\",result=\"success\"} 1\n")
		select {
		case scrapes <- struct{}{}:
		default:
		}
	})
	pod := httptest.NewServer(mux)
	_, err := c.Deploy(context.Background(), cluster.Workload{
		Namespace: namespace, Name: "idle",
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{"churnctl.io/scrape": "true"}},
			Spec: corev1.PodSpec{Containers: []corev1.Container{{
				Ports: []corev1.ContainerPort{{Name: "metrics", ContainerPort: 8080}},
				Env:   []corev1.EnvVar{{Name: "UPSTREAM", Value: "planted-env"}},
			}}},
		},
		Runtime: cluster.Runtime{Forward: map[int]string{8080: pod.Listener.Addr().String()}},
	})
	return pod, scrapes, err
}

// lab NAMESPACE deploys "idle" there and sets $KUBECONFIG. It also writes
// nobody.yaml, a kubeconfig without rights whose token comes from an exec plugin.
func cmdLab(ts *testscript.TestScript, _ bool, args []string) {
	c, err := lab()
	ts.Check(err)
	pod, _, err := deployIdle(c, args[0])
	ts.Defer(pod.Close)
	ts.Check(err)
	ts.Setenv("KUBECONFIG", c.Kubeconfig())

	nobody, err := c.ServiceAccount(context.Background(), args[0], "nobody")
	ts.Check(err)
	const apiVersion = "client.authentication.k8s.io/v1"
	credential := fmt.Sprintf(`{"apiVersion":%q,"kind":"ExecCredential","status":{"token":%q}}`, apiVersion, nobody.BearerToken)
	ts.Check(clientcmd.WriteToFile(clientcmdapi.Config{
		CurrentContext: "lab",
		Contexts:       map[string]*clientcmdapi.Context{"lab": {Cluster: "lab", AuthInfo: "nobody", Namespace: args[0]}},
		Clusters:       map[string]*clientcmdapi.Cluster{"lab": {Server: nobody.Host, CertificateAuthorityData: c.CA()}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{"nobody": {Exec: &clientcmdapi.ExecConfig{
			APIVersion: apiVersion, Command: "echo", Args: []string{credential}, InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
		}}},
	}, ts.MkAbs("nobody.yaml")))
}

func TestInterruptAnalysesWhatWasCollected(t *testing.T) {
	c, err := lab()
	if err != nil {
		t.Fatal(err)
	}
	pod, scraped, err := deployIdle(c, "interrupt")
	if err != nil {
		t.Fatal(err)
	}
	defer pod.Close()
	temp, cache := t.TempDir(), t.TempDir()
	t.Setenv("TMPDIR", temp)

	var stdout bytes.Buffer
	a := newApp(nil, &stdout, t.Output())
	a.CacheDir = func() (string, error) { return cache, nil }
	signals, code := make(chan os.Signal, 1), make(chan int, 1)
	go func() {
		code <- a.run(strings.Fields("analyze -n interrupt deploy/idle --duration 1h -o json --kubeconfig "+c.Kubeconfig()), signals)
	}()
	// The first scrape only finds the port.
	for range 2 {
		select {
		case <-scraped:
		case got := <-code:
			t.Fatalf("exit code %d before the interrupt", got)
		case <-time.After(patience):
			t.Fatal("the pod was not scraped")
		}
	}
	signals <- os.Interrupt
	if got := <-code; got != exitOK {
		t.Fatalf("exit code %d", got)
	}

	var r report.Report
	if err := json.Unmarshal(stdout.Bytes(), &r); err != nil {
		t.Fatal(err)
	}
	if len(r.Processes) != 1 || r.Processes[0].Workload != "Deployment/idle" {
		t.Errorf("processes: %+v", r.Processes)
	}
	if _, err := os.Stat(r.Capture); err != nil || filepath.Dir(r.Capture) != filepath.Join(cache, "churnctl", "captures") {
		t.Errorf("kept capture %q: %v", r.Capture, err)
	}
	if left, _ := os.ReadDir(temp); len(left) > 0 {
		t.Errorf("temporary files are left: %v", left)
	}
}
