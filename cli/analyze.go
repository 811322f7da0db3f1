package cli

import (
	"cmp"
	"context"
	"io"

	"github.com/spf13/cobra"

	"github.com/churnctl/churnctl/cli/internal/source"
	"github.com/churnctl/churnctl/internal/analysis"
	"github.com/churnctl/churnctl/internal/analysis/capture"
	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/internal/report/text"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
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
	c, err := load(ctx, src, nil)
	if err != nil {
		return err
	}
	c.Focus.Incident = src.Incident()
	r, detail := analysis.Run(c)
	if err := cmp.Or(ctx.Err(), o.checkout.search(ctx, r, detail, false)); err != nil {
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

// load gathers the records of src. It also hands them to emit, unless that is nil.
func load(ctx context.Context, src *source.Source, emit source.Emit) (*capture.Capture, error) {
	builder := capture.NewBuilder()
	err := src.Read(ctx, func(r *churnv1.Record) error {
		if emit != nil {
			if err := emit(r); err != nil {
				return err
			}
		}
		return builder.Add(r)
	})
	if err != nil {
		return nil, err
	}
	c := builder.Capture()
	c.Narrowed, c.Namespace = src.Narrowed(), src.WholeNamespace()
	return c, nil
}
