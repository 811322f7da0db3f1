package cli

import (
	"context"
	"io"

	"github.com/spf13/cobra"

	"github.com/churnctl/churnctl/cli/internal/source"
	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/internal/report/text"
)

func newAnalyze(a *app) *cobra.Command {
	o := &reportOptions{render: text.Report}
	cmd := withReport(a, o, &cobra.Command{
		Use:     "analyze [SOURCE...]",
		Aliases: []string{"analyse"},
		Short:   "Name the root cause of an operator's wasted CPU",
		Long: `Join CPU stacks with reconcile triggers, and name the root cause: the object, the
field, the writer, the line of code and the fix.

` + sourceHelp + `

A live capture only reads from the cluster. Ctrl-C ends it early and analyses what
it has. It is kept in your cache folder for at least 7 days, and the report says
where. Files that are named beside a workload are analysed together with its capture.`,
		Example: `  # One operator, live
  churnctl analyze -n olm deploy/olm-operator

  # The same, down to the line that is wrong
  churnctl analyze -n olm deploy/olm-operator --source ./operator-lifecycle-manager

  # A hot API server, and no suspect
  churnctl analyze -A

  # An object that keeps changing: who does it, in which field, and why
  churnctl analyze -n shop configmap/settings

  # A loop that comes and goes: wait for it
  churnctl analyze -n olm deploy/olm-operator --wait 2h

  # A bundle, or whatever profiles, logs and watch output you were sent
  churnctl analyze capture.churn
  churnctl analyze ./attachments/

  # Last night, from the server that the chart installed
  churnctl analyze --since 12h

  # In a script
  churnctl analyze -n olm -l app=olm-operator -o json --exit-code`,
	})
	o.checkout.addFlag(a, cmd)
	return cmd
}

// reportOptions are those of the commands that print one analysis.
type reportOptions struct {
	flags    *source.Flags
	output   format
	gate     gate
	verbose  bool
	checkout checkout
	render   func(io.Writer, *report.Report, text.Options) error
}

func withReport(a *app, o *reportOptions, cmd *cobra.Command) *cobra.Command {
	o.output.addFlag(cmd)
	o.gate.addFlag(cmd)
	cmd.Flags().BoolVarP(&o.verbose, "verbose", "v", false, "show everything, however long it gets")
	o.flags = a.addSourceFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), a, args) }
	return cmd
}

func (o *reportOptions) run(ctx context.Context, a *app, args []string) error {
	src, err := o.flags.Resolve(args)
	if err != nil {
		return err
	}
	if err := o.checkout.check(); err != nil {
		return err
	}
	src.Resolution = source.Summarized
	result, err := analyze(ctx, src, nil, nil)
	if err != nil {
		return err
	}
	r := result.report
	if err := o.checkout.search(ctx, r, result.detail, false); err != nil {
		return err
	}
	r.Capture = src.Kept()
	if o.output == formatJSON {
		err = writeJSON(a.stdout, r)
	} else {
		options := a.textOptions()
		options.Verbose, options.Source, options.CaptureNote = o.verbose, src.Again(), source.KeptNote
		options.Checkout = o.checkout.dir
		err = o.render(a.stdout, r, options)
	}
	if err != nil {
		return err
	}
	return o.gate.check(r.Verdict)
}
