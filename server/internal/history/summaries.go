package history

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/churnctl/churnctl/internal/analysis"
	"github.com/churnctl/churnctl/internal/analysis/capture"
	"github.com/churnctl/churnctl/internal/analysis/inventory"
	"github.com/churnctl/churnctl/internal/report"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/server/internal/auth"
	"github.com/churnctl/churnctl/server/internal/digest"
	"github.com/churnctl/churnctl/server/internal/view"
	"github.com/churnctl/churnctl/storage"
)

// Selection picks a period, and operators in it. Empty names match all.
type Selection struct {
	Cluster, Namespace string
	// Workload is spelled "Deployment/NAME", or "Pod/NAME" for a pod that has none.
	Workload     string
	Since, Until time.Time
}

func (s Selection) query() *churnv1.QueryRequest {
	return &churnv1.QueryRequest{Cluster: s.Cluster, Namespace: s.Namespace, SinceUnixNano: s.Since.UnixNano(), UntilUnixNano: s.Until.UnixNano()}
}

// Operator follows one through a period. It has no point where nothing is known.
type Operator struct {
	Cluster, Namespace, Workload string
	// Changes are those that it made, in the namespaces that the reader may see.
	Cores, Reconciles, Changes []report.Point
}

// vast is the length from which a period is cut to the time that has records. One of many years could not be surveyed, and would be read whole.
const vast = 365 * 24 * time.Hour

// eachCluster passes on a request for each cluster that a query selects and the reader may see.
func (h *History) eachCluster(scope *auth.Scope, req *churnv1.QueryRequest, do func(digest.Request) error) error {
	if err := cmp.Or(scope.Require(req.GetCluster(), req.GetNamespace()), h.checkPeriod(req)); err != nil {
		return err
	}
	clusters, span := []string{req.GetCluster()}, capture.Span{Start: req.GetSinceUnixNano(), End: req.GetUntilUnixNano()}
	if req.GetCluster() == "" {
		var err error
		if clusters, err = h.Clusters(scope); err != nil {
			return err
		}
	}
	if span.Start == 0 || span.End == 0 || span.End-span.Start > int64(vast) {
		stats, err := h.Store.Stats()
		if err != nil || stats.Newest.IsZero() {
			return Status(err)
		}
		span = capture.Span{Start: cmp.Or(span.Start, stats.Oldest.UnixNano()), End: cmp.Or(span.End, stats.Newest.UnixNano())}
		if span.End-span.Start > int64(vast) {
			span = capture.Span{Start: max(span.Start, stats.Oldest.UnixNano()), End: min(span.End, stats.Newest.UnixNano())}
		}
	}
	for _, cluster := range clusters {
		if err := do(digest.Request{Cluster: cluster, Span: span, Targets: req, Sees: scope.In(cluster).Allows}); err != nil {
			return Status(err)
		}
	}
	return scope.Err()
}

// summarize passes on what an analysis needs of one cluster.
func (h *History) summarize(ctx context.Context, scope *auth.Scope, req digest.Request, emit digest.Emit) error {
	incidents, err := h.Incidents(scope, &churnv1.ListIncidentsRequest{
		Cluster: req.Cluster, Namespace: req.Targets.GetNamespace(), Workloads: req.Targets.GetWorkloads(),
		SinceUnixNano: req.Span.Start, UntilUnixNano: req.Span.End,
	})
	if err != nil {
		return err
	}
	// The rounds have seen every minute, so a long period's report must not miss what they found.
	slices.SortStableFunc(incidents, func(a, b *churnv1.Incident) int { return cmp.Compare(b.GetPeakCores(), a.GetPeakCores()) })
	for _, in := range incidents {
		if in.GetCluster() == req.Cluster {
			req.Moments = append(req.Moments, middleOf(in, req.Span))
		}
	}
	_, err = h.Summaries.Read(ctx, req, emit)
	return err
}

// middleOf returns the middle of an incident's longest episode within a period.
func middleOf(in *churnv1.Incident, period capture.Span) (middle int64) {
	longest := int64(math.MinInt64)
	for _, e := range in.GetEpisodes() {
		start, end := max(e.GetStartUnixNano(), period.Start), min(cmp.Or(e.GetEndUnixNano(), in.GetLastSeenUnixNano()), period.End)
		if end-start > longest {
			longest, middle = end-start, start+(end-start)/2
		}
	}
	return middle
}

// Capture gathers what the reader may see of a period or of an incident's evidence. An empty cluster is the one without a name.
func (h *History) Capture(ctx context.Context, scope *auth.Scope, req *churnv1.QueryRequest) (*capture.Capture, error) {
	b := capture.NewBuilder()
	filter := view.NewFilter(scope, func(r *churnv1.Record) error {
		// Records without a time are from imports.
		if r.GetCluster() != req.GetCluster() || r.GetTimeUnixNano() == 0 {
			return nil
		}
		return b.Add(r)
	})
	var err error
	if req.GetIncident() != "" {
		err = h.evidence(scope, req, filter.Add)
	} else {
		err = h.eachCluster(scope, req, func(one digest.Request) error {
			if one.Cluster != req.GetCluster() {
				return nil
			}
			return h.summarize(ctx, scope, one, filter.Add)
		})
	}
	if err := cmp.Or(err, filter.Close(), scope.Err()); err != nil {
		return nil, Status(err)
	}
	return b.Capture(), nil
}

