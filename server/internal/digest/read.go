package digest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/churnctl/churnctl/internal/analysis/capture"
	"github.com/churnctl/churnctl/internal/analysis/summary"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/storage"
)

const (
	// patience is the age from which a reader waits for a minute's summaries. Younger ones are being written anyway.
	patience = 2 * time.Minute
	// rawBudget is how many changed fields a reader goes through for a part of a minute. A change counts for two more.
	rawBudget = 40_000
)

// Request selects a period of one cluster.
type Request struct {
	// An empty Cluster is the one without a name.
	Cluster string
	// Span includes both its ends.
	Span capture.Span
	// Targets narrows the processes by its namespace, workloads and pods. It may be nil.
	Targets *churnv1.QueryRequest
	// Sees tells the namespaces whose summaries may be read. Nil sees all.
	Sees func(namespace string) bool
	// Moments are worth examining in a long period, the most important first.
	Moments []int64
	// Whole asks for all signals however long the period is, and waits for the summaries of every minute that is over.
	Whole bool
}

// Emit takes a record, and owns it.
type Emit = func(*churnv1.Record) error

// reading is one request. Its methods take spans that leave out their end.
type reading struct {
	*Keeper
	Request
	ctx context.Context
	// pending holds the marks that are left, without their versions. The stored summaries of those lack something.
	pending map[storage.Mark]bool
}

// begin brings the summaries of changes up to date, as far as the request waits for them.
func (k *Keeper) begin(ctx context.Context, req Request) (*reading, error) {
	req.Span.End = min(req.Span.End, storage.LatestMarked) + 1
	req.Span.Start = min(max(req.Span.Start, 1), req.Span.End)
	r := &reading{Keeper: k, Request: req, ctx: ctx}
	return r, r.catchUp(storage.TopicChanges)
}

func (r *reading) catchUp(topics ...storage.Topic) error {
	age := patience
	if r.Whole {
		age = grace
	}
	marks, err := r.Keeper.catchUp(r.ctx, r.Cluster, func(m storage.Mark) bool {
		return slices.Contains(topics, m.Topic) && m.Start < r.Span.End && endOf(m) > r.Span.Start && r.isOver(m, age)
	})
	r.pending = map[storage.Mark]bool{}
	for _, m := range marks {
		r.pending[periodOf(m)] = true
		if m.Topic != topicHours {
			r.pending[storage.Mark{Topic: topicHours, Start: floor(m.Start, hour)}] = true
		}
	}
	return err
}

func (r *reading) isPending(topic storage.Topic, start int64) bool {
	return r.pending[storage.Mark{Topic: topic, Start: start}]
}

// pendingIn returns, in order, the starts of a topic's pending periods that a span touches.
func (r *reading) pendingIn(topic storage.Topic, span capture.Span) (starts []int64) {
	for m := range r.pending {
		if m.Topic == topic && m.Start < span.End && endOf(m) > span.Start {
			starts = append(starts, m.Start)
		}
	}
	slices.Sort(starts)
	return starts
}

func (r *reading) sees(namespace string) bool { return r.Sees == nil || r.Sees(namespace) }

// Read passes on what an analysis of a period needs, with summaries in place of the dated changes.
// It returns the period that they cover. Where changes are too many to read for a part of a minute,
// that takes in the whole minute, or ends before a minute whose summaries are yet to be written.
func (k *Keeper) Read(ctx context.Context, req Request, emit Emit) (capture.Span, error) {
	r, err := k.begin(ctx, req)
	if err != nil {
		return req.Span, err
	}
	plan, isLong, err := r.plan()
	if isLong && err == nil {
		err = r.readLong(plan, emit)
	} else if err == nil {
		err = r.readShort(emit)
	}
	return capture.Span{Start: r.Span.Start, End: r.Span.End - 1}, err
}

