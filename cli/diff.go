package cli

import (
	"context"
	"fmt"
	"io"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/churnctl/churnctl/agent"
	"github.com/churnctl/churnctl/cli/internal/atomicfile"
	"github.com/churnctl/churnctl/cli/internal/source"
	"github.com/churnctl/churnctl/internal/files/mask"
	"github.com/churnctl/churnctl/internal/report/compare"
	"github.com/churnctl/churnctl/internal/report/export"
	"github.com/churnctl/churnctl/internal/report/text"
)

type diffOptions struct {
	flags   *source.Flags
	output  format
	gate    gate
	verbose bool
	out     string
}

func newDiff(a *app) *cobra.Command {
	o := &diffOptions{}
	cmd := &cobra.Command{
		Use:   "diff BEFORE AFTER",
		Short: "Compare two captures, periods or image versions, in cores",
		Long: `Compare two sources in cores: the findings that are gone, new and unchanged, and the
call path that grew. A finding that AFTER could not have shown is unchecked, not gone.

Each side is a file, a folder, a bundle or a workload, or a part of a server's history:

  [WORKLOAD]@FROM..TO  a period. Each end is a duration back from now or an
                       RFC 3339 time, and an empty TO is now.
  [WORKLOAD]@VERSION   the last time that an image with this tag or digest ran,
                       up to a day of it unless --since says otherwise.

With --pprof-url, --metrics-url or --log-file, AFTER is that local process, and is
left out. Without --server, the chart's server is found through the kubeconfig.`,
		Example: `  # Prove a fix: a bundle from before, against the cluster now
  churnctl diff before.churn -n olm deploy/olm-operator

  # Two bundles, with a differential flame graph
  churnctl diff before.churn after.churn --out diff.svg

  # Two versions, and the last hour against the same hour yesterday
  churnctl diff -n olm deploy/olm-operator@v0.17.0 deploy/olm-operator@v0.18.0
  churnctl diff -n olm @25h..24h @1h..`,
		Args: wantArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), a, args) },
	}
	cmd.Flags().StringVar(&o.out, "out", "", "also write the differential flame graph to this .svg or .html `file`")
	o.output.addFlag(cmd)
	cmd.Flags().BoolVar((*bool)(&o.gate), "exit-code", false, "exit 3 when AFTER is unhealthy and 4 when it is inconclusive or a finding is unchecked")
	cmd.Flags().BoolVarP(&o.verbose, "verbose", "v", false, "show everything, however long it gets")
	o.flags = a.addSourceFlags(cmd, "incident")
	return cmd
}

func (o *diffOptions) run(ctx context.Context, a *app, args []string) error {
	sources, err := o.flags.ResolvePair(args)
	if err != nil {
		return err
	}
	if len(args) == 1 {
		args = append(args, agent.LocalProcess)
	}
	kind, known := export.FormatOf(o.out)
	if o.out != "" {
		if !known || kind != export.SVG && kind != export.HTML {
			return fmt.Errorf("--out %s is no format for a differential flame graph: end it in .svg or .html", o.out)
		}
		if err := checkOut(o.out, sources[:]...); err != nil {
			return err
		}
	}

	var sides [2]compare.Side
	order := []int{0, 1}
	if sources[0].IsLive() {
		order = []int{1, 0} // a bad file fails before a capture, not after it
	}
	var masking *mask.Options
	if o.out != "" {
		// The graph names findings, and is made to be shared.
		masking = &mask.Options{ForDiff: true}
	}
	for _, i := range order {
		src := sources[i]
		side, err := analyze(ctx, src, masking, nil)
		if err != nil {
			return fmt.Errorf("%s: %w", [...]string{"BEFORE", "AFTER"}[i], err)
		}
		if src.Kept() != "" {
			a.notice(fmt.Sprintf("The capture of %s is kept in %s (%s)", args[i], src.Kept(), source.KeptNote))
		}
		sides[i] = compare.Side{
			Label: sideLabel(args, i), Report: side.report, Detail: side.detail,
			Watched: side.capture.WatchLog().Watched, Unmasked: side.kept.Source,
		}
	}

	diff := compare.Run(sides[0], sides[1])
	if o.output == formatJSON {
		err = writeJSON(a.stdout, diff)
	} else {
		options := a.textOptions()
		options.Verbose = o.verbose
		err = text.Diff(a.stdout, diff, options)
	}
	if err != nil {
		return err
	}
	if o.out != "" {
		if err := atomicfile.Write(o.out, 0o666, func(w io.Writer) error { return export.WriteDiff(w, kind, diff) }); err != nil {
			return err
		}
		a.notice("Wrote " + o.out)
	}
	return o.gate.check(diff.Verdict)
}

// sideLabel drops the folders that two absolute paths share, which say nothing and may name their user.
func sideLabel(args []string, i int) string {
	if !filepath.IsAbs(args[i]) {
		return args[i]
	}
	own, other, label := filepath.Clean(args[i]), filepath.Clean(args[1-i]), ""
	for own != other && own != filepath.Dir(own) {
		label = filepath.Join(filepath.Base(own), label)
		if filepath.Base(own) != filepath.Base(other) {
			return label
		}
		own, other = filepath.Dir(own), filepath.Dir(other)
	}
	return filepath.Base(args[i])
}
