package cli

import (
	"errors"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/internal/report/text"
)

func newTop(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "top [SOURCE...]",
		Short: "Rank operators by wasted CPU, or clients and objects by their load",
		Long: `Rank operators by wasted CPU, with their verdicts, and list the objects that change
most. --by client ranks whoever uses the API server, by requests, changes and bytes
written, and --by object ranks what they write. Only an audit log counts a client's
requests. The JSON is the whole report, as analyze prints it, with the rankings in
processes, clients and churn.

` + sourceHelp,
		Example: `  # Every operator in the cluster, live
  churnctl top -A

  # Who writes most, operator or not
  churnctl top -A --by client

  # The last six hours, from the chart's server
  churnctl top --since 6h`,
	}
	by := ranking(text.ByOperator)
	cmd.Flags().Var(&by, "by", "what to rank: operator, client or object")
	completeFlag(cmd, "by", cobra.FixedCompletions(rankings, cobra.ShellCompDirectiveNoFileComp))
	render := func(w io.Writer, r *report.Report, o text.Options) error {
		return text.Top(w, r, text.Ranking(by), o)
	}
	return withReport(a, &reportOptions{render: render}, cmd)
}

// ranking is the value of --by.
type ranking text.Ranking

var rankings = []string{string(text.ByOperator), string(text.ByClient), string(text.ByObject)}

func (r *ranking) String() string { return string(*r) }
func (r *ranking) Type() string   { return "ranking" }

func (r *ranking) Set(value string) error {
	if !slices.Contains(rankings, value) {
		return errors.New("pass operator, client or object")
	}
	*r = ranking(value)
	return nil
}
