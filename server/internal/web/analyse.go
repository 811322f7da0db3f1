package web

import (
	"context"
	"html/template"

	"github.com/churnctl/churnctl/internal/analysis/capture"
	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/internal/report/compare"
	"github.com/churnctl/churnctl/internal/report/export"
	"github.com/churnctl/churnctl/internal/report/flame"
	"github.com/churnctl/churnctl/internal/report/html"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/server/internal/auth"
	"github.com/churnctl/churnctl/server/internal/history"
)

// analyseSpan analyses a workload over a span.
func (s *site) analyseSpan(ctx context.Context, scope *auth.Scope, w workload, span report.Window) (compare.Side, error) {
	req := &churnv1.QueryRequest{SinceUnixNano: span.Start.UnixNano(), UntilUnixNano: span.End.UnixNano(), Cluster: w.Cluster, Namespace: w.Namespace}
	focus := capture.Focus{Namespace: w.Namespace, Workload: w.Name}
	capture.Include(req, focus)
	side, err := s.analyse(ctx, scope, req, focus)
	if err != nil || len(side.Report.Findings) == 0 {
		return side, err
	}
	incidents, err := s.History.Incidents(scope, &churnv1.ListIncidentsRequest{
		Cluster: w.Cluster, SinceUnixNano: req.GetSinceUnixNano(), UntilUnixNano: req.GetUntilUnixNano(),
	})
	others := focus.OtherCulprits(incidents)
	if err != nil || len(others) == 0 {
		return side, err
	}
	capture.Include(req, others...)
	return s.analyse(ctx, scope, req, focus)
}

// analyse analyses anew what this reader may see. A stored report would name what they may not.
func (s *site) analyse(ctx context.Context, scope *auth.Scope, req *churnv1.QueryRequest, focus capture.Focus) (compare.Side, error) {
	select {
	case s.analyses <- struct{}{}:
		defer func() { <-s.analyses }()
	case <-ctx.Done():
		return compare.Side{}, history.Status(ctx.Err())
	}
	c, err := s.History.Capture(ctx, scope, req)
	if err != nil {
		return compare.Side{}, err
	}
	c.Focus, c.Narrowed = focus, focus.Workload != ""
	r, detail := s.Analyze(c)
	return compare.Side{Report: r, Detail: detail, Watched: c.WatchLog().Watched}, nil
}

func reportPart(side compare.Side, host html.Host) (template.HTML, error) {
	var tree *flame.Tree
	if export.HasFlame(side.Detail) {
		tree = flame.Build(side.Report, side.Detail)
	}
	return html.ReportPart(side.Report, side.Detail, tree, host)
}
