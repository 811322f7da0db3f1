package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/churnctl/churnctl/internal/client"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/storage/bolt"
)

func backupCommand() *cobra.Command {
	var remote client.Options
	var out, kubeconfig, namespace string
	cmd := &cobra.Command{
		Use:   "backup --out FILE",
		Short: "Copy a running server's database, and verify the copy",
		Long:  "The copy holds the records, incidents, evidence and silences, and no credentials.\nchurn-server restore brings it back.",
		Example: `  # The Helm chart's server, found through the kubeconfig
  churn-server backup --out churn-backup.db

  churn-server backup --server localhost:7443 --out churn-backup.db \
    --server-ca-file /var/lib/churn/credentials/ca.crt \
    --server-token-file /var/lib/churn/credentials/admin.token`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			if out == "" {
				return errors.New("no file was named: pass --out FILE")
			}
			if remote.Address == "" {
				var err error
				if remote, err = discover(ctx, remote, kubeconfig, namespace); err != nil {
					return err
				}
				cmd.PrintErrln("Using the churn-server at", remote.Address)
			} else if kubeconfig != "" || namespace != "" {
				return errors.New("--kubeconfig and --server-namespace find a server, and --server names one: pass one kind")
			}
			if err := backUp(ctx, remote, out); err != nil {
				return err
			}
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "%s is written and sound\n", out)
			return err
		},
	}
	remote.AddFlags(cmd.Flags())
	cmd.Flags().StringVar(&out, "out", "", "`file` to create")
	cmd.Flags().StringVar(&kubeconfig, "kubeconfig", "", "`file` through which to find the chart's server, without --server (default: kubectl's)")
	cmd.Flags().StringVar(&namespace, "server-namespace", "", "`namespace` of the chart's server (default: churnctl)")
	return cmd
}

// discover finds the chart's server as churnctl does. Its image has no tar for kubectl cp.
func discover(ctx context.Context, given client.Options, kubeconfig, namespace string) (client.Options, error) {
	if given.Insecure || cmp.Or(given.CAFile, given.ServerName, given.TokenFile, given.CertFile, given.KeyFile) != "" {
		return given, errors.New("credentials for churn-server go with --server: add --server HOST:PORT, or drop them to use the kubeconfig")
	}
	config, err := loadKubeconfig(kubeconfig, "--server HOST:PORT")
	if err != nil {
		return given, err
	}
	return client.Discover(ctx, config, namespace)
}

// loadKubeconfig reads the file, or else kubectl's. Its error offers the flag that needs no cluster.
func loadKubeconfig(path, otherFlag string) (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = path
	file, err := rules.Load()
	if err != nil {
		return nil, fmt.Errorf("read the kubeconfig: %w", err)
	}
	config, err := clientcmd.NewDefaultClientConfig(*file, nil).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("no server was named and no cluster is configured: pass %s or --kubeconfig FILE (%w)", otherFlag, err)
	}
	return config, nil
}

// backUp gives the file its name only once it is whole and checked.
func backUp(ctx context.Context, remote client.Options, out string) error {
	if _, err := os.Lstat(out); !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s exists or cannot be reached: pass a new name with --out", out)
	}
	file, err := os.CreateTemp(filepath.Dir(out), filepath.Base(out)+".partial-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(download(ctx, remote, file), file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := bolt.Check(file.Name()); err != nil {
		kept := out + ".damaged"
		return errors.Join(fmt.Errorf("the copy fails its check, and is kept as %s: %w", kept, err), os.Rename(file.Name(), kept))
	}
	return os.Rename(file.Name(), out)
}

func download(ctx context.Context, remote client.Options, w io.Writer) error {
	conn, err := client.Dial(remote)
	if err != nil {
		return err
	}
	defer conn.Close()
	stream, err := churnv1.NewBackupServiceClient(conn).Backup(ctx, &churnv1.BackupRequest{})
	for err == nil {
		var part *churnv1.BackupResponse
		if part, err = stream.Recv(); err == nil {
			_, err = w.Write(part.GetData())
		}
	}
	return unless(err, io.EOF)
}
