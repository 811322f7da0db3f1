package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/churnctl/churnctl/internal/version"
)

func newRoot(a *app) *cobra.Command {
	root := &cobra.Command{
		Use:   "churnctl",
		Short: "Find out why a Kubernetes operator burns CPU",
		Long: `Find out why a Kubernetes operator burns CPU: the object, the field, the writer,
the line of code and the fix.

` + sourceHelp + `

The exit code is 0 when a report was made, 1 on an error and 130 after Ctrl-C.
With --exit-code it is 3 for unhealthy and 4 for inconclusive.`,
		Example: `  # Diagnose an operator in about 30 seconds, with nothing installed in the cluster
  churnctl analyze -n olm deploy/olm-operator

  # Which operator wastes most?
  churnctl top -A

  # Write the bug report, with its flame graph
  churnctl export -n olm deploy/olm-operator --out report.md`,
		Version:           version.String(),
		Annotations:       map[string]string{cobra.CommandDisplayNameAnnotation: a.program},
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.PersistentFlags().BoolVar(&a.debug, "debug", false, "log what the agent, the server and the Kubernetes client do")
	// Defined here to keep cobra from taking -v, which is --verbose in every subcommand.
	root.Flags().Bool("version", false, "print the version")
	root.SetVersionTemplate("churnctl {{.Version}}\n")
	root.SetIn(a.Stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetUsageFunc(a.usage)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})

	for _, section := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Diagnose", []*cobra.Command{newAnalyze(a), newTop(a), newDiff(a), newExplain(a), newTargets(a)}},
		{"Save and share", []*cobra.Command{newExport(a), newRecord(a)}},
		{"With a server", []*cobra.Command{newUI(a), newIncidents(a), newSilence(a), newImport(a)}},
		{"Other", []*cobra.Command{newCompletion(a), newVersion(a)}},
	} {
		root.AddGroup(&cobra.Group{ID: section.title, Title: section.title})
		for _, cmd := range section.commands {
			cmd.GroupID = section.title
			root.AddCommand(cmd)
		}
	}
	return root
}

const sourceHelp = `A SOURCE that exists on disk is a file, a folder, an archive or a bundle, and - is
standard input. Any other is a workload or another object as kubectl spells it, such
as deploy/NAME or cm/NAME, and none means everything in scope. These are captured
live, with the pods of whoever keeps changing them. --server, --since or --incident
asks for a server's history of workloads instead. Without --server, the chart's
server is found through the kubeconfig.`

// wantArgs refuses a wrong number of arguments with the command's synopsis.
func wantArgs(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		problem := "too few arguments"
		switch {
		case most >= 0 && len(args) > most:
			problem = fmt.Sprintf("unexpected argument %q", args[most])
		case len(args) >= least:
			return nil
		}
		return fmt.Errorf("%s: write `%s`", problem, strings.TrimSuffix(cmd.UseLine(), " [flags]"))
	}
}
