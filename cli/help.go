package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/churnctl/churnctl/cli/internal/source"
)

// usage writes the help below a command's description, with its flags in groups.
func (a *app) usage(cmd *cobra.Command) error {
	var b strings.Builder
	synopsis := cmd.UseLine()
	if cmd.HasAvailableSubCommands() {
		synopsis = cmd.CommandPath() + " COMMAND [flags]"
	}
	fmt.Fprintf(&b, "Usage:\n  %s\n", synopsis)
	if cmd.HasExample() {
		example := cmd.Example
		if cmd.Name() != "completion" {
			example = strings.ReplaceAll(example, " churnctl ", " "+a.program+" ")
		}
		fmt.Fprintf(&b, "\nExamples:\n%s\n", example)
	}
	for _, group := range cmd.Groups() {
		fmt.Fprintf(&b, "\n%s:\n", group.Title)
		for _, sub := range cmd.Commands() {
			if sub.GroupID == group.ID {
				fmt.Fprintf(&b, "  %-11s %s\n", sub.Name(), sub.Short)
			}
		}
	}
	for _, group := range []source.Group{"", source.Scope, source.Live, source.Server} {
		if flags := flagsOf(cmd, group); flags.HasFlags() {
			fmt.Fprintf(&b, "\n%s:\n%s", heading(group), flags.FlagUsagesWrapped(a.width()))
		}
	}
	if flagsOf(cmd, source.Kubeconfig).HasFlags() {
		b.WriteString("\nkubectl's connection flags work too: --kubeconfig, --context, --as and the rest.\nIts --server is --kube-server here.\n")
	}
	_, err := fmt.Fprint(cmd.OutOrStderr(), b.String())
	return err
}

func heading(group source.Group) string {
	if group == "" {
		return "Flags"
	}
	return string(group)
}

// flagsOf returns a command's flags of one group, in the order of their definition.
func flagsOf(cmd *cobra.Command, group source.Group) *pflag.FlagSet {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SortFlags, cmd.Flags().SortFlags = false, false
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if source.GroupOf(flag) == group && flag.Name != "help" {
			flags.AddFlag(flag)
		}
	})
	return flags
}
