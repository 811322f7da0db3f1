package server

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/churnctl/churnctl/internal/protocol"
	"github.com/churnctl/churnctl/internal/version"
)

const day = 24 * time.Hour

type serveFlags struct {
	Options
	listen, kubeconfig string
	kubernetes, debug  bool
}

// Command returns churn-server's command line.
func Command() *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:   "churn-server --data DIR",
		Short: "Store what churn-agents collect, and find the incidents in it",
		Long: `churn-server stores what churn-agents collect, analyses it every minute, and
keeps the incidents that it finds. One port serves the gRPC API, the web pages,
/metrics and /healthz.

TLS and authentication are on. Unless you bring your own, the first start puts
a certificate authority and tokens into DIR/credentials.`,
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
		RunE:         func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	cmd.SetErrPrefix("churn-server:")
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	cmd.CompletionOptions.HiddenDefaultCmd = true
	f.add(cmd.Flags())
	cmd.AddCommand(checkCommand(), backupCommand())
	return cmd
}

func (f *serveFlags) add(flags *pflag.FlagSet) {
	flags.SortFlags = false
	flags.StringVar(&f.DataDir, "data", "", "`folder` for the database")
	flags.StringVar(&f.listen, "listen", ":"+protocol.DefaultPort, "`address` to serve on")
	flags.BoolVar(&f.Insecure, "insecure", false, "turn off TLS and authentication")
	flags.StringVar(&f.CertFile, "tls-cert-file", "", "`file` with the server's certificate (default: a generated one)")
	flags.StringVar(&f.KeyFile, "tls-key-file", "", "`file` with its key")
	flags.StringSliceVar(&f.Names, "tls-names", nil, "further `names` and addresses for a generated certificate")
	flags.StringVar(&f.TokenFile, "tokens-file", "", "`file` with lines of TOKEN NAME RIGHT,... [NAMESPACE,...]")
	flags.StringVar(&f.ClientCAFile, "client-ca-file", "", "`file` with the authorities of client certificates")
	flags.BoolVar(&f.kubernetes, "kubernetes", false, "accept Kubernetes identities")
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "`file` that names the cluster; implies --kubernetes (default: the pod's own)")
	flags.StringVar(&f.TokenAudience, "token-audience", defaultAudience, "`audience` of Kubernetes tokens made for this server")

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
	flags.BoolVar(&f.Pages, "pages", true, "serve the web pages")
	flags.BoolVar(&f.debug, "debug", false, "also log failed handshakes")
}

func (f *serveFlags) run(cmd *cobra.Command) (err error) {
	if f.kubeconfig != "" {
		if f.Kubernetes, err = clientcmd.BuildConfigFromFlags("", f.kubeconfig); err != nil {
			return fmt.Errorf("read --kubeconfig: %w", err)
		}
	} else if f.kubernetes {
		if f.Kubernetes, err = rest.InClusterConfig(); err != nil {
			return fmt.Errorf("--kubernetes found no pod's credentials (%w): outside a cluster, pass --kubeconfig", err)
		}
	}
	if err := f.check(); err != nil {
		return err
	}
	level := slog.LevelInfo
	if f.debug {
		level = slog.LevelDebug
	}
	f.Logger = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: level}))
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if f.Listener, err = net.Listen("tcp", f.listen); err != nil {
		return fmt.Errorf("%w: pass a free HOST:PORT with --listen", err)
	}
	if address, ok := f.Listener.Addr().(*net.TCPAddr); ok && f.Insecure && !address.IP.IsLoopback() {
		f.Logger.Warn("anyone who can reach this port can read and write everything", "address", address.String())
	}
	return Run(ctx, f.Options)
}

// size is a flag that takes Kubernetes quantities, with or without a final B.
type size int64

func (s *size) Type() string   { return "size" }
func (s *size) String() string { return resource.NewQuantity(int64(*s), resource.BinarySI).String() }

func (s *size) Set(text string) error {
	quantity, err := resource.ParseQuantity(strings.TrimSuffix(text, "B"))
	// To Kubernetes "500m" is half a byte, which nobody means.
	if err != nil || quantity.Sign() < 0 || strings.ContainsAny(text, "mun") {
		return errors.New("want a size such as 500Mi or 8Gi")
	}
	*s = size(quantity.Value())
	return nil
}

// days is a duration flag that also takes whole days.
type days time.Duration

func (d *days) Type() string { return "duration" }

func (d *days) String() string {
	if duration := time.Duration(*d); duration%day != 0 {
		return duration.String()
	}
	return fmt.Sprintf("%dd", time.Duration(*d)/day)
}

func (d *days) Set(text string) error {
	if count, ok := strings.CutSuffix(text, "d"); ok {
		if n, err := strconv.ParseUint(count, 10, 16); err == nil {
			text = fmt.Sprintf("%dh", 24*n)
		}
	}
	duration, err := time.ParseDuration(text)
	if err != nil || duration < 0 {
		return errors.New("want a duration such as 36h or 7d")
	}
	*d = days(duration)
	return nil
}