// Activity follows the selected operators, in steps of at least about that length.
func (h *History) Activity(ctx context.Context, scope *auth.Scope, s Selection, step time.Duration) (operators []Operator, _ error) {
	err := h.eachCluster(scope, s.query(), func(req digest.Request) error {
		table, err := h.Summaries.Activity(ctx, req, step)
		if err != nil {
			return err
		}
		// The pods' specs tell under which names the operators write.
		b := capture.NewBuilder()
		latest := min(req.Span.End, time.Now().UnixNano())
		err = h.Store.Query(ctx, &churnv1.QueryRequest{
			Cluster: storage.Only(req.Cluster), SinceUnixNano: latest, UntilUnixNano: latest, Signals: []string{"object"},
		}, func(r *churnv1.Record) error {
			if ref := r.GetObject().GetRef(); ref.GetKind() == "Pod" && req.Sees(ref.GetNamespace()) {
				return b.Add(r)
			}
			return nil
		})
		for _, c := range table.Charts(inventory.New(b.Capture().Objects)) {
			if cmp.Or(s.Namespace, c.Namespace) == c.Namespace && cmp.Or(s.Workload, c.Workload) == c.Workload {
				operators = append(operators, Operator{req.Cluster, c.Namespace, c.Workload, c.Cores, c.Reconciles, c.Changes})
			}
		}
		return err
	})
	return operators, err
}

// Client is one cluster's line in a ranking.
type Client struct {
	report.Client
	Cluster string
}

// Churn is one cluster's line in a ranking.
type Churn struct {
	report.Churn
	Cluster string
}

// Rankings returns the clients and the objects that load the API server most, of a namespace if one is selected.
func (h *History) Rankings(ctx context.Context, scope *auth.Scope, s Selection) (clients []Client, objects []Churn, _ error) {
	err := h.eachCluster(scope, s.query(), func(req digest.Request) error {
		allowed := req.Sees
		req.Sees = func(namespace string) bool { return cmp.Or(s.Namespace, namespace) == namespace && allowed(namespace) }
		b := capture.NewBuilder()
		filter := view.NewFilter(scope, func(r *churnv1.Record) error {
			if e := r.GetAudit(); e != nil && !req.Sees(e.GetObject().GetNamespace()) {
				return nil
			}
			return b.Add(r)
		})
		if err := cmp.Or(h.Summaries.Overview(ctx, req, filter.Add), filter.Close()); err != nil {
			return err
		}
		r, _ := analysis.Run(b.Capture())
		for _, c := range r.Clients {
			clients = append(clients, Client{c, req.Cluster})
		}
		for _, c := range r.Churn {
			objects = append(objects, Churn{c, req.Cluster})
		}
		return nil
	})
	load := func(c Client) float64 { return max(c.RequestsPerSecond, c.ChangesPerSecond) }
	slices.SortStableFunc(clients, func(a, b Client) int { return cmp.Compare(load(b), load(a)) })
	slices.SortStableFunc(objects, func(a, b Churn) int { return cmp.Compare(b.Changes, a.Changes) })
	return clients, objects, err
}

// singleChanges passes on an incident's evidence with the stored changes in place of its summaries.
func (h *History) singleChanges(ctx context.Context, scope *auth.Scope, req *churnv1.QueryRequest, emit digest.Emit) error {
	var cluster string
	var span capture.Span
	namespaces := map[string]bool{}
	err := h.evidence(scope, req, func(r *churnv1.Record) error {
		s := r.GetSummary()
		if s == nil {
			return emit(r)
		}
		cluster, namespaces[s.GetNamespace()] = r.GetCluster(), true
		span.Add(r.GetTimeUnixNano(), s.GetEndUnixNano()-1)
		return nil
	})
	if err != nil || len(namespaces) == 0 {
		return err
	}
	// Retention drops the oldest first, so what is missing lies before the first change that is left.
	first := span.End
	err = h.Store.Query(ctx, &churnv1.QueryRequest{
		Cluster: storage.Only(cluster), SinceUnixNano: span.Start, UntilUnixNano: span.End, Signals: []string{"change"},
	}, func(r *churnv1.Record) error {
		if r.GetChange() == nil || r.GetTimeUnixNano() == 0 || !namespaces[r.GetChange().GetObject().GetNamespace()] {
			return nil
		}
		first = min(first, r.GetTimeUnixNano())
		return emit(r)
	})
	if err != nil || first < span.End && first-span.Start < int64(time.Minute) {
		return err
	}
	return emit(&churnv1.Record{Cluster: cluster, TimeUnixNano: span.Start, Signal: &churnv1.Record_Gap{Gap: &churnv1.Gap{
		Stage: churnv1.Gap_STAGE_WATCH, EndUnixNano: first,
		Reason: "the server keeps only summaries of this incident's changes by now",
		Advice: "read it with `churnctl analyze --incident`, or on its page",
	}}})
}
