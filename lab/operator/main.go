// Command operator is a Kubernetes operator whose faults are switches. It
// runs as a pod of the lab's cluster.
package main

import (
	"context"
	"flag"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/churnctl/churnctl/lab/operator/api"
	"github.com/churnctl/churnctl/lab/operator/controllers"
	"github.com/churnctl/churnctl/lab/operator/plain"
)

var (
	enabled     = flag.String("controllers", "", "controllers to run: "+strings.Join(controllers.Names(), ", "))
	faulty      = flag.String("faulty", "", "those of the controllers whose fault is on")
	clientGo    = flag.Bool("client-go", false, "run the plain client-go controller instead, with no metrics")
	pprofAddr   = flag.String("pprof-bind-address", "", "where to serve pprof; off by default")
	metricsAddr = flag.String("metrics-bind-address", "0", "where to serve metrics; off by default")
	leaderElect = flag.Bool("leader-elect", false, "run the controllers in one replica only")
	qps         = flag.Float64("kube-api-qps", 20, "requests a second for each kind")
)

func main() {
	var logging zap.Options
	logging.BindFlags(flag.CommandLine)
	flag.Parse()
	ctrl.SetLogger(zap.New(zap.UseFlagOptions(&logging)))
	if err := run(ctrl.SetupSignalHandler()); err != nil {
		ctrl.Log.Error(err, "Operator stopped")
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	// Never the user's own kubeconfig: this program does harm on purpose.
	namespace, kubeconfig := os.Getenv("POD_NAMESPACE"), os.Getenv("KUBECONFIG")
	if namespace == "" || kubeconfig == "" || os.Getenv("POD_IP") == "" {
		return fmt.Errorf("not in a pod of the lab; start it with %q", "go run ./lab")
	}
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return err
	}
	config.QPS, config.Burst = float32(*qps), int(*qps*1.5)
	if *clientGo {
		return plain.Run(ctx, config, namespace, onPodIP(*pprofAddr))
	}
	mgr, err := newManager(config, namespace)
	if err != nil {
		return err
	}
	for name := range strings.SplitSeq(*enabled, ",") {
		if err := controllers.Add(mgr, name, slices.Contains(strings.Split(*faulty, ","), name)); err != nil {
			return err
		}
	}
	return mgr.Start(ctx)
}

func newManager(config *rest.Config, namespace string) (ctrl.Manager, error) {
	api.AddToScheme(scheme.Scheme)
	options := ctrl.Options{
		Cache:            cache.Options{DefaultNamespaces: map[string]cache.Config{namespace: {}}},
		Metrics:          metrics.Options{BindAddress: onPodIP(*metricsAddr)},
		PprofBindAddress: onPodIP(*pprofAddr),
		WebhookServer:    webhook.NewServer(webhook.Options{Host: os.Getenv("POD_IP"), CertDir: os.Getenv("WEBHOOK_CERT_DIR")}),
		LeaderElection:   *leaderElect,
		// OpenShift's timings, with which a starved leader keeps its Lease.
		LeaseDuration: ptr.To(137 * time.Second),
		RenewDeadline: ptr.To(107 * time.Second),
	}
	if *leaderElect {
		// In a real pod the default identity starts with the host name, which is the pod's name.
		identity := resourcelock.ResourceLockConfig{Identity: os.Getenv("POD_NAME") + "_" + string(uuid.NewUUID())}
		lock, err := resourcelock.NewFromKubeconfig(resourcelock.LeasesResourceLock, namespace, api.GroupVersion.Group, identity, rest.CopyConfig(config), *options.RenewDeadline)
		if err != nil {
			return nil, err
		}
		options.LeaderElectionResourceLockInterface = lock
	}
	return ctrl.NewManager(config, options)
}

// onPodIP turns ":8080" into the pod's own address, since the lab's pods share the machine's network.
func onPodIP(address string) string {
	if host, port, err := net.SplitHostPort(address); err == nil && host == "" {
		return net.JoinHostPort(os.Getenv("POD_IP"), port)
	}
	return address
}
