package source

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/grpc"

	"github.com/churnctl/churnctl/internal/client"
	"github.com/churnctl/churnctl/internal/kube"
)

// credentialFlags matter only beside --server: the chart's server knows the user through the kubeconfig.
var credentialFlags = []string{"insecure", "server-ca-file", "server-name", "server-token-file", "server-cert-file", "server-key-file"}

// namesServer tells whether the flags ask for a server in place of a live capture.
func (f *Flags) namesServer() bool {
	return f.firstGiven("server", "server-namespace", "since", "until", "incident", "cluster-name") != ""
}

// checkServer refuses flags that belong to the other way of reaching a server.
func (f *Flags) checkServer(alsoLive bool) error {
	if f.server.Address == "" {
		if name := f.firstGiven(credentialFlags...); name != "" {
			return fmt.Errorf("--%s goes with --server: add --server HOST:PORT, or drop it to reach the chart's server through the kubeconfig", name)
		}
		return nil
	}
	if f.serverNamespace != "" {
		return errors.New("--server-namespace finds a server, and --server names one: pass one of them")
	}
	if given := f.given(Kubeconfig); len(given) > 0 && !alsoLive {
		return fmt.Errorf("--%s is for reaching a cluster, and --server names a churn-server: drop it, or for the API server's address write --kube-server", given[0].Name)
	}
	return nil
}

// Connect reaches the server that --server names, else the chart's, for a command that needs no source.
func (f *Flags) Connect(ctx context.Context) (*grpc.ClientConn, error) {
	if err := f.validate(); err != nil {
		return nil, err
	}
	if err := f.checkServer(false); err != nil {
		return nil, err
	}
	return f.connect(ctx)
}

func (f *Flags) connect(ctx context.Context) (*grpc.ClientConn, error) {
	options, err := f.serverOptions(ctx)
	if err != nil {
		return nil, err
	}
	return client.Dial(options)
}

func (f *Flags) serverOptions(ctx context.Context) (client.Options, error) {
	if f.server.Address != "" {
		return f.server, nil
	}
	if f.discovered == nil {
		cluster, err := f.Cluster()
		if err != nil {
			return client.Options{}, fmt.Errorf("there is no --server, and %w", err)
		}
		options, err := client.Discover(ctx, cluster.Config, f.serverNamespace)
		if err != nil {
			return client.Options{}, err
		}
		f.env.Progress("Using the churn-server at " + options.Address)
		f.discovered = &options
	}
	return *f.discovered, nil
}

// ServerWords returns the flags that reach the same server again.
func (f *Flags) ServerWords(except ...string) []string {
	return words(f.given(Server, Kubeconfig), append(except, "since", "until", "incident")...)
}

// Filter is what the arguments and flags ask of a server's lists.
type Filter struct {
	Cluster, Namespace string
	// Workloads are spelled as in records: "Deployment/NAME".
	Workloads, Pods []string
	// Since and Until are in Unix nanoseconds, or zero.
	Since, Until int64
}

// Filter reads arguments that can only be workloads.
func (f *Flags) Filter(args []string) (Filter, error) {
	var workloads []kube.Workload
	for _, arg := range args {
		w, err := kube.ParseWorkload(arg)
		if err != nil {
			return Filter{}, err
		}
		workloads = append(workloads, w)
	}
	p, err := parsePeriod(f.since, f.until, f.env.Now())
	return f.filter(workloads, p), err
}

func (f *Flags) filter(workloads []kube.Workload, p period) Filter {
	out := Filter{Cluster: f.cluster, Namespace: f.Namespace(), Since: unixNano(p.since), Until: unixNano(p.until)}
	for _, w := range workloads {
		if w.Kind == "Pod" {
			out.Pods = append(out.Pods, w.Name)
		} else {
			out.Workloads = append(out.Workloads, w.String())
		}
	}
	return out
}
