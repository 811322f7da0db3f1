package server

import (
	"fmt"
	"log/slog"
	"net"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/churnctl/churnctl/internal/client/protocol"
	"github.com/churnctl/churnctl/internal/version"
)

type serveFlags struct {
	config
	listen, kubeconfig string
	kubernetes, debug  bool
}

// Command returns churn-server's command line. It runs until its context ends.
func Command(connect Connector) *cobra.Command {
	var f serveFlags
	f.Fleet.connect = connect
	cmd := &cobra.Command{
		Use:   "churn-server --data DIR",
		Short: "Store what churn-agents collect, and find the incidents in it",
		Long: `churn-server stores what churn-agents collect, analyses it every minute, and
keeps the incidents that it finds. One port serves the gRPC API, the web pages,
/metrics and /healthz.

TLS and authentication are on. Unless you bring your own, the first start puts
a certificate authority and tokens into DIR/credentials.

With --bucket and --database in place of --data, it is one of any number of
replicas that share a store.`,
		Example: `  # Serve with generated credentials, then read from it
  churn-server --data /var/lib/churn
  churnctl incidents --server localhost:7443 \
    --server-ca-file /var/lib/churn/credentials/ca.crt \
    --server-token-file /var/lib/churn/credentials/reader.token

  # In a cluster: accept Kubernetes identities, and leave their rights to RBAC
  churn-server --data /data --tls-cert-file /tls/tls.crt --tls-key-file /tls/tls.key --kubernetes

  # A trial on this machine, without TLS or tokens
  churn-server --data ./data --listen 127.0.0.1:7443 --insecure`,
		Version:      version.String(),
		Args:         cobra.NoArgs,
		SilenceUsage: true,
		RunE:         func(cmd *cobra.Command, _ []string) error { return f.start(cmd) },
	}
	cmd.SetErrPrefix("churn-server:")
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	cmd.CompletionOptions.HiddenDefaultCmd = true
	f.add(cmd.Flags())
	cmd.AddCommand(checkCommand(connect), copyCommand(connect), backupCommand(), restoreCommand())
	return cmd
}

func (f *serveFlags) add(flags *pflag.FlagSet) {
	flags.SortFlags = false
	flags.StringVar(&f.DataDir, "data", "", "`folder` for the database")
	f.Fleet.add(flags)
	flags.StringVar(&f.listen, "listen", ":"+protocol.DefaultPort, "`address` to serve on")
	flags.BoolVar(&f.Insecure, "insecure", false, "turn off TLS and authentication")
	flags.StringVar(&f.CertFile, "tls-cert-file", "", "`file` with the server's certificate (default: a generated one)")
	flags.StringVar(&f.KeyFile, "tls-key-file", "", "`file` with its key")
	flags.Var(&f.TLSSecret, "tls-secret", "`NAMESPACE/NAME` of a Secret with the certificate, in place of those files")
	flags.Var(&f.CAConfigMap, "ca-configmap", "`NAMESPACE/NAME` of a ConfigMap to publish that Secret's authority in")
	flags.Var(&f.PrometheusRule, "prometheus-rule",
		"`NAMESPACE/NAME` of a PrometheusRule to label when that ConfigMap changes, which wakes the Prometheus operator")
	flags.StringSliceVar(&f.Names, "tls-names", nil, "further `names` and addresses for a generated certificate")
	flags.StringVar(&f.TokenFile, "tokens-file", "", "`file` with lines of TOKEN NAME RIGHT,... [[CLUSTER/]NAMESPACE,...]")
	flags.StringVar(&f.ClientCAFile, "client-ca-file", "", "`file` with the authorities of client certificates")
	flags.BoolVar(&f.kubernetes, "kubernetes", false, "accept Kubernetes identities")
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "`file` that names the cluster; implies --kubernetes (default: the pod's own)")
	flags.StringVar(&f.ClusterName, "cluster-name", "",
		"`name` of the server's own cluster, in which a credential holds that names none (default: that of the first agent)")
	flags.StringSliceVar(&f.DeniedUsers, "deny-users", nil,
		"Kubernetes `users` to refuse whatever RBAC says, such as the account whose tokens the agents lend to pods")

	f.Retention, f.IncidentRetention, f.MaxQuerySpan = 7*day, 90*day, 8*day
	f.RetentionBytes, f.MaxMessageBytes, f.MaxIngestRate = 8<<30, protocol.MaxMessageBytes, 128<<20
	flags.Var((*days)(&f.Retention), "retention", "how long records are kept; 0 for ever")
	flags.Var((*size)(&f.RetentionBytes), "retention-size", "cap on the database, for which the oldest records make room; 0 for none")
	flags.Var((*days)(&f.IncidentRetention), "incident-retention", "how long an incident and its evidence are kept after its end; 0 for ever")
	flags.Var((*size)(&f.MaxMessageBytes), "max-message-size", "largest message that a caller may send")
	flags.Float64Var(&f.MaxRequestRate, "max-request-rate", 20, "`requests` a second for each reader; 0 for no limit")
	flags.Var((*size)(&f.MaxIngestRate), "max-ingest-rate", "bytes a second for each writer; 0 for no limit")
	flags.Var((*days)(&f.MaxQuerySpan), "max-query-span", "longest period of records in one query; 0 for no limit")
	flags.DurationVar(&f.AnalysisPeriod, "analysis-period", time.Minute, "time between analyses; 0 turns them off")
	flags.DurationVar(&f.AnalysisWindow, "analysis-window", defaultWindow, "how far back each analysis looks")
	flags.BoolVar(&f.debug, "debug", false, "also log failed handshakes")
}

func (f *serveFlags) start(cmd *cobra.Command) (err error) {
	if f.kubeconfig != "" {
		if f.Kubernetes, err = clientcmd.BuildConfigFromFlags("", f.kubeconfig); err != nil {
			return fmt.Errorf("read --kubeconfig: %w", err)
		}
	} else if f.kubernetes {
		if f.Kubernetes, err = rest.InClusterConfig(); err != nil {
			return fmt.Errorf("--kubernetes found no pod's credentials (%w): outside a cluster, pass --kubeconfig", err)
		}
	}
	if f.Fleet.given() && !cmd.Flags().Changed("retention-size") {
		f.RetentionBytes = 0
	}
	if err := f.check(); err != nil {
		return err
	}
	level := slog.LevelInfo
	if f.debug {
		level = slog.LevelDebug
	}
	f.Logger = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: level}))
	if f.Listener, err = net.Listen("tcp", f.listen); err != nil {
		return fmt.Errorf("%w: pass a free HOST:PORT with --listen", err)
	}
	if address, ok := f.Listener.Addr().(*net.TCPAddr); ok && f.Insecure && !address.IP.IsLoopback() {
		f.Logger.Warn("anyone who can reach this port can read and write everything", "address", address.String())
	}
	return f.run(cmd.Context())
}
