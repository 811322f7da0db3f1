package storage

import (
	"context"
	"slices"
	"time"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// Derivations keeps what the server works out from records, and which of that
// work is still to do. Both are dropped once no record of their time is left.
// Two servers may do the same work at once.
type Derivations interface {
	// Marks returns a topic's marks, by cluster and start. If clusters are given, it reads only theirs.
	Marks(ctx context.Context, topic Topic, clusters ...string) ([]Mark, error)
	// Settle applies settlements durably, each whole or not at all.
	Settle(ctx context.Context, settlements ...Settlement) error
	// Derived passes the selected parts to emit, by start and key. Neither a
	// slow emit nor a slow DerivedQuery.Part holds up anybody.
	Derived(ctx context.Context, q DerivedQuery, emit func(start int64, key string, value []byte) error) error
}

// Topic is a sort of work. Append marks the topics below, and Settle any other.
type Topic string

const (
	// TopicChanges is marked by changes.
	TopicChanges Topic = "changes"
	// TopicUsage is marked by metrics and traces, and by coverage and gaps.
	TopicUsage Topic = "usage"
	// TopicAnalysis is marked by changes, metrics and profiles, unless they are an import of the past.
	TopicAnalysis Topic = "analysis"
)

// Mark says that a cluster has records which a topic's work has yet to take in.
type Mark struct {
	Topic   Topic
	Cluster string
	// Start is that of the records' minute, or of a longer period, in Unix nanoseconds.
	Start int64
	// Version is the store's. Each time that a mark is set, it gets one that it never had.
	Version uint64
}

// Derived is a value that was worked out from the records of Start up to End.
type Derived struct {
	Kind, Cluster string
	Start, End    int64
	// Parts can be read one by one. A key may be empty.
	Parts map[string][]byte
}

// Settlement is the outcome of a mark's work. If the mark is gone, another
// server has done that work on the same records or more, and nothing is applied.
type Settlement struct {
	// Done is removed, unless it has been set again since it was read.
	Done Mark
	// Put replaces all parts of the values that have the same kind, cluster and start.
	Put []Derived
	// Next are set.
	Next []Mark
}

// DerivedQuery selects the values that start from Since up to Until.
type DerivedQuery struct {
	// An empty Cluster is the one without a name.
	Kind, Cluster string
	Since, Until  int64
	// Part picks the keys whose values are read. Nil picks all.
	Part func(key string) bool
}

const (
	// recentImport is the age up to which an imported record tells of the present.
	recentImport = 10 * time.Minute
	// LatestMarked is the last time that gets a mark. It leaves room to add a period.
	LatestMarked = int64(1<<63 - 1<<56)
)

// MarksOf returns the marks that a store sets in the same commit as a batch, without their versions.
func MarksOf(req *churnv1.IngestRequest, now time.Time) []Mark {
	var marks []Mark
	seen := map[Mark]bool{}
	add := func(topic Topic, cluster string, at int64) {
		m := Mark{Topic: topic, Cluster: cluster, Start: MarkStart(at)}
		if at > 0 && at <= LatestMarked && !seen[m] {
			seen[m], marks = true, append(marks, m)
		}
	}
	for _, r := range req.GetRecords() {
		at := r.GetTimeUnixNano()
		for _, topic := range TopicsOf(SignalOf(r)) {
			isHistory := req.GetImported() && now.Sub(time.Unix(0, at)) > recentImport
			if topic != TopicAnalysis || !isHistory {
				add(topic, r.GetCluster(), at)
			}
		}
		if c := r.GetCoverage(); c != nil && at != 0 {
			add(TopicUsage, r.GetCluster(), c.GetEndUnixNano())
		}
	}
	return marks
}

// MarkStart returns the start of the mark that a record of a positive time sets.
func MarkStart(at int64) int64 { return at - at%int64(time.Minute) }

var topics = map[string][]Topic{
	"change":   {TopicChanges, TopicAnalysis},
	"metrics":  {TopicUsage, TopicAnalysis},
	"profile":  {TopicAnalysis},
	"trace":    {TopicUsage},
	"coverage": {TopicUsage},
	"gap":      {TopicUsage},
}

// TopicsOf returns the topics that a signal marks.
func TopicsOf(signal string) []Topic { return topics[signal] }

var signals = (*churnv1.Record)(nil).ProtoReflect().Descriptor().Oneofs().ByName("signal")

// SignalOf returns the name of a record's signal, or nothing if a later release added it.
func SignalOf(r *churnv1.Record) string {
	if field := r.ProtoReflect().WhichOneof(signals); field != nil {
		return string(field.Name())
	}
	return ""
}

// These can stand among the signals that a query leaves out.
const (
	// Snapshots are the profiles that are not of CPU time.
	Snapshots = "snapshot"
	// RareStacks are those beyond the [MostStacks] of a merged profile. Their time goes to a neighbour in the
	// flame graph, so the total stays, and no frame of that is off by more than one part in MostStacks.
	RareStacks = "rare-stack"
	MostStacks = 5000
)

// Wants reports whether a query selects the dated records of a signal, by its name.
func Wants(req *churnv1.QueryRequest, signal string) bool {
	listed := len(req.GetSignals()) == 0 || slices.Contains(req.GetSignals(), signal)
	return listed && !slices.Contains(req.GetWithoutSignals(), signal)
}
