package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/churnctl/churnctl/server/internal/api"
	"github.com/churnctl/churnctl/server/internal/incident"
	"github.com/churnctl/churnctl/server/internal/roster"
	"github.com/churnctl/churnctl/storage/bolt"
)

func copyCommand(connect Connector) *cobra.Command {
	fleet := fleetFlags{connect: connect}
	var unnamed string
	cmd := &cobra.Command{
		Use:   "copy PATH --bucket s3://NAME/PREFIX --database postgres://HOST/NAME",
		Short: "Copy a data folder that is not in use, or a backup, into a fleet's store",
		Long: `Copies the records, incidents, evidence, silences, image periods and agents' positions,
and leaves PATH as it is. The fleet may be in use. Run it again to finish a copy that was
cut off, or to add what a later backup of the same server has gained: nothing is doubled.`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			if len(paths) != 1 {
				return errors.New("name one data folder or backup: churn-server copy PATH --bucket … --database …")
			}
			if err := cmp.Or(fleet.check(), api.CheckClusterName(unnamed)); err != nil {
				return err
			}
			from, err := bolt.OpenExport(paths[0])
			if err != nil {
				return err
			}
			defer from.Close()
			to, err := fleet.visit(cmd.Context(), false)
			if err != nil {
				return err
			}
			defer to.Close()
			return copyDatabase(cmd.Context(), from, to, unnamed, cmd.OutOrStdout())
		},
	}
	fleet.add(cmd.Flags())
	cmd.Flags().StringVar(&unnamed, "cluster-name", "", "`name` of the cluster for what the database holds without one")
	return cmd
}

func copyDatabase(ctx context.Context, from *bolt.Export, to Fleet, unnamed string, out io.Writer) error {
	parts, err := from.Parts()
	if err != nil {
		return err
	}
	if unnamed == "" && slices.ContainsFunc(parts, func(p bolt.Part) bool { return p.Cluster == "" }) {
		return errors.New("some records name no cluster, and would be mixed with those of others: pass the --cluster-name that their agents have in the fleet")
	}
	var records int
	var clusters []string
	for _, part := range parts {
		n, err := to.CopyPart(ctx, from, part, unnamed)
		if err != nil {
			return err
		}
		records, clusters = records+n, append(clusters, cmp.Or(part.Cluster, unnamed))
	}
	slices.Sort(clusters)
	clusters = slices.Compact(clusters)
	if err := copyPositions(ctx, from, to, clusters); err != nil {
		return err
	}
	incidents, err := copyState(from, to, unnamed)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(out, "The fleet has all that the database holds of %q. Records copied: %d. Incidents copied: %d.\n", clusters, records, incidents)
	return err
}

// copyPositions also files each sender as a fleet knows it, where its credential is bound to a cluster.
func copyPositions(ctx context.Context, from *bolt.Export, to Fleet, clusters []string) error {
	positions, err := from.Positions()
	if err != nil {
		return err
	}
	for _, p := range positions {
		for _, cluster := range clusters {
			bound := p
			bound.Sender = api.BoundSender(p.Sender, cluster)
			positions = append(positions, bound)
		}
	}
	return to.CopyPositions(ctx, positions)
}

// copyState goes through a scratch database, in which the state of an earlier release is converted.
func copyState(from *bolt.Export, to Fleet, unnamed string) (incidents int, err error) {
	dir, err := os.MkdirTemp("", "churn-copy")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	scratch, err := bolt.Open(dir, bolt.Options{})
	if err != nil {
		return 0, err
	}
	defer scratch.Close()
	if err := from.Blobs(scratch.PutBlob); err != nil {
		return 0, err
	}
	if err := upgradeState(scratch); err != nil {
		return 0, err
	}
	if err := roster.New(to).Adopt(scratch, unnamed); err != nil {
		return 0, err
	}
	return incident.NewLedger(to).Adopt(scratch, unnamed)
}
