package cli

import (
	"context"

	"github.com/churnctl/churnctl/cli/internal/source"
	"github.com/churnctl/churnctl/internal/analysis"
	"github.com/churnctl/churnctl/internal/analysis/capture"
	"github.com/churnctl/churnctl/internal/files/mask"
	"github.com/churnctl/churnctl/internal/report"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// analyzed is a source's capture and its analysis. kept is set if they are masked.
type analyzed struct {
	capture *capture.Capture
	report  *report.Report
	detail  *report.Detail
	kept    mask.Result
}

// analyze reads a source, masks it unless masking is nil, and analyses it. It hands the records to
// a bundle's toBundle unless that is nil. A bundle holds no focus, so its report then has none either.
func analyze(ctx context.Context, src *source.Source, masking *mask.Options, toBundle source.Emit) (a analyzed, err error) {
	if masking != nil {
		a.capture, a.kept, err = loadMasked(ctx, src, *masking, toBundle)
	} else {
		a.capture, err = load(ctx, src, toBundle)
	}
	if err != nil {
		return a, err
	}
	a.report, a.detail = analysis.Run(a.capture)
	if len(a.report.Findings) == 0 || toBundle != nil {
		return a, ctx.Err()
	}
	widened, err := src.Widen(ctx)
	switch {
	case err != nil:
		return a, err
	case widened:
		return analyze(ctx, src, masking, nil)
	}
	return a, ctx.Err()
}

func load(ctx context.Context, src *source.Source, toBundle source.Emit) (*capture.Capture, error) {
	builder := capture.NewBuilder()
	err := src.Read(ctx, func(r *churnv1.Record) error {
		if toBundle != nil {
			if err := toBundle(r); err != nil {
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
	if toBundle == nil {
		c.Focus = src.Focus()
	}
	return c, nil
}

func loadMasked(ctx context.Context, src *source.Source, o mask.Options, toBundle source.Emit) (*capture.Capture, mask.Result, error) {
	o.Narrowed, o.Namespace = src.Narrowed(), src.WholeNamespace()
	m := mask.New(o, toBundle)
	if err := src.Read(ctx, m.Add); err != nil {
		return nil, mask.Result{}, err
	}
	if toBundle == nil {
		m.Focus = src.Focus()
	}
	err := m.Close()
	return m.Capture(), m.Result(), err
}
