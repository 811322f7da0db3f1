package cli

import (
	"github.com/spf13/cobra"

	"github.com/churnctl/churnctl/internal/report/text"
)

func newTop(a *app) *cobra.Command {
	return withReport(a, text.Top, &cobra.Command{
		Use:   "top [SOURCE...]",
		Short: "Rank operators by wasted CPU, and objects by changes",
		Long: `Rank operators by wasted CPU, with their verdicts, and list the objects that change
most, with field and writer. Its JSON is the whole report, as analyze prints it.

` + sourceHelp,
		Example: `  # Every operator in the cluster, live
  churnctl top -A

  # The last six hours, from the chart's server
  churnctl top --since 6h`,
	})
}
