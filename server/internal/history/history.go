// Package history answers readers. The gRPC API and the pages both ask it, so
// what a scope hides is decided in one place. Its errors are gRPC statuses.
package history

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/churnctl/churnctl/internal/setting"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/server/internal/auth"
	"github.com/churnctl/churnctl/server/internal/digest"
	"github.com/churnctl/churnctl/server/internal/fault"
	"github.com/churnctl/churnctl/server/internal/incident"
	"github.com/churnctl/churnctl/server/internal/roster"
	"github.com/churnctl/churnctl/server/internal/view"
	"github.com/churnctl/churnctl/storage"
)

// Store is the part of the database that is read here.
type Store interface {
	Query(context.Context, *churnv1.QueryRequest, func(*churnv1.Record) error) error
	Stats() (storage.Stats, error)
	Clusters() ([]string, error)
}

// History is all that the server knows.
type History struct {
	Store     Store
	Summaries *digest.Keeper
	Roster    *roster.Roster
	Ledger    *incident.Ledger
	// MaxSpan limits a query. Zero means no limit.
	MaxSpan time.Duration
}

// Directory lists the namespaces that have a target or an incident on record, by cluster.
func (h *History) Directory() (map[string][]string, error) {
	directory, err := h.Roster.Namespaces()
	incidents, incidentsErr := h.Ledger.List(nil)
	clusters, clustersErr := h.Store.Clusters()
	if err := cmp.Or(err, incidentsErr, clustersErr); err != nil {
		return nil, Status(err)
	}
	for _, in := range incidents {
		directory[in.GetCluster()] = append(directory[in.GetCluster()], in.GetNamespace())
	}
	for _, cluster := range clusters {
		directory[cluster] = slices.Compact(slices.Sorted(slices.Values(directory[cluster])))
	}
	return directory, nil
}

// Clusters lists the clusters of which the reader may see something. The one without a name is "".
func (h *History) Clusters(scope *auth.Scope) ([]string, error) {
	clusters, err := h.Store.Clusters()
	clusters = slices.DeleteFunc(clusters, func(cluster string) bool { return !scope.Sees(cluster) })
	return clusters, Status(cmp.Or(err, scope.Err()))
}

// Query passes the selected records to emit.
func (h *History) Query(ctx context.Context, scope *auth.Scope, req *churnv1.QueryRequest, emit func(*churnv1.Record) error) error {
	filter := view.NewFilter(scope, emit)
	var err error
	switch {
	case req.GetIncident() != "" && req.GetSummarize():
		err = h.evidence(scope, req, filter.Add)
	case req.GetIncident() != "":
		err = h.singleChanges(ctx, scope, req, filter.Add)
	case req.GetSummarize():
		err = h.eachCluster(scope, req, func(one digest.Request) error { return h.summarize(ctx, scope, one, filter.Add) })
	default:
		err = h.records(ctx, scope, req, filter.Add)
	}
	if err == nil {
		err = filter.Close()
	}
	return Status(cmp.Or(err, scope.Err()))
}

// records reads only the reader's clusters.
func (h *History) records(ctx context.Context, scope *auth.Scope, req *churnv1.QueryRequest, emit func(*churnv1.Record) error) error {
	if err := cmp.Or(scope.Require(req.GetCluster(), req.GetNamespace()), h.checkPeriod(req)); err != nil {
		return err
	}
	if req.GetCluster() != "" || scope.All() {
		return h.Store.Query(ctx, req, emit)
	}
	clusters, err := h.Clusters(scope)
	if err != nil {
		return err
	}
	for _, cluster := range clusters {
		one := &churnv1.QueryRequest{Cluster: storage.Only(cluster)}
		proto.Merge(one, req)
		if err := h.Store.Query(ctx, one, emit); err != nil {
			return err
		}
	}
	return nil
}

func (h *History) evidence(scope *auth.Scope, req *churnv1.QueryRequest, emit func(*churnv1.Record) error) error {
	in, err := h.Incident(scope, req.GetCluster(), req.GetIncident())
	if err != nil {
		return err
	}
	return h.Ledger.Evidence(in, emit)
}