func (r *reading) readShort(emit Emit) (err error) {
	if r.Span, err = r.minutes(r.Span, r.emitter(emit)); err != nil {
		return err
	}
	return r.records(r.Span, r.narrow(&churnv1.QueryRequest{WithoutSignals: summarised}), func(record *churnv1.Record) error {
		// Coverage must not vouch for a time whose changes are not there.
		if record.GetTimeUnixNano() == 0 || Clamp(record, r.Span.Start, r.Span.End-1) {
			return emit(record)
		}
		return nil
	})
}

// summarised lists the signals that are not passed on as they were stored.
var summarised = []string{"change", "summary", "stretch"}

// take gets one namespace's summary of a period.
type take = func(start int64, s *churnv1.Summary) error

func (r *reading) emitter(emit Emit) take {
	return func(start int64, s *churnv1.Summary) error {
		return emit(&churnv1.Record{Cluster: r.Cluster, TimeUnixNano: start, Signal: &churnv1.Record_Summary{Summary: s}})
	}
}

// minutes passes on a span's summaries in order of time, and returns the span that they cover.
func (r *reading) minutes(span capture.Span, to take) (capture.Span, error) {
	first, last := floor(span.Start, minute), floor(span.End-1, minute)
	irregular := r.pendingIn(storage.TopicChanges, span)
	if first < span.Start {
		irregular = append(irregular, first)
	}
	if span.End < last+minute {
		irregular = append(irregular, last)
	}
	covered, next := span, first
	for _, start := range slices.Compact(slices.Sorted(slices.Values(irregular))) {
		if err := r.storedChanges(kindChanges, capture.Span{Start: next, End: start}, to); err != nil {
			return covered, err
		}
		whole := capture.Span{Start: start, End: start + minute}
		part := capture.Span{Start: max(whole.Start, span.Start), End: min(whole.End, span.End)}
		summaries, err := r.sampleFew(part)
		switch isCrowded := errors.Is(err, errCrowded); {
		case isCrowded && !r.isPending(storage.TopicChanges, start):
			covered.Add(whole.Start, whole.End)
			next = start
			continue
		case isCrowded && start > r.Span.Start && !r.isOver(storage.Mark{Start: start}, patience):
			return capture.Span{Start: covered.Start, End: max(start, covered.Start)}, nil
		case isCrowded:
			summaries, err = r.sampleCrowd(part)
		}
		if err := cmp.Or(err, passOn(summaries, part, to)); err != nil {
			return covered, err
		}
		next = whole.End
	}
	return covered, r.storedChanges(kindChanges, capture.Span{Start: next, End: last + minute}, to)
}

func passOn(summaries summary.Namespaces, span capture.Span, to take) error {
	messages := encode(summaries, span)
	for _, namespace := range slices.Sorted(maps.Keys(messages)) {
		if err := to(span.Start, messages[namespace]); err != nil {
			return err
		}
	}
	return nil
}

var errCrowded = errors.New("too many changes to read")

