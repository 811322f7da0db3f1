package web

import (
	"context"
	"html/template"
	"net/http"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/internal/report/compare"
	"github.com/churnctl/churnctl/internal/report/html"
	"github.com/churnctl/churnctl/internal/report/phrase"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/server/internal/auth"
)

type operatorPage struct {
	frame
	Operator  *operator
	Charts    charts
	Incidents []*churnv1.Incident
	Releases  []release
	// Spans are those that were analysed, the earliest first. Picked tells that the user chose them.
	Spans  []report.Window
	Picked bool
	Answer answer
}

// answer is the report of one span, or the comparison of two.
type answer struct {
	// Verdict is empty if there is nothing to judge.
	Verdict report.Verdict
	Summary string
	Part    template.HTML
}

// release is a change of image, with the spans that show what it did.
type release struct {
	imageChange
	Before, After report.Window
}

func (s *site) operator(w http.ResponseWriter, r *http.Request, scope *auth.Scope) error {
	at, err := parseAddress(r, time.Now())
	if err != nil {
		return err
	}
	if at.Namespace == "" || at.Workload == "" {
		return status.Error(codes.InvalidArgument, "the address names no namespace or no workload: pick an operator from the overview")
	}
	known, err := s.survey(r.Context(), scope, at, pageColumns)
	if err != nil {
		return err
	}
	o := known.find(workload{at.Cluster, at.Namespace, at.Workload})
	switch {
	case len(known.operators) == 0:
		return status.Errorf(codes.NotFound, "the server knows no operator %.300q in the namespace %.300q: the overview lists those that it does",
			at.Workload, at.Namespace)
	case o == nil && len(known.operators) > 1:
		// The address names no cluster, and several have this workload.
		return s.overview(w, r, scope)
	case o == nil:
		o = known.operators[0]
	}
	at.Cluster = o.Cluster

	page := &operatorPage{Operator: o, Incidents: current(o.Incidents, at.Period), Spans: inOrder(at.Span, at.Other)}
	page.Picked = len(page.Spans) > 0
	if last := o.lastSeen(at.Period); !page.Picked && !last.End.IsZero() {
		// The forms count in whole seconds.
		end := last.End.Truncate(time.Second)
		at.Span, _ = overlap(report.Window{Start: end.Add(-max(s.Window, length(last).Truncate(time.Second))), End: end}, at.Period)
		page.Spans = []report.Window{at.Span}
	}
	page.frame, page.Charts = s.frame(r, scope, at, o.Name), newCharts(o, at)
	for _, change := range slices.Backward(o.imageChanges(at.Period)) {
		page.Releases = append(page.Releases, s.release(change))
	}
	page.Answer, err = s.answer(r.Context(), scope, o.workload, page.Spans)
	if status.Code(err) == codes.OutOfRange {
		// The charts stay, so that a shorter span can be picked.
		page.Answer, err = answer{Summary: sentence(status.Convert(err).Message())}, nil
	}
	if err != nil {
		return err
	}
	return render(w, http.StatusOK, "operator.tmpl", page)
}

// release takes a window from each image, and leaves out the rollout in which both ran.
func (s *site) release(change imageChange) release {
	old, current := ran(change.From), ran(change.To)
	if both, ok := overlap(old, current); ok && old.End.Before(current.End) {
		old.End, current.Start = both.Start, both.End
	}
	before, _ := overlap(old, report.Window{Start: old.End.Add(-s.Window), End: old.End})
	after, _ := overlap(current, report.Window{Start: current.Start, End: current.Start.Add(s.Window)})
	return release{change, before, after}
}

// Comparable tells whether both images ran for long enough to be named by an address.
func (r release) Comparable() bool { return min(length(r.Before), length(r.After)) >= time.Second }

func (s *site) answer(ctx context.Context, scope *auth.Scope, w workload, spans []report.Window) (answer, error) {
	if len(spans) == 0 {
		return answer{Summary: "The server holds nothing of this operator from this period."}, nil
	}
	var sides []compare.Side
	for _, span := range spans {
		side, err := s.analyseSpan(ctx, scope, w, span)
		if err != nil {
			return answer{}, err
		}
		if side.Label = spanWords(span); len(side.Report.Processes) == 0 {
			return answer{Summary: "The server holds nothing of this operator from " + side.Label + "."}, nil
		}
		sides = append(sides, side)
	}
	if len(sides) == 2 {
		diff := compare.Run(sides[0], sides[1])
		part, err := html.DiffPart(diff)
		return answer{Summary: diff.Summary, Part: part}, err
	}
	part, err := reportPart(sides[0], html.GivesVerdict)
	verdict, summary := judge(sides[0].Report, w)
	return answer{verdict, summary, part}, err
}

// judge returns the verdict on a workload itself. A report is unhealthy whoever is at fault.
func judge(r *report.Report, w workload) (report.Verdict, string) {
	var causes []string
	for _, f := range r.Findings {
		if workloadOf(w.Cluster, f.Namespace, f.Workload, f.Pod) == w {
			causes = including(causes, f.Cause)
		}
	}
	switch {
	case len(causes) > 0:
		return report.Unhealthy, w.Name + " has " + phrase.List(causes, len(causes)) + "."
	case len(r.Findings) > 0:
		return report.Inconclusive, "No fault was traced to " + w.Name + ", but it is caught up in the one below."
	}
	return r.Verdict, r.Summary
}
