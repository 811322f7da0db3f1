package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/churnctl/churnctl/cli/internal/atomicfile"
	"github.com/churnctl/churnctl/cli/internal/source"
	"github.com/churnctl/churnctl/internal/files/bundle"
	"github.com/churnctl/churnctl/internal/files/mask"
	"github.com/churnctl/churnctl/internal/report/export"
	"github.com/churnctl/churnctl/internal/report/safetext"
	"github.com/churnctl/churnctl/internal/version"
)

// GitHub takes a .zip as an attachment, and not a .churn.
var bundleExtensions = []string{".churn", ".zip"}

type exportOptions struct {
	flags    *source.Flags
	output   format
	gate     gate
	out      string
	checkout checkout

	raw, anonymize, noMask bool
	reveal                 []string
	// masking comes from the flags, and is nil if nothing is to be masked.
	masking *mask.Options
	// private says that a bundle is for its maker, and so is not masked.
	private bool
}

func newExport(a *app) *cobra.Command {
	o := &exportOptions{}
	cmd := withExport(a, o, &cobra.Command{
		Use:   "export [SOURCE...] --out FILE",
		Short: "Write a bug report, a flame graph or a bundle, fit to be public",
		Long: `Write what a maintainer needs. The extension of --out picks the format:

  .md               a bug report to paste, with its flame graph beside it as .svg
  .html             one offline page: verdict, loop, timeline and flame graph
  .svg              a flame graph whose top level is the trigger
  .pb.gz            a profile for go tool pprof, with trigger and controller as labels
  .folded           folded stacks
  .speedscope.json  a profile for speedscope
  .churn, .zip      a bundle, which gives the same report anywhere

Every string from the cluster is masked unless it is on a short allow-list: the names
of the operator and of the objects in a finding, field paths, managers, times, numbers,
conditions, flag names and the structure of API errors. Other objects and namespaces
get stand-ins, which give the same diagnosis. The command prints the names that it kept.

` + sourceHelp,
		Example: `  # A bug report, straight from the cluster
  churnctl export -n olm deploy/olm-operator --out report.md

  # A bundle to attach to it, without your names
  churnctl export capture.churn --anonymize --out capture.zip

  # With the texts of errors and one field's values, after you have read them
  churnctl export capture.churn --reveal errors --reveal status.message --out report.md

  # A plain flame graph of the last day
  churnctl export -n olm deploy/olm-operator --since 24h --raw --out day.svg`,
	})
	cmd.Flags().BoolVar(&o.raw, "raw", false, "plain stacks, without trigger and controller above them")
	cmd.Flags().BoolVar(&o.noMask, "no-mask", false, "mask nothing but credentials, for your own eyes")
	o.checkout.addFlag(a, cmd)
	return cmd
}

func withExport(a *app, o *exportOptions, cmd *cobra.Command) *cobra.Command {
	cmd.Flags().StringVar(&o.out, "out", "", "the `file` to write; its extension picks the format")
	cmd.Flags().BoolVar(&o.anonymize, "anonymize", false, "mask every name too, but for the operator's own name and image")
	cmd.Flags().StringArrayVar(&o.reveal, "reveal", nil,
		`keep a `+"`field`"+` of the objects involved, such as spec.mode, or "errors" for the error texts; may be repeated`)
	o.output.addFlag(cmd)
	o.gate.addFlag(cmd)
	o.flags = a.addSourceFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), a, args) }
	return cmd
}

func (o *exportOptions) isBundle() bool {
	return slices.Contains(bundleExtensions, strings.ToLower(filepath.Ext(o.out)))
}

func (o *exportOptions) masks() bool {
	ownBundle := o.private && o.isBundle()
	return o.anonymize || !o.noMask && !ownBundle
}

func (o *exportOptions) perm() fs.FileMode {
	if o.masks() {
		return 0o666
	}
	return 0o600
}

// flameFile is the flame graph beside a Markdown report.
func (o *exportOptions) flameFile() string {
	return strings.TrimSuffix(o.out, filepath.Ext(o.out)) + ".svg"
}

// check refuses, before any capture, what would fail after it.
func (o *exportOptions) check(src *source.Source) error {
	extensions := strings.Join(slices.Concat(export.Extensions(), bundleExtensions), ", ")
	kind, known := export.FormatOf(o.out)
	switch {
	case o.out == "":
		return fmt.Errorf("pass --out FILE, whose extension picks the format: %s", extensions)
	case !known && !o.isBundle():
		return fmt.Errorf("--out %s has no extension that picks a format: end it in one of %s", o.out, extensions)
	case o.raw && o.isBundle():
		return errors.New("--raw is for flame graphs and profiles, and does not apply to a bundle: drop it")
	case o.checkout.dir != "" && (!known || kind != export.Markdown && kind != export.HTML):
		return errors.New("--source adds the defect to a report, and this file holds none: end --out in .md or .html")
	case o.noMask && o.anonymize:
		return errors.New("--no-mask and --anonymize contradict each other: pass one of them")
	case len(o.reveal) > 0 && !o.masks():
		return errors.New("--reveal adds to what a masked export keeps, and this file is not masked: drop it")
	case known && kind == export.Markdown:
		return errors.Join(checkOut(o.out, src), checkOut(o.flameFile(), src))
	}
	return checkOut(o.out, src)
}