// few returns the stored changes of a span, or errCrowded.
func (r *reading) few(span capture.Span, budget int) (changes []*churnv1.Record, _ error) {
	// None is decoded before all are known to fit.
	var encoded []storage.Change
	err := r.store.Changes(r.ctx, r.Cluster, span.Start, span.End, func(c storage.Change) error {
		if budget -= 2 + c.Fields(); budget < 0 {
			return errCrowded
		}
		encoded = append(encoded, c)
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, c := range encoded {
		record, err := c.Record()
		if err != nil {
			return nil, err
		}
		if r.sees(record.GetChange().GetObject().GetNamespace()) {
			changes = append(changes, record)
		}
	}
	return changes, nil
}

// Changes returns the single changes of a request's period, unless they have more fields than a budget.
func (k *Keeper) Changes(ctx context.Context, req Request, budget int) (changes []*churnv1.Record, fit bool, err error) {
	r := &reading{Keeper: k, Request: req, ctx: ctx}
	if changes, err = r.few(capture.Span{Start: req.Span.Start, End: min(req.Span.End, storage.LatestMarked) + 1}, budget); errors.Is(err, errCrowded) {
		return nil, false, nil
	}
	return changes, err == nil, err
}

// sampleFew is sample, or errCrowded.
func (r *reading) sampleFew(span capture.Span) (summary.Namespaces, error) {
	changes, err := r.few(span, rawBudget)
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(changes, func(a, b *churnv1.Record) int { return cmp.Compare(a.GetTimeUnixNano(), b.GetTimeUnixNano()) })
	return summary.Sample(func(_ func(*churnv1.ObjectRef) bool, emit func(int64, *churnv1.Change)) error {
		for _, record := range changes {
			emit(record.GetTimeUnixNano(), record.GetChange())
		}
		return nil
	})
}

// sampleCrowd is sample in its turn. A storm's minute takes too much memory for each reader to have one at once.
func (r *reading) sampleCrowd(span capture.Span) (summary.Namespaces, error) {
	end, err := r.awaitTurn(r.ctx, r.Cluster)
	if err != nil {
		return nil, err
	}
	defer end()
	return r.sample(span)
}

// narrow gives a query the request's choice of processes.
func (r *reading) narrow(q *churnv1.QueryRequest) *churnv1.QueryRequest {
	q.Namespace, q.Workloads, q.Pods = r.Targets.GetNamespace(), r.Targets.GetWorkloads(), r.Targets.GetPods()
	return q
}

// selects reports whether the request's choice of processes includes one. No target is always included.
func (r *reading) selects(t *churnv1.Target) bool {
	q := r.Targets
	named := len(q.GetWorkloads())+len(q.GetPods()) == 0 || slices.Contains(q.GetWorkloads(), t.GetWorkload()) || slices.Contains(q.GetPods(), t.GetPod())
	return t == nil || named && cmp.Or(q.GetNamespace(), t.GetNamespace()) == t.GetNamespace()
}

// records runs a query over a span of the cluster.
func (r *reading) records(span capture.Span, q *churnv1.QueryRequest, emit Emit) error {
	// To a query, zero is no bound.
	q.Cluster, q.SinceUnixNano, q.UntilUnixNano = storage.Only(r.Cluster), max(span.Start, 1), span.End-1
	if q.GetUntilUnixNano() < q.GetSinceUnixNano() {
		return nil
	}
	return r.store.Query(r.ctx, q, func(record *churnv1.Record) error {
		// The store adds a gap to any query whose records it has dropped.
		if record.GetTimeUnixNano() != 0 && !storage.Wants(q, storage.SignalOf(record)) {
			return nil
		}
		return emit(record)
	})
}

// dated is records without those that have no time.
func (r *reading) dated(span capture.Span, q *churnv1.QueryRequest, emit Emit) error {
	return r.records(span, q, func(record *churnv1.Record) error {
		if record.GetTimeUnixNano() == 0 {
			return nil
		}
		return emit(record)
	})
}

// stored decodes the parts of one kind that start in a span, and whose keys pick accepts.
func stored[M any, P interface {
	*M
	proto.Message
}](r *reading, kind string, span capture.Span, pick func(string) bool, emit func(start int64, key string, message P) error) error {
	if span.Start >= span.End {
		return nil
	}
	q := storage.DerivedQuery{Kind: kind, Cluster: r.Cluster, Since: span.Start, Until: span.End, Part: pick}
	return r.store.Derived(r.ctx, q, func(start int64, key string, value []byte) error {
		message := P(new(M))
		if err := proto.Unmarshal(value, message); err != nil {
			return fmt.Errorf("%w: a summary cannot be decoded: %w", storage.ErrDamaged, err)
		}
		return emit(start, key, message)
	})
}

func (r *reading) storedChanges(kind string, span capture.Span, to take) error {
	return stored(r, kind, span, r.Sees, func(start int64, _ string, s *churnv1.Summary) error { return to(start, s) })
}
