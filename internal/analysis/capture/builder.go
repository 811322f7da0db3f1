package capture

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/inventory"
	"github.com/churnctl/churnctl/internal/extract/stacks"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

type processKey struct{ namespace, pod, container string }

type objectKey struct{ kind, group, namespace, name string }

// Builder gathers records, in any order. It is not safe for concurrent use.
type Builder struct {
	// unknown counts the records whose signal a later version added.
	unknown   uint64
	c         Capture
	processes map[processKey]*Process
	objects   map[objectKey]Timed[*churnv1.Object]
	series    seriesPool
	refs      refPool
}

// NewBuilder returns an empty builder.
func NewBuilder() *Builder { return NewBuilderOn(stacks.NewTable()) }

// NewBuilderOn returns an empty builder whose stacks go into a table that others may use too.
func NewBuilderOn(table *stacks.Table) *Builder {
	return &Builder{
		c:         Capture{Stacks: table},
		processes: map[processKey]*Process{},
		objects:   map[objectKey]Timed[*churnv1.Object]{},
		series:    seriesPool{},
		refs:      refPool{},
	}
}

// Add takes one record and keeps it. A record that cannot be decoded becomes a
// gap; the only error is a record from a second cluster.
func (b *Builder) Add(r *churnv1.Record) error { return b.AddDecoded(r, nil) }

// AddDecoded is Add for a record whose profile is in the builder's table already, unless decoded is nil.
func (b *Builder) AddDecoded(r *churnv1.Record, decoded *stacks.Profile) error {
	if name := r.GetCluster(); name != "" && name != b.c.Cluster {
		if b.c.Cluster != "" {
			return fmt.Errorf("the records come from two clusters, %q and %q: pick one with --cluster-name", b.c.Cluster, name)
		}
		b.c.Cluster = name
	}
	at := r.GetTimeUnixNano()
	var err error
	switch s := r.GetSignal().(type) {
	case *churnv1.Record_Profile:
		err = b.addProfile(b.process(r), at, s.Profile, decoded)
	case *churnv1.Record_Trace:
		err = b.addTrace(b.process(r), at, s.Trace)
	case *churnv1.Record_Metrics:
		push(&b.process(r).Metrics, at, b.series.share(s.Metrics))
	case *churnv1.Record_Logs:
		p := b.process(r)
		p.Logs = append(p.Logs, s.Logs.GetLines()...)
	case *churnv1.Record_Status:
		// A status without a pod is an agent's heartbeat.
		if r.GetTarget().GetPod() != "" {
			push(&b.process(r).Statuses, at, s.Status)
		}
	case *churnv1.Record_Change:
		push(&b.c.Changes, at, b.refs.share(s.Change))
	case *churnv1.Record_Summary:
		err = b.addSummary(at, s.Summary)
	case *churnv1.Record_Stretch:
		b.addStretch(r)
	case *churnv1.Record_Audit:
		push(&b.c.Audit, at, s.Audit)
	case *churnv1.Record_Coverage:
		push(&b.c.Coverage, at, s.Coverage)
	case *churnv1.Record_Gap:
		b.c.Gaps = append(b.c.Gaps, Gap{s.Gap, at, r.GetTarget().GetPod()})
	case *churnv1.Record_Object:
		b.addObject(at, s.Object)
	case *churnv1.Record_Subject:
		b.c.Subjects = append(b.c.Subjects, inventory.KeyOf(s.Subject))
	default:
		b.unknown++
	}
	if err != nil {
		gap := &churnv1.Gap{Stage: churnv1.Gap_STAGE_READ, Count: 1, Reason: "a damaged record was skipped: " + err.Error()}
		b.c.Gaps = append(b.c.Gaps, Gap{gap, at, r.GetTarget().GetPod()})
	}
	return nil
}

func push[T any](list *[]Timed[T], at int64, v T) { *list = append(*list, Timed[T]{at, v}) }

func (b *Builder) process(r *churnv1.Record) *Process {
	t := r.GetTarget()
	key := processKey{t.GetNamespace(), t.GetPod(), t.GetContainer()}
	p := b.processes[key]
	if p == nil {
		p = &Process{Target: &churnv1.Target{Namespace: key.namespace, Pod: key.pod, Container: key.container}}
		b.processes[key] = p
	}
	p.Target.Workload = max(p.Target.Workload, t.GetWorkload())
	p.Target.Node = max(p.Target.Node, t.GetNode())
	p.Target.Image = max(p.Target.Image, t.GetImage())
	return p
}

