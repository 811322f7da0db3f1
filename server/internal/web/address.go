package web

import (
	"net/http"
	"net/url"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/churnctl/churnctl/internal/analysis/capture"
	"github.com/churnctl/churnctl/internal/client/protocol"
	"github.com/churnctl/churnctl/internal/report"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/server/internal/history"
)

// stampLayout is how an address and a form's field spell a time, in UTC.
const stampLayout = "2006-01-02T15:04:05"

// address is all that a page shows, so that any view can be bookmarked or sent on. Its methods return
// links. They are relative, because `churnctl ui` serves the pages below a path of its own.
type address struct {
	// Root leads from the page that was asked for to the overview.
	Root                         string
	path                         string
	Cluster, Namespace, Workload string
	// Since and Until are as given, so that "6h" still ends now when the link is followed.
	Since, Until string
	Period       report.Window
	// Span is the part of the period that is analysed, and Other the part to compare it with.
	Span, Other report.Window
}

func rootOf(r *http.Request) string {
	return "./" + strings.Repeat("../", max(0, strings.Count(r.URL.EscapedPath(), "/")-1))
}

func parseAddress(r *http.Request, now time.Time) (a address, err error) {
	query := r.URL.Query()
	a = address{
		Root: rootOf(r), path: strings.TrimPrefix(r.URL.EscapedPath(), "/"),
		Cluster: query.Get("cluster"), Namespace: query.Get("namespace"), Workload: query.Get("workload"),
		Since: query.Get("since"), Until: query.Get("until"),
	}
	if a.Period, err = parseWindow(query, "since", "until", now); err != nil {
		return a, err
	}
	if a.Period.End.IsZero() {
		a.Period.End = now.UTC()
	}
	if a.Period.Start.IsZero() {
		a.Period.Start = a.Period.End.Add(-protocol.DefaultPeriod)
	}
	if !a.Period.Start.Before(a.Period.End) {
		return a, status.Error(codes.InvalidArgument, "the period starts in the future: times here are UTC")
	}
	if a.Span, err = parseSpan(query, "from", "to", now); err != nil {
		return a, err
	}
	a.Other, err = parseSpan(query, "other-from", "other-to", now)
	return a, err
}

func parseWindow(query url.Values, start, end string, now time.Time) (report.Window, error) {
	since, until, err := protocol.ParsePeriod(query.Get(start), query.Get(end), now.UTC())
	if err != nil {
		return report.Window{}, status.Errorf(codes.InvalidArgument, "%s and %s in the address: %.300v", start, end, err)
	}
	return report.Window{Start: since.UTC(), End: until.UTC()}, nil
}

func parseSpan(query url.Values, start, end string, now time.Time) (report.Window, error) {
	span, err := parseWindow(query, start, end, now)
	if err != nil || span == (report.Window{}) {
		return report.Window{}, err
	}
	if span.Start.IsZero() || length(span) < time.Second {
		return report.Window{}, status.Errorf(codes.InvalidArgument, "a span needs both %s and %s, a second or more apart", start, end)
	}
	return span, nil
}

func stamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(stampLayout)
}

// values holds what is set, but for the named parameters.
func (a address) values(except ...string) url.Values {
	query := url.Values{}
	for name, value := range map[string]string{
		"cluster": a.Cluster, "namespace": a.Namespace, "workload": a.Workload, "since": a.Since, "until": a.Until,
		"from": stamp(a.Span.Start), "to": stamp(a.Span.End), "other-from": stamp(a.Other.Start), "other-to": stamp(a.Other.End),
	} {
		if value != "" {
			query.Set(name, value)
		}
	}
	for _, name := range except {
		query.Del(name)
	}
	return query
}

// Place is what a form must send on to stay on the same cluster, namespace and workload.
func (a address) Place() url.Values { return a.WithoutSpans().values("since", "until") }

// View is Place and the period.
func (a address) View() url.Values { return a.WithoutSpans().values() }

func (a address) String() string {
	// A colon needs no escape in a query, and times are read by people.
	query := strings.ReplaceAll(a.values().Encode(), "%3A", ":")
	return strings.TrimSuffix(a.Root+a.path+"?"+query, "?")
}

