package server

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/churnctl/churnctl/storage/bolt"
)

func checkCommand(connect Connector) *cobra.Command {
	fleet := fleetFlags{connect: connect}
	cmd := &cobra.Command{
		Use:   "check PATH",
		Short: "Verify a data folder that is not in use, a backup, or a fleet's store",
		Long: `Reads the whole database and changes nothing. To check a running server's, take a backup.
A fleet's store is named by --bucket and --database in place of PATH, and can be checked while it is in use.`,
		Example: `  churn-server check /var/lib/churn
  churn-server check churn-backup.db`,
		RunE: func(cmd *cobra.Command, paths []string) (err error) {
			name := fleet.Bucket
			switch {
			case fleet.given() && len(paths) == 0:
				err = checkFleetStore(cmd.Context(), fleet)
			case !fleet.given() && len(paths) == 1:
				name, err = paths[0], bolt.Check(paths[0])
			default:
				err = errors.New("name one data folder or backup, or a fleet's store: churn-server check PATH, or pass --bucket and --database")
			}
			if err == nil {
				_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s is sound\n", name)
			}
			return err
		},
	}
	fleet.add(cmd.Flags())
	return cmd
}

func checkFleetStore(ctx context.Context, f fleetFlags) error {
	store, err := f.visit(ctx, true)
	if err != nil {
		return err
	}
	return errors.Join(store.Check(ctx), store.Close())
}