// checkPeriod counts only the time for which there are records, so "everything" is fine while it is little.
func (h *History) checkPeriod(req *churnv1.QueryRequest) error {
	since, until := time.Unix(0, req.GetSinceUnixNano()), time.Unix(0, cmp.Or(req.GetUntilUnixNano(), math.MaxInt64))
	switch {
	case until.Before(since):
		return status.Errorf(codes.InvalidArgument, "the period ends (%s) before it starts (%s): swap --since and --until", stamp(until), stamp(since))
	case req.GetMergeNano() < 0:
		return status.Error(codes.InvalidArgument, "merge_nano is negative")
	case h.MaxSpan == 0 || until.Sub(since) <= h.MaxSpan:
		return nil
	}
	stats, err := h.Store.Stats()
	if err != nil {
		return err
	}
	since = slices.MaxFunc([]time.Time{since, stats.Oldest}, time.Time.Compare)
	until = slices.MinFunc([]time.Time{until, stats.Newest}, time.Time.Compare)
	if until.Sub(since) > h.MaxSpan {
		return status.Errorf(codes.OutOfRange, "the query spans the records from %s to %s, and the limit is %s: narrow it with --since and --until, or raise %s",
			stamp(since), stamp(until), h.MaxSpan, setting.Server.Name("--max-query-span"))
	}
	return nil
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// Targets returns the selected targets and, to a reader of a whole cluster, its agents.
func (h *History) Targets(scope *auth.Scope, req *churnv1.ListTargetsRequest) (*churnv1.ListTargetsResponse, error) {
	if err := scope.Require(req.GetCluster(), req.GetNamespace()); err != nil {
		return nil, err
	}
	lists, err := h.Roster.Targets(req)
	if err != nil {
		return nil, Status(err)
	}
	return view.Targets(scope, lists), scope.Err()
}

// ImagePeriods returns the selected periods.
func (h *History) ImagePeriods(scope *auth.Scope, req *churnv1.ListImagesRequest) (*churnv1.ListImagesResponse, error) {
	if err := scope.Require(req.GetCluster(), req.GetNamespace()); err != nil {
		return nil, err
	}
	out, err := h.Roster.Images(req)
	if err != nil {
		return nil, Status(err)
	}
	out.Periods = slices.DeleteFunc(out.GetPeriods(), func(p *churnv1.ImagePeriod) bool {
		return !scope.In(p.GetCluster()).Allows(p.GetNamespace())
	})
	return out, scope.Err()
}

// Incidents returns the selected incidents, open ones first.
func (h *History) Incidents(scope *auth.Scope, req *churnv1.ListIncidentsRequest) ([]*churnv1.Incident, error) {
	if err := scope.Require(req.GetCluster(), req.GetNamespace()); err != nil {
		return nil, err
	}
	incidents, err := h.Ledger.List(req)
	if err != nil {
		return nil, Status(err)
	}
	var out []*churnv1.Incident
	for _, in := range incidents {
		if in = view.Incident(scope.In(in.GetCluster()), in); in != nil {
			out = append(out, in)
		}
	}
	return out, scope.Err()
}

// Faults groups the incidents that several clusters have in common.
func (h *History) Faults(scope *auth.Scope, incidents []*churnv1.Incident) ([]*churnv1.Fault, error) {
	if !slices.ContainsFunc(incidents, func(in *churnv1.Incident) bool { return in.GetCluster() != incidents[0].GetCluster() }) {
		return nil, nil
	}
	all, err := h.Incidents(scope, nil)
	if err != nil {
		return nil, err
	}
	return fault.Group(incidents, all, func(cluster string) ([]*churnv1.ImagePeriod, error) {
		reply, err := h.ImagePeriods(scope, &churnv1.ListImagesRequest{Cluster: cluster})
		return reply.GetPeriods(), err
	})
}

// Incident finds one by the start of its fingerprint, in a cluster or in any. One outside the scope does not exist.
func (h *History) Incident(scope *auth.Scope, cluster, prefix string) (*churnv1.Incident, error) {
	if prefix == "" {
		return nil, status.Error(codes.InvalidArgument, "no fingerprint was given: churnctl incidents lists them")
	}
	found, err := h.Incidents(scope, &churnv1.ListIncidentsRequest{Cluster: cluster})
	found = slices.DeleteFunc(found, func(in *churnv1.Incident) bool { return !strings.HasPrefix(in.GetFingerprint(), prefix) })
	exact := slices.IndexFunc(found, func(in *churnv1.Incident) bool { return in.GetFingerprint() == prefix })
	switch {
	case err != nil:
		return nil, err
	case exact >= 0:
		return found[exact], nil
	case len(found) == 0 && cluster != "":
		return nil, status.Errorf(codes.NotFound, "no incident in your namespaces of cluster %q has the fingerprint %.64q: churnctl incidents lists them", cluster, prefix)
	case len(found) == 0:
		return nil, status.Errorf(codes.NotFound, "no incident in your namespaces has the fingerprint %.64q: churnctl incidents lists them", prefix)
	case len(found) > 1:
		return nil, status.Errorf(codes.InvalidArgument, "%d fingerprints start with %q: give more of it", len(found), prefix)
	}
	return found[0], nil
}

// Status gives an error of the store its gRPC code.
func Status(err error) error {
	if _, ok := status.FromError(err); ok {
		return err
	}
	switch {
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return status.FromContextError(err).Err()
	case errors.Is(err, storage.ErrInvalid):
		return status.Error(codes.InvalidArgument, err.Error())
	case errors.Is(err, incident.ErrGone):
		return status.Error(codes.NotFound, err.Error())
	case errors.Is(err, storage.ErrUnavailable):
		return status.Error(codes.Unavailable, err.Error())
	case errors.Is(err, storage.ErrFull):
		return status.Errorf(codes.ResourceExhausted, "%v; enlarge the server's volume, or set %s below what the volume holds", err, setting.Server.Name("--retention-size"))
	case errors.Is(err, storage.ErrDamaged):
		return status.Errorf(codes.DataLoss, "%v; stop the server and run churn-server check", err)
	}
	return status.Errorf(codes.Internal, "the database failed: %v", err)
}