// WithoutSpans is the same page with nothing picked.
func (a address) WithoutSpans() address { return a.Picking(report.Window{}, report.Window{}) }

// Picking is the same page with other spans. The second may be zero.
func (a address) Picking(span, other report.Window) address {
	a.Span, a.Other = span, other
	return a
}

// Last is the same page over a period that ends now, such as "6h".
func (a address) Last(duration string) address {
	a.Since, a.Until = duration, ""
	return a.WithoutSpans()
}

// Over is the same page over a fixed period.
func (a address) Over(period report.Window) address {
	a.Since, a.Until, a.Period = stamp(period.Start), stamp(period.End), period
	return a
}

// around is the same page over a stretch of time, with enough on either side to show how it began and ended.
func (a address) around(w report.Window) address {
	const leastMargin, longest = 10 * time.Minute, 7 * day
	margin := max(length(w)/4, leastMargin)
	period := report.Window{Start: w.Start.Add(-margin), End: w.End.Add(margin)}
	period, _ = overlap(period, report.Window{Start: period.End.Add(-longest), End: time.Now()})
	return a.Over(period)
}

// Showing is the same page with a span picked, over a period that holds it.
func (a address) Showing(span report.Window) address {
	// An address counts in whole seconds.
	span.End = span.End.Add(time.Second)
	return a.around(span).Picking(span, report.Window{})
}

// Earlier is the same page over the period that ends where this one starts.
func (a address) Earlier() address { return a.WithoutSpans().Over(preceding(a.Period)) }

// Later is the same page over the period that starts where this one ends.
func (a address) Later() address {
	return a.WithoutSpans().Over(report.Window{Start: a.Period.End, End: a.Period.End.Add(length(a.Period))})
}

// Overview is that of a cluster and a namespace, over the same period. Empty names stand for all.
func (a address) Overview(cluster, namespace string) address {
	a.path, a.Cluster, a.Namespace, a.Workload = "", cluster, namespace, ""
	return a.WithoutSpans()
}

// Rankings are those of the same cluster and namespace, over the same period.
func (a address) Rankings() address {
	a = a.Overview(a.Cluster, a.Namespace)
	a.path = "rankings"
	return a
}

// Operator is a workload's page over the same period.
func (a address) Operator(w workload) address {
	a.path, a.Cluster, a.Namespace, a.Workload = "operator", w.Cluster, w.Namespace, w.Name
	return a.WithoutSpans()
}

// Incident is an incident's page, which has a period of its own.
func (a address) Incident(cluster, fingerprint string) address {
	return address{Root: a.Root, path: "incidents/" + url.PathEscape(fingerprint), Cluster: cluster}
}

func (a address) selection() history.Selection {
	return history.Selection{Cluster: a.Cluster, Namespace: a.Namespace, Workload: a.Workload, Since: a.Period.Start, Until: a.Period.End}
}

// workload names an operator. A pod that has none is "Pod/NAME".
type workload struct{ Cluster, Namespace, Name string }

func workloadOf(cluster, namespace, name, pod string) workload {
	return workload{cluster, namespace, capture.WorkloadOrPod(name, pod)}
}

// culpritOf returns the workload that causes an incident, or nil if that is not known.
func culpritOf(in *churnv1.Incident) *workload {
	if culprit, known := capture.CulpritOf(in); known {
		return &workload{in.GetCluster(), culprit.Namespace, culprit.Workload}
	}
	return nil
}

func length(w report.Window) time.Duration { return w.End.Sub(w.Start) }

func preceding(w report.Window) report.Window {
	return report.Window{Start: w.Start.Add(-length(w)), End: w.Start}
}

// overlap returns the time that two windows share, and whether there is any. A moment counts.
func overlap(a, b report.Window) (report.Window, bool) {
	if b.Start.After(a.Start) {
		a.Start = b.Start
	}
	if b.End.Before(a.End) {
		a.End = b.End
	}
	return a, !a.End.Before(a.Start)
}
