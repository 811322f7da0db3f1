package server

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/churnctl/churnctl/server/internal/restore"
	"github.com/churnctl/churnctl/storage"
	"github.com/churnctl/churnctl/storage/bolt"
)

type restoreFlags struct {
	dataDir, kubeconfig, namespace string
	discardReplaced                bool
}

func restoreCommand() *cobra.Command {
	var f restoreFlags
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Replace a server's database with a backup",
		Long: `Checks the backup, stops the Helm chart's server, puts the backup on its volume,
and starts it again. With --data it restores into the folder of a stopped server,
and FILE may be - for standard input.

The database that is replaced stays beside the new one, as do those of earlier restores.`,
		Example: `  # The Helm chart's server, found through the kubeconfig
  churn-server restore churn-backup.db

  churn-server restore churn-backup.db --data /var/lib/churn`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			if len(paths) != 1 {
				return errors.New("name one backup: churn-server restore FILE")
			}
			return f.run(cmd, paths[0])
		},
	}
	cmd.Flags().StringVar(&f.dataDir, "data", "", "`folder` of a stopped server, in place of the chart's")
	cmd.Flags().StringVar(&f.kubeconfig, "kubeconfig", "", "`file` through which to find the chart's server (default: kubectl's)")
	cmd.Flags().StringVar(&f.namespace, "server-namespace", "", "`namespace` of the chart's server (default: churnctl)")
	cmd.Flags().BoolVar(&f.discardReplaced, "discard-replaced", false, "first delete the databases that earlier restores replaced, to make room")
	return cmd
}

func (f *restoreFlags) run(cmd *cobra.Command, path string) error {
	// An unset shell variable must not turn the restore on the usual cluster's server.
	for _, name := range []string{"data", "kubeconfig", "server-namespace"} {
		if flag := cmd.Flag(name); flag.Changed && flag.Value.String() == "" {
			return fmt.Errorf("--%s is empty, so nothing is restored: give it a value, or leave it out", name)
		}
	}
	switch {
	case f.dataDir != "" && f.kubeconfig+f.namespace != "":
		return errors.New("--kubeconfig and --server-namespace find the chart's server, and --data names a folder: pass one kind")
	case path == "-" && f.dataDir == "":
		return errors.New("a backup is checked before the chart's server is stopped, so it must be a file")
	case path == "-":
		return f.intoFolder(cmd, cmd.InOrStdin())
	}
	backup, err := os.Open(path)
	if err != nil {
		return err
	}
	defer backup.Close()
	if info, err := backup.Stat(); err == nil && info.IsDir() {
		return fmt.Errorf("%s is a folder: name a backup, or the %s in it", path, bolt.FileName)
	}
	if err := bolt.Check(path); err != nil {
		return fmt.Errorf("nothing is restored, because the backup fails its check: %w", err)
	}
	if f.dataDir != "" {
		return f.intoFolder(cmd, backup)
	}
	return f.intoChart(cmd, backup)
}

func (f *restoreFlags) intoFolder(cmd *cobra.Command, backup io.Reader) error {
	if f.discardReplaced {
		if err := bolt.DiscardReplaced(f.dataDir, backup); err != nil {
			return explainUnwritable(f.dataDir, err)
		}
	}
	kept, err := bolt.Restore(f.dataDir, backup)
	switch {
	case errors.Is(err, storage.ErrFull) && !f.discardReplaced:
		return fmt.Errorf("%w; if earlier restores have kept databases there, --discard-replaced deletes them", err)
	case err != nil:
		return explainUnwritable(f.dataDir, err)
	case kept != "":
		cmd.PrintErrln("The former database is kept as", kept)
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), "The backup is restored in", f.dataDir)
	return err
}

func (f *restoreFlags) intoChart(cmd *cobra.Command, backup io.Reader) error {
	config, err := loadKubeconfig(f.kubeconfig, "--data DIR")
	if err != nil {
		return err
	}
	progress := func(step string) { cmd.PrintErrln(step) }
	options := restore.Options{Config: config, Namespace: f.namespace, DiscardReplaced: f.discardReplaced, Progress: progress}
	if err := restore.Run(cmd.Context(), options, backup); err != nil {
		return err
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), "The backup is restored, and the server is ready")
	return err
}
