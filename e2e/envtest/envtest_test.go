//go:build linux

package envtest

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/yaml"

	"github.com/churnctl/churnctl/lab/cluster"
	"github.com/churnctl/churnctl/lab/operator/api"
	"github.com/churnctl/churnctl/lab/operator/controllers"
	"github.com/churnctl/churnctl/lab/scenario"
)

// The page has 127.0.0.1:6060 and 127.0.0.1:8080, which may be taken here.
var pprofAddress, metricsAddress string

func newManager(testEnv *envtest.Environment, logFile *os.File) (ctrl.Manager, error) {
	return ctrl.NewManager(testEnv.Config, ctrl.Options{
		PprofBindAddress: pprofAddress,
		Metrics:          metricsserver.Options{BindAddress: metricsAddress},
		Logger:           zap.New(zap.WriteTo(logFile)),
	})
}

func checkForChurn(testEnv *envtest.Environment, logFile *os.File) error {
	if err := os.WriteFile("envtest.kubeconfig", testEnv.KubeConfig, 0o600); err != nil {
		return err
	}
	defer os.Remove("envtest.kubeconfig")
	report, err := exec.Command("churnctl", "analyze", "--kubeconfig", "envtest.kubeconfig",
		"--pprof-url", pprofAddress, "--metrics-url", metricsAddress, "--log-file", logFile.Name(),
		"--duration", "10s", "--exit-code").CombinedOutput()
	if err != nil {
		return fmt.Errorf("churnctl: %w\n%s", err, report)
	}
	return nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestThePageShowsThisCode(t *testing.T) {
	page, err := os.ReadFile("../../docs/ci.md")
	must(t, err)
	source, err := os.ReadFile("envtest_test.go")
	must(t, err)
	shown := regexp.MustCompile("(?s)```go\n.*?(func .*?)```").FindSubmatch(page)
	if shown == nil || !strings.Contains(string(source), string(shown[1])) || !strings.Contains(string(shown[1]), "checkForChurn") {
		t.Errorf("docs/ci.md and this file differ")
	}
}

func TestTheExampleFailsOnALoopAndPassesOnceItIsFixed(t *testing.T) {
	bin := t.TempDir()
	_, err := scenario.Build(t.Context(), bin, "churnctl", "cmd/churnctl")
	must(t, err)
	testEnv := startEnvironment(t)
	t.Setenv("PATH", bin)
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Chdir(t.TempDir())

	t.Run("faulty", func(t *testing.T) {
		err := checkForChurn(testEnv, startOperator(t, testEnv, true))
		// The field manager is the test binary's name.
		want := `(?s)exit status 3.*Unhealthy: local-process.*unstable-order.*App default/shop, status.components, written by ` +
			filepath.Base(os.Args[0]) + `.*unstable_order.go:\d+`
		if err == nil || !regexp.MustCompile(want).MatchString(err.Error()) {
			t.Errorf("got %v\nwant %s", err, want)
		}
		t.Log(err)
	})
	t.Run("fixed", func(t *testing.T) {
		must(t, checkForChurn(testEnv, startOperator(t, testEnv, false)))
	})
}

// startEnvironment starts envtest with one App.
func startEnvironment(t *testing.T) *envtest.Environment {
	ctrl.SetLogger(zap.New(zap.WriteTo(t.Output())).V(1))
	api.AddToScheme(scheme.Scheme)
	assets, err := cluster.Binaries(t.Context())
	must(t, err)
	var crd apiextensionsv1.CustomResourceDefinition
	must(t, yaml.Unmarshal([]byte(api.Definition(api.GroupVersion.WithKind("App"), "Namespaced")), &crd))
	testEnv := &envtest.Environment{
		BinaryAssetsDirectory: assets, CRDs: []*apiextensionsv1.CustomResourceDefinition{&crd}, UseExistingCluster: new(false),
		ControlPlaneStartTimeout: 4 * time.Minute, ControlPlaneStopTimeout: time.Minute,
		CRDInstallOptions: envtest.CRDInstallOptions{MaxTime: time.Minute},
	}
	_, err = testEnv.Start()
	must(t, err)
	t.Cleanup(func() { must(t, testEnv.Stop()) })
	// Unbridled, the loop would starve the tests that run beside this one.
	testEnv.Config.QPS, testEnv.Config.Burst = 20, 30

	app := &api.App{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "shop"}, Spec: api.AppSpec{Components: map[string]string{}}}
	for i := range 24 {
		app.Spec.Components[fmt.Sprint("part-", i)] = "1.0"
	}
	c, err := client.New(testEnv.Config, client.Options{})
	must(t, err)
	must(t, c.Create(t.Context(), app, client.FieldOwner("kubectl-create")))
	return testEnv
}

// startOperator runs the lab's controller in this process until the test ends, and returns its log.
func startOperator(t *testing.T, testEnv *envtest.Environment, faulty bool) *os.File {
	pprofAddress, metricsAddress = freeAddress(t), freeAddress(t)
	logFile, err := os.Create("operator.log")
	must(t, err)
	mgr, err := newManager(testEnv, logFile)
	must(t, err)
	must(t, controllers.Add(reusingNames{mgr}, "components", faulty))
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := mgr.Start(ctx); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(func() { stop(); running.Wait(); logFile.Close() })
	return logFile
}

// reusingNames lets one process run the same controller a second time.
type reusingNames struct{ ctrl.Manager }

func (m reusingNames) GetControllerOptions() config.Controller {
	options := m.Manager.GetControllerOptions()
	options.SkipNameValidation = new(true)
	return options
}

func freeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	return listener.Addr().String()
}