func (b *Builder) addObject(at int64, o *churnv1.Object) {
	ref := o.GetRef()
	key := objectKey{ref.GetKind(), ref.GetGroup(), ref.GetNamespace(), ref.GetName()}
	old, ok := b.objects[key]
	if !ok || cmp.Or(cmp.Compare(at, old.At), slices.Compare(o.GetJson(), old.V.GetJson())) > 0 {
		b.objects[key] = Timed[*churnv1.Object]{at, o}
	}
}

func (b *Builder) addProfile(p *Process, at int64, in *churnv1.Profile, profile *stacks.Profile) (err error) {
	if profile == nil {
		if profile, err = b.c.Stacks.AddProfile(in.GetPprof()); err != nil {
			return err
		}
	}
	at = cmp.Or(at, profile.Start)
	switch in.GetKind() {
	case churnv1.Profile_KIND_CPU:
		if in.GetMergedCount() > 0 {
			push(&p.merged, at, profile)
		} else {
			push(&p.CPU, at, profile)
		}
		p.Sampled = p.Sampled || in.GetSource() == churnv1.Profile_SOURCE_PERF
	case churnv1.Profile_KIND_GOROUTINE:
		push(&p.Goroutines, at, profile)
	case churnv1.Profile_KIND_HEAP:
		push(&p.Heaps, at, profile)
	}
	return nil
}

func (b *Builder) addTrace(p *Process, at int64, in *churnv1.Trace) error {
	frames := make([]stacks.FrameID, len(in.GetFrames()))
	for i, f := range in.GetFrames() {
		frames[i] = b.c.Stacks.InternFrame(stacks.Frame{Function: f.GetFunction(), File: f.GetFile(), Line: int(f.GetLine())})
	}
	t := &Trace{Trace: in, IDs: make([]stacks.ID, len(in.GetStacks()))}
	for i, s := range in.GetStacks() {
		for _, f := range s.GetFrames() {
			if int(f) >= len(frames) {
				return errors.New("a trace's stack names a frame that it lacks")
			}
			t.IDs[i] = b.c.Stacks.Push(t.IDs[i], frames[f])
		}
	}
	lost := func(m *churnv1.Trace_Moment) bool { return int(m.GetStack()) >= len(t.IDs) }
	lostCall := func(c *churnv1.Trace_Call) bool { return int(c.GetStack()) >= len(t.IDs) }
	if slices.ContainsFunc(in.GetSamples(), lost) || slices.ContainsFunc(in.GetWakeups(), lost) || slices.ContainsFunc(in.GetCalls(), lostCall) {
		return errors.New("a trace's event names a stack that it lacks")
	}
	push(&p.Traces, cmp.Or(at, in.GetStartUnixNano()), t)
	return nil
}

// Capture returns what was added. The builder must not be used afterwards.
func (b *Builder) Capture() *Capture {
	for _, key := range slices.SortedFunc(maps.Keys(b.processes), func(a, b processKey) int {
		return cmp.Or(cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.pod, b.pod), cmp.Compare(a.container, b.container))
	}) {
		p := b.processes[key]
		if b.c.Overview == nil {
			p.CPU, p.merged = append(p.CPU, p.merged...), nil
		}
		b.c.Processes = append(b.c.Processes, p)
	}
	for _, key := range slices.SortedFunc(maps.Keys(b.objects), func(a, b objectKey) int {
		return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.group, b.group), cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.name, b.name))
	}) {
		b.c.Objects = append(b.c.Objects, b.objects[key].V)
	}
	if b.unknown > 0 {
		b.c.Gaps = append(b.c.Gaps, Gap{Gap: &churnv1.Gap{
			Stage: churnv1.Gap_STAGE_READ, Count: b.unknown,
			Reason: "records of a kind that this version does not know were skipped", Advice: "Upgrade churnctl to read them.",
		}})
	}
	slices.SortFunc(b.c.Subjects, inventory.Key.Compare)
	b.c.Subjects = slices.Compact(b.c.Subjects)
	b.c.routeNodeMetrics()
	b.c.order()
	if len(b.c.Changes)+len(b.c.Summaries)+len(b.c.Coverage) == 0 {
		b.c.Changes = auditedChanges(b.c.Audit)
	}
	return &b.c
}