func (o *exportOptions) run(ctx context.Context, a *app, args []string) error {
	src, err := o.flags.Resolve(args)
	if err != nil {
		return err
	}
	if err := errors.Join(o.check(src), o.checkout.check()); err != nil {
		return err
	}
	reveal, err := mask.ParseReveal(o.reveal)
	if err != nil {
		return fmt.Errorf("--reveal %w", err)
	}
	if o.masks() {
		o.masking = &mask.Options{Anonymize: o.anonymize, Reveal: reveal}
	}
	write := o.writeDocument
	if o.isBundle() {
		write = o.writeBundle
	}
	result, written, err := write(ctx, src)
	if src.Kept() != "" {
		defer a.notice("The capture is kept in " + src.Kept() + " (" + source.KeptNote + ")")
	}
	if err != nil {
		return err
	}
	r := result.report
	if o.output == formatJSON {
		r.Capture = src.Kept()
		err = writeJSON(a.stdout, r)
	} else {
		if !src.Blurred() {
			fmt.Fprintf(a.stdout, "Verdict: %s. %s\n", r.Verdict, safetext.Line(r.Summary))
		}
		_, err = fmt.Fprintln(a.stdout, "Wrote", safetext.Line(strings.Join(written, " and ")))
	}
	if err != nil {
		return err
	}
	if o.masks() {
		for _, line := range keptLines(result.kept, r, o.anonymize) {
			a.notice(line)
		}
	} else {
		a.notice("Names and values are not masked. `churnctl export` masks them, for sharing.")
	}
	return o.gate.check(r.Verdict)
}

func (o *exportOptions) writeBundle(ctx context.Context, src *source.Source) (result analyzed, written []string, err error) {
	src.Resolution, src.Discard = source.Exact, !o.masks()
	err = atomicfile.Write(o.out, o.perm(), func(w io.Writer) error {
		b := bundle.NewWriter(w, bundle.Manifest{Tool: "churnctl " + version.String(), Masked: o.masks(), Anonymized: o.anonymize})
		if result, err = analyze(ctx, src, o.masking, b.Add); err != nil {
			return err
		}
		return b.Close()
	})
	return result, []string{o.out}, err
}

func (o *exportOptions) writeDocument(ctx context.Context, src *source.Source) (result analyzed, written []string, err error) {
	kind, _ := export.FormatOf(o.out)
	// Stacks alone need no times, which makes a day's flame graph fast. A verdict needs them.
	if kind != export.HTML && kind != export.Markdown && !bool(o.gate) && o.output == formatText {
		src.Resolution = source.Whole
	}
	result, err = analyze(ctx, src, o.masking, nil)
	if err == nil && src.Blurred() && !o.raw && len(result.report.Findings) > 0 {
		// So does a trigger, or ten minutes of a loop would be charged the whole day's CPU.
		src.Resolution = source.Exact
		result, err = analyze(ctx, src, o.masking, nil)
	}
	if err != nil {
		return result, nil, err
	}
	r, detail := result.report, result.detail
	if err := o.checkout.search(ctx, r, detail, o.anonymize); err != nil {
		return result, nil, err
	}
	options := export.Options{Raw: o.raw, Command: o.publicCommand(src)}
	write := func(path string, kind export.Format) error {
		written = append(written, path)
		return atomicfile.Write(path, o.perm(), func(w io.Writer) error { return export.Write(w, kind, r, detail, options) })
	}
	if kind == export.Markdown && export.HasFlame(detail) {
		if err := write(o.flameFile(), export.SVG); err != nil {
			return result, nil, err
		}
		options.FlameFile = filepath.Base(o.flameFile())
	}
	err = write(o.out, kind)
	slices.Reverse(written)
	return result, written, err
}

// publicCommand says how the export was made, without the user's paths and credentials.
func (o *exportOptions) publicCommand(src *source.Source) []string {
	command := append([]string{"churnctl", "export"}, src.Public(o.anonymize)...)
	if i := slices.Index(command, "-l"); i >= 0 {
		command[i+1] = "SELECTOR" // The values of labels are masked.
	}
	for _, item := range o.reveal {
		command = append(command, "--reveal", item)
	}
	if o.anonymize {
		command = append(command, "--anonymize")
	}
	if o.checkout.dir != "" {
		command = append(command, "--source", "DIR")
	}
	if o.raw {
		command = append(command, "--raw")
	}
	return append(command, "--out", "report"+strings.ToLower(filepath.Ext(o.out)))
}

// checkOut refuses a file that cannot be written, or that is also being read.
func checkOut(path string, sources ...*source.Source) error {
	if out, err := os.Stat(path); err == nil {
		for _, src := range sources {
			for _, input := range src.Paths() {
				if in, err := os.Stat(input); err == nil && os.SameFile(in, out) {
					return fmt.Errorf("writing %s would replace its own source: choose another --out", path)
				}
			}
		}
	}
	return atomicfile.Check(path)
}
