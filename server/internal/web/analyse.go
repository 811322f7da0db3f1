package web

import (
	"context"
	"html/template"
	"strings"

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
	include(req, w)
	focus := capture.Focus{Namespace: w.Namespace, Workload: w.Name}
	side, err := s.analyse(ctx, scope, req, focus)
	if err != nil || len(side.Report.Findings) == 0 {
		return side, err
	}
	// Seen alone, an operator can pass for the writer of another's loop: most are called
	// "manager". So a finding stands only beside the others that the server blames.
	incidents, err := s.History.Incidents(scope, &churnv1.ListIncidentsRequest{
		Cluster: w.Cluster, SinceUnixNano: req.GetSinceUnixNano(), UntilUnixNano: req.GetUntilUnixNano(),
	})
	if err != nil {
		return side, err
	}
	alone := true
	for _, in := range incidents {
		if other := culpritOf(in); other != nil && *other != w {
			include(req, *other)
			alone = false
		}
	}
	if alone {
		return side, nil
	}
	return s.analyse(ctx, scope, req, focus)
}

// include widens a query to a workload.
func include(req *churnv1.QueryRequest, w workload) {
	if w.Namespace != req.GetNamespace() {
		req.Namespace = ""
	}
	req.Workloads = including(req.GetWorkloads(), w.Name)
	if pod, ok := strings.CutPrefix(w.Name, "Pod/"); ok {
		req.Pods = including(req.GetPods(), pod)
	}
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
