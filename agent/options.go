package agent

import (
	"time"

	"google.golang.org/grpc"
	"k8s.io/client-go/rest"

	"github.com/churnctl/churnctl/internal/kube"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// CaptureOptions say what Capture collects and where it goes. Probe uses
// only those that choose and reach the pods.
type CaptureOptions struct {
	// Config reaches the API server.
	Config *rest.Config
	// Cluster is the name put on every record.
	Cluster string
	// Conn is the server that receives the records.
	Conn grpc.ClientConnInterface

	// Namespace is the scope. Empty means all namespaces.
	Namespace string
	// Workloads are spelled as for kubectl: "deploy/NAME", "sts/NAME", or a
	// pod's bare name. With none, and no Objects or Local, every operator in scope is captured.
	Workloads []string
	// Objects are asked about beside the workloads. They lead to pods only through Follow.
	Objects []kube.Object
	// Local is captured beside them.
	Local Local
	// Selector is a label selector that every captured pod must match.
	Selector string

	// Follow, if set, is shown the watch's records a few times in a capture, and must not change them.
	// The pods of the clients that it returns are captured too, so a capture may then begin with no pod.
	Follow func([]*churnv1.Record) []Client

	// Duration counts from the moment that the cluster is being watched. It is at least a second.
	Duration time.Duration
	// Wait, if set, puts the capture off until churn begins, for at most this long.
	Wait time.Duration
	// NoTrace turns execution traces off.
	NoTrace bool

	// PprofPort and MetricsPort override the ports found in the pod's spec.
	PprofPort, MetricsPort int
	// MetricsTokenFile holds a bearer token for guarded metrics. The
	// credentials in Config are never sent to a pod.
	MetricsTokenFile string
	// ScrapeCertFile and ScrapeKeyFile are offered to endpoints that ask for a
	// client certificate.
	ScrapeCertFile, ScrapeKeyFile string

	// Progress, if set, receives one short line at each step, never
	// concurrently. The lines may hold text from the cluster.
	Progress func(string)
}
