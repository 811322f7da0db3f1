package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/churnctl/churnctl/internal/analysis"
	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/internal/report/text"
)

type explainOptions struct{ output format }

func newExplain(a *app) *cobra.Command {
	o := &explainOptions{}
	cmd := &cobra.Command{
		Use:   "explain [CAUSE]",
		Short: "Explain a cause, or list them all",
		Long: `Explain a cause: how it arises, how it is told from its healthy look-alike, how to
fix it and what to do until then. Without one, list the causes.`,
		Example: `  churnctl explain
  churnctl explain unstable-order`,
		Args:              wantArgs(0, 1),
		ValidArgsFunction: completeCauses,
		RunE:              func(_ *cobra.Command, args []string) error { return o.run(a, args) },
	}
	o.output.addFlag(cmd)
	return cmd
}

func (o *explainOptions) run(a *app, args []string) error {
	causes := analysis.Causes()
	if len(args) == 0 {
		if o.output == formatJSON {
			return writeJSON(a.stdout, &causes)
		}
		return text.Causes(a.stdout, causes, a.textOptions())
	}
	// The text report spells a cause with spaces.
	name := strings.NewReplacer(" ", "-", "_", "-").Replace(strings.ToLower(args[0]))
	i := slices.IndexFunc(causes, func(c report.Cause) bool { return c.Name == name })
	if i < 0 {
		var names []string
		for _, c := range causes {
			names = append(names, c.Name)
		}
		return fmt.Errorf("there is no cause %q: name one of %s", args[0], strings.Join(names, ", "))
	}
	if o.output == formatJSON {
		return writeJSON(a.stdout, &causes[i])
	}
	return text.Cause(a.stdout, causes[i], a.textOptions())
}
