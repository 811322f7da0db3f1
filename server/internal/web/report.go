package web

import (
	"bytes"
	"net/http"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/internal/report/export"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/server/internal/auth"
	"github.com/churnctl/churnctl/server/internal/history"
)

func (s *site) incidentReport(w http.ResponseWriter, r *http.Request, scope *auth.Scope) error {
	in, err := s.History.Incident(scope, r.URL.Query().Get("cluster"), r.PathValue("fingerprint"))
	if err != nil {
		return err
	}
	return s.report(w, r, scope, &churnv1.QueryRequest{Incident: in.GetFingerprint(), Cluster: in.GetCluster()})
}

func (s *site) operatorReport(w http.ResponseWriter, r *http.Request, scope *auth.Scope) error {
	form, now := r.URL.Query(), time.Now()
	req := &churnv1.QueryRequest{
		SinceUnixNano: now.Add(-s.Window).UnixNano(), UntilUnixNano: now.UnixNano(),
		Cluster: form.Get("cluster"), Namespace: form.Get("namespace"), Workloads: []string{form.Get("workload")},
	}
	if req.GetNamespace() == "" || form.Get("workload") == "" {
		return status.Error(codes.InvalidArgument, "the address names no namespace or no workload: pick an operator from the overview")
	}
	if pod, ok := strings.CutPrefix(form.Get("workload"), "Pod/"); ok {
		req.Pods = []string{pod}
	}
	return s.report(w, r, scope, req)
}

// report analyses anew what this reader may see. A stored report would name what they may not.
func (s *site) report(w http.ResponseWriter, r *http.Request, scope *auth.Scope, req *churnv1.QueryRequest) error {
	page, err := s.analyse(r, scope, req)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Security-Policy", export.ContentSecurityPolicy())
	send(w, http.StatusOK, page)
	return nil
}

func (s *site) analyse(r *http.Request, scope *auth.Scope, req *churnv1.QueryRequest) (*bytes.Buffer, error) {
	select {
	case s.analyses <- struct{}{}:
		defer func() { <-s.analyses }()
	case <-r.Context().Done():
		return nil, history.Status(r.Context().Err())
	}
	c, err := s.History.Capture(r.Context(), scope, req)
	if err != nil {
		return nil, err
	}
	found, detail := s.Analyze(c)
	lead(found, detail, req.GetIncident())
	page := &bytes.Buffer{}
	return page, export.Write(page, export.HTML, found, detail, export.Options{})
}

// lead makes an incident's own finding the first, unless it follows from another.
func lead(r *report.Report, d *report.Detail, fingerprint string) {
	i := slices.IndexFunc(r.Findings, func(f report.Finding) bool {
		return strings.HasPrefix(fingerprint, f.Fingerprint) && f.Source == ""
	})
	if i <= 0 {
		return
	}
	toFront(r.Findings, i)
	toFront(d.Timelines, i)
	toFront(d.Manifests, i)
	for j, sample := range d.Samples {
		if sample.Finding == i {
			d.Samples[j].Finding = 0
		} else if sample.Finding != report.NoFinding && sample.Finding < i {
			d.Samples[j].Finding++
		}
	}
}

func toFront[T any](list []T, i int) {
	if i < len(list) {
		item := list[i]
		copy(list[1:], list[:i])
		list[0] = item
	}
}
