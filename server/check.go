package server

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/churnctl/churnctl/storage/bolt"
)

func checkCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "check PATH",
		Short: "Verify a data folder that is not in use, or a backup",
		Long:  "Reads the whole database and changes nothing. To check a running server's, take a backup.",
		Example: `  churn-server check /var/lib/churn
  churn-server check churn-backup.db`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			if len(paths) != 1 {
				return errors.New("name one data folder or backup: churn-server check PATH")
			}
			if err := bolt.Check(paths[0]); err != nil {
				return err
			}
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "%s is sound\n", paths[0])
			return err
		},
	}
}
