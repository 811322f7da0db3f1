//go:build linux

package manual

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/churnctl/churnctl/e2e/internal/release"
	"github.com/churnctl/churnctl/internal/testutil"
	"github.com/churnctl/churnctl/lab/cluster"
	"github.com/churnctl/churnctl/lab/scenario"
)

const (
	namespace = "lab"
	capture   = "4s"
)

// world is all that the manual takes for granted.
type world struct {
	*scenario.Lab
	root, bin string
	// files holds the files that commands name without having made them.
	files string
	env   []string

	operator, fingerprint               string
	server, credentials, insecureServer string

	alone sync.Mutex
	seen  sync.Map
}

func newWorld(t *testing.T) *world {
	ctx, w := t.Context(), &world{bin: t.TempDir(), files: t.TempDir()}
	var err error
	w.root, err = filepath.Abs(root)
	must(t, err)
	operator, err := scenario.BuildOperator(ctx, w.bin)
	must(t, err)
	c, err := cluster.Start(ctx, cluster.Options{})
	must(t, err)
	t.Cleanup(c.Stop)
	w.Lab, err = scenario.Install(ctx, c, operator)
	must(t, err)

	kubeconfig, err := c.WriteKubeconfig(c.Config(), namespace)
	must(t, err)
	assets, err := cluster.Binaries(ctx)
	must(t, err)
	goCache, err := exec.CommandContext(ctx, "go", "env", "GOCACHE").Output()
	must(t, err)
	w.env = append(os.Environ(),
		"PATH="+w.bin+":"+os.Getenv("PATH"), "KUBECONFIG="+kubeconfig, "KUBEBUILDER_ASSETS="+assets,
		"XDG_CACHE_HOME="+t.TempDir(), "KUBECACHEDIR="+t.TempDir(),
		"GOBIN="+w.bin, "GOCACHE="+strings.TrimSpace(string(goCache)), "GOFLAGS="+os.Getenv("GOFLAGS")+" -ldflags=-w")

	for _, name := range []string{"capture", "before", "main", "live", "sampled"} {
		w.keep(t, root+"/examples/unstable-order.churn", name+".churn")
	}
	must(t, os.WriteFile(filepath.Join(w.files, "operator.log"), nil, 0o600))
	return w
}

// keep gives every later page a copy of a file.
func (w *world) keep(t *testing.T, path, name string) {
	data, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(filepath.Join(w.files, name), data, 0o600))
}

// folder returns a new working folder, so that no page depends on another.
func (w *world) folder(t *testing.T) string {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(w.files)))
	for _, name := range []string{"deploy", "examples"} {
		must(t, os.Symlink(filepath.Join(w.root, name), filepath.Join(dir, name)))
	}
	return dir
}

func (w *world) startOperator(t *testing.T, name string) *scenario.Run {
	run, err := w.Start(t.Context(), name, scenario.Options{Namespace: namespace})
	must(t, err)
	w.operator = run.Pods[scenario.Operator][0].IP
	return run
}

// looseFiles collects what a user without churnctl would send.
const looseFiles = `mkdir folder &&
curl -sS -o folder/cpu.pprof "$OPERATOR:6060/debug/pprof/profile?seconds=2" &&
kubectl get pod,deploy -o yaml --show-managed-fields >folder/objects.yaml &&
cp -r folder attachments && mv folder/cpu.pprof . && tar czf must-gather.tar.gz folder && cp cpu.pprof folder`

// startServers runs the chart's pods and two servers without agents, and waits for the chart's to find the loop.
func (w *world) startServers(t *testing.T) {
	collect := w.shell(t, w.files, looseFiles)
	collect.Env = append(collect.Env, "OPERATOR="+w.operator)
	if out, err := collect.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}

	chart, node := &release.Release{Cluster: w.Cluster, Bin: w.bin}, w.Nodes()[0]
	server := chart.Run(t, "server", node, nil)
	w.env = append(w.env, "CHART_SERVER="+server.Address(7443))
	chart.Run(t, "watcher", node, server)
	chart.Run(t, "agent", node, server)

	data := t.TempDir()
	w.server, w.credentials = w.serve(t, "--data", data), data+"/credentials"
	w.insecureServer = w.serve(t, "--data", t.TempDir(), "--insecure")

	// The line of code shows that the agent's burst has arrived.
	found := regexp.MustCompile(`(?s)"fingerprint": "(\w+)"`)
	testutil.Retry(t, func() error {
		incidents, _ := w.shell(t, w.files, "churnctl incidents -o json").CombinedOutput()
		m := found.FindSubmatch(incidents)
		if m == nil {
			return fmt.Errorf("no incident: %s", incidents)
		}
		w.fingerprint = string(m[1])
		report, _ := w.shell(t, w.files, "churnctl analyze --incident "+w.fingerprint).CombinedOutput()
		if !matches(`unstable_order\.go:`, string(report)) {
			return errors.New(string(report))
		}
		return nil
	})
}

func (w *world) serve(t *testing.T, args ...string) (address string) {
	address = w.NewIP() + ":7443"
	p, err := cluster.StartProcess(exec.Command(filepath.Join(w.bin, "churn-server"), append(args, "--listen", address)...))
	must(t, err)
	t.Cleanup(p.Kill)
	return address
}
