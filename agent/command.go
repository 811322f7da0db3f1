package agent

import (
	"fmt"
	"log/slog"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/churnctl/churnctl/internal/version"
)

// Command returns the churn-agent daemon. It runs until its context ends.
func Command() *cobra.Command {
	var o daemonOptions
	cmd := &cobra.Command{
		Use:   "churn-agent --server ADDRESS [flags]",
		Short: "Record a cluster's operators and changes for churnctl",
		Long: `churn-agent records what churnctl needs to explain a busy operator, and sends it
to a churn-server.

In the scrape role it finds the operators on its own node. It reads their metrics
often, profiles them briefly now and then, and takes a burst of profiles with an
execution trace when one gets busy. In the watch role it stands for a Lease, and
the one agent that holds it records the changes to the cluster's objects.`,
		Example: `  # On each node, as the DaemonSet runs it
  churn-agent --roles scrape --node "$NODE_NAME" --spool-dir /var/spool/churn \
    --server churn-server.churnctl.svc:7443 --server-ca-file ca.crt --server-token-file token

  # Both roles against a test cluster, for one namespace
  churn-agent --kubeconfig ~/.kube/config --node node-1 --lease-namespace default \
    --namespaces olm --port-forward --server 127.0.0.1:7443 --insecure`,
		Version:       version.String(),
		Args:          cobra.NoArgs,
		SilenceUsage:  true,
		SilenceErrors: true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := o.check(); err != nil {
				return err
			}
			logger := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
			return runDaemon(klog.NewContext(cmd.Context(), logr.FromSlogHandler(logger.Handler())), &o, logger)
		},
	}
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return fmt.Errorf("%w; see churn-agent --help", err) })
	cmd.Flags().SortFlags = false
	o.addFlags(cmd.Flags())
	cmd.CompletionOptions.DisableDefaultCmd = true
	cmd.AddCommand(sampleCommand())
	return cmd
}
