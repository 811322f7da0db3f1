package analysis

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/pprof/profile"

	"github.com/churnctl/churnctl/internal/analysis/capture"
	"github.com/churnctl/churnctl/internal/extract/objdiff"
	"github.com/churnctl/churnctl/internal/extract/redact"
	"github.com/churnctl/churnctl/internal/report"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// A world is a made-up capture of 30 seconds. Times in it are seconds from its start.
type world struct {
	t       testing.TB
	rand    *rand.Rand
	start   time.Time
	seconds float64
	records []*churnv1.Record
	writes  []write
	pods    []*pod
	// unwatched is what the watch may not see.
	unwatched []*churnv1.Coverage_Resource
	census    []*churnv1.Coverage_Resource
}

type fields = map[string]any

// write sets fields, given by dotted paths, of an object given as "Kind/name". A nil value removes one.
type write struct {
	at              float64
	object, manager string
	set             fields
	owner           string
	kind            churnv1.Change_Type
}

func newWorld(t testing.TB) *world {
	return &world{t: t, rand: rand.New(rand.NewPCG(1, 2)), start: time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC), seconds: 30}
}

func (w *world) nanos(at float64) int64 { return w.start.UnixNano() + int64(at*1e9) }

// every calls do about that many times a second, with a third of jitter, as a loop runs.
func (w *world) every(rate float64, do func(i int, at float64)) {
	for i, at := 0, 0.01; at < w.seconds; i, at = i+1, at+(0.7+0.6*w.rand.Float64())/rate {
		do(i, at)
	}
}

// tick calls do at a fixed period, as a timer does.
func (w *world) tick(period float64, do func(i int, at float64)) {
	for i := 0; float64(i)*period < w.seconds; i++ {
		do(i, float64(i)*period+0.01)
	}
}

func (w *world) write(at float64, object, manager string, set fields) *write {
	w.writes = append(w.writes, write{at: at, object: object, manager: manager, set: set, kind: churnv1.Change_TYPE_MODIFIED})
	return &w.writes[len(w.writes)-1]
}

func (w *world) now(at float64) string {
	return time.Unix(0, w.nanos(at)).UTC().Format(time.RFC3339Nano)
}

func (w *world) object(text string) {
	o, err := objdiff.Snapshot(redact.New([]byte("key")), text, nil)
	if err != nil {
		w.t.Fatal(err)
	}
	w.records = append(w.records, &churnv1.Record{Signal: &churnv1.Record_Object{Object: o}})
}

// stored is an object as the API server keeps it: each field belongs to its last writer.
type stored struct {
	values  fields
	owners  map[string]string
	stamps  map[string]string
	owner   string
	life    int
	version int
}

func setPath(m fields, path []string, prefix string, value any) {
	for _, key := range path[:len(path)-1] {
		if m[prefix+key] == nil {
			m[prefix+key] = fields{}
		}
		m = m[prefix+key].(fields)
	}
	m[prefix+path[len(path)-1]] = value
}

func (s *stored) json(object string, rv int) []byte {
	kind, name, _ := strings.Cut(object, "/")
	meta := fields{"name": name, "namespace": "shop", "uid": fmt.Sprint("uid-", object, s.life), "resourceVersion": strconv.Itoa(rv), "generation": s.version}
	obj, sets := fields{"apiVersion": "example.com/v1", "kind": kind, "metadata": meta}, map[string]fields{}
	for path, value := range s.values {
		setPath(obj, strings.Split(path, "."), "", value)
		if sets[s.owners[path]] == nil {
			sets[s.owners[path]] = fields{}
		}
		setPath(sets[s.owners[path]], strings.Split(path, "."), "f:", fields{})
	}
	var managed []fields
	for entry, set := range sets {
		manager, subresource, _ := strings.Cut(entry, " ")
		managed = append(managed, fields{"manager": manager, "subresource": subresource, "operation": "Update", "time": s.stamps[entry], "fieldsV1": set})
	}
	slices.SortFunc(managed, func(a, b fields) int {
		return strings.Compare(fmt.Sprint(a["manager"], a["subresource"]), fmt.Sprint(b["manager"], b["subresource"]))
	})
	meta["managedFields"] = managed
	if kind, name, ok := strings.Cut(s.owner, "/"); ok {
		meta["ownerReferences"] = []fields{{"apiVersion": "example.com/v1", "kind": kind, "name": name, "controller": true}}
	}
	data, _ := json.Marshal(obj)
	return data
}

func (w *world) changes() []*churnv1.Record {
	var records []*churnv1.Record
	tracker, objects := objdiff.NewTracker(redact.New([]byte("key")), 1<<30), map[string]*stored{}
	slices.SortStableFunc(w.writes, func(a, b write) int { return int(w.nanos(a.at) - w.nanos(b.at)) })
	for i, wr := range w.writes {
		s := objects[wr.object]
		if s == nil || wr.kind == churnv1.Change_TYPE_ADDED {
			s = &stored{values: fields{}, owners: map[string]string{}, stamps: map[string]string{}, life: i}
			objects[wr.object] = s
		}
		if wr.owner != "" {
			s.owner = wr.owner
		}
		for path, value := range wr.set {
			entry := wr.manager + " "
			if strings.HasPrefix(path, "status.") {
				entry += "status"
			} else if strings.HasPrefix(path, "spec.") {
				s.version++
			}
			if delete(s.values, path); value != nil {
				s.values[path], s.owners[path], s.stamps[entry] = value, entry, w.now(float64(int(wr.at)))
			}
		}
		change, err := tracker.Observe(objdiff.Event{Type: wr.kind, JSON: string(s.json(wr.object, i+1))})
		if err != nil {
			w.t.Fatal(err)
		}
		records = append(records, &churnv1.Record{TimeUnixNano: w.nanos(wr.at), Signal: &churnv1.Record_Change{Change: change}})
	}
	return records
}

// A pod is an operator in a world.
type pod struct {
	*world
	target   *churnv1.Target
	counters []counter
	cpu      map[string]float64
	trace    *churnv1.Trace
	logs     []*churnv1.LogLine
}

type counter struct {
	name   string
	labels map[string]string
	value  func(at float64) float64
}

// The trace runs from traceStart for four seconds.
const traceStart = 10

func (w *world) pod(name, binary string, cores float64) *pod {
	p := &pod{world: w, target: &churnv1.Target{Namespace: "ops", Pod: name + "-0", Container: "main", Workload: "Deployment/" + name}, cpu: map[string]float64{}}
	p.trace = &churnv1.Trace{StartUnixNano: w.nanos(traceStart), DurationNano: 4e9}
	w.pods = append(w.pods, p)
	p.spec(binary, "{}", "{}")
	w.object(`{"apiVersion":"example.com/v1","kind":"Widget","metadata":{"namespace":"shop","name":"a"}}`)
	return p.rate("process_cpu_seconds_total", cores)
}

func (p *pod) spec(binary, annotations, limits string) {
	p.records = slices.DeleteFunc(p.records, func(r *churnv1.Record) bool { return r.GetObject().GetRef().GetName() == p.target.GetPod() })
	p.object(fmt.Sprintf(`{"apiVersion":"v1","kind":"Pod","metadata":{"namespace":"ops","name":%q,"annotations":%s,"labels":{"app":%[1]q}},
		"spec":{"serviceAccountName":%[1]q,"containers":[{"name":"main","command":["/%[3]s"],"resources":{"limits":%[4]s}}]}}`, p.target.GetPod(), annotations, binary, limits))
}

func (p *pod) metric(name string, value func(float64) float64, labels ...string) *pod {
	c := counter{name, map[string]string{}, value}
	for i := 0; i < len(labels); i += 2 {
		c.labels[labels[i]] = labels[i+1]
	}
	p.counters = slices.DeleteFunc(p.counters, func(o counter) bool { return o.name == name && fmt.Sprint(o.labels) == fmt.Sprint(c.labels) })
	p.counters = append(p.counters, c)
	return p
}

func (p *pod) rate(name string, rate float64, labels ...string) *pod {
	return p.metric(name, func(at float64) float64 { return 100 + rate*at }, labels...)
}

func (p *pod) gauge(name string, value float64, labels ...string) *pod {
	return p.metric(name, func(float64) float64 { return value }, labels...)
}

func (p *pod) passes(controller, result string, rate, busy float64) *pod {
	return p.rate("controller_runtime_reconcile_total", rate, "controller", controller, "result", result).
		rate("controller_runtime_reconcile_time_seconds_sum", busy, "controller", controller).
		rate("workqueue_adds_total", rate, "name", controller)
}

func (p *pod) requests(method, code string, rate float64) *pod {
	return p.rate("rest_client_requests_total", rate, "method", method, "code", code)
}

// Stacks are written outermost first, as "function:line", with these for the libraries' frames.
const (
	worker       = "sigs.k8s.io/controller-runtime/pkg/internal/controller.(*Controller[...]).processNextWorkItem:1 "
	restCall     = " k8s.io/client-go/rest.(*Request).Do:1"
	update       = " sigs.k8s.io/controller-runtime/pkg/client.(*client).Update:1" + restCall
	create       = " sigs.k8s.io/controller-runtime/pkg/client.(*client).Create:1" + restCall
	remove       = " sigs.k8s.io/controller-runtime/pkg/client.(*client).Delete:1" + restCall
	updateStatus = " sigs.k8s.io/controller-runtime/pkg/client.(*subResourceClient).Update:1" + restCall
	requeue      = worker + "sigs.k8s.io/controller-runtime/pkg/internal/controller.(*Controller[...]).reconcileHandler:1 sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue.(*priorityqueue[...]).AddWithOpts:1"
	ownEvent     = "sigs.k8s.io/controller-runtime/pkg/handler.(*TypedEnqueueRequestForObject[...]).Update:1"
	mappedEvent  = "sigs.k8s.io/controller-runtime/pkg/handler.(*enqueueRequestsFromMapFunc[...]).Update:1"
	collector    = "runtime.gcBgMarkWorker:1"
)

func reconcile(line int) string {
	return fmt.Sprint(worker, "example.com/op.(*WidgetReconciler).Reconcile:", line)
}

// burns adds CPU samples, in cores.
func (p *pod) burns(stack string, cores float64) *pod {
	p.cpu[stack] += cores
	return p
}

func frames(stack string, each func(function string, line int)) {
	for frame := range strings.FieldsSeq(stack) {
		function, line, _ := strings.Cut(frame, ":")
		n, _ := strconv.Atoi(line)
		each(function, n)
	}
}

func (p *pod) traced(stack string) uint32 {
	s := &churnv1.Trace_Stack{}
	frames(stack, func(function string, line int) {
		s.Frames = append(s.Frames, uint32(len(p.trace.Frames)))
		p.trace.Frames = append(p.trace.Frames, &churnv1.Trace_Frame{Function: function, File: "op.go", Line: int32(line)})
	})
	p.trace.Stacks = append(p.trace.Stacks, s)
	return uint32(len(p.trace.Stacks) - 1)
}

// call adds a request that returns at about that time.
func (p *pod) call(at float64, stack string) {
	p.cpu[stack] += 0.001 / p.seconds
	if end := int64((at - traceStart + 0.001*p.rand.NormFloat64()) * 1e9); end > 0 && end < 4e9 {
		p.trace.Calls = append(p.trace.Calls, &churnv1.Trace_Call{Stack: p.traced(stack), StartOffsetNano: end - 2e6 - p.rand.Int64N(4e6), EndOffsetNano: end})
	}
}

// wake adds a key to a queue at that time.
func (p *pod) wake(at float64, stack string) {
	if offset := int64((at - traceStart) * 1e9); offset > 0 && offset < 4e9 {
		p.trace.Wakeups = append(p.trace.Wakeups, &churnv1.Trace_Moment{Stack: p.traced(stack), OffsetNano: offset})
	}
}

func (p *pod) log(at float64, kind churnv1.LogLine_Kind, object, text string) *churnv1.LogLine {
	objectKind, name, _ := strings.Cut(object, "/")
	p.logs = append(p.logs, &churnv1.LogLine{Kind: kind, TimeUnixNano: p.nanos(at), ObjectKind: objectKind, Namespace: "shop", Name: name, Error: text})
	return p.logs[len(p.logs)-1]
}

func (p *pod) cpuProfile() []byte {
	prof := &profile.Profile{SampleType: []*profile.ValueType{{Type: "cpu", Unit: "nanoseconds"}}, DurationNanos: int64(p.seconds * 1e9)}
	for stack, cores := range p.cpu {
		s := &profile.Sample{Value: []int64{int64(cores * p.seconds * 1e9)}}
		frames(stack, func(function string, line int) {
			id := uint64(len(prof.Function) + 1)
			prof.Function = append(prof.Function, &profile.Function{ID: id, Name: function, Filename: "op.go"})
			prof.Location = append(prof.Location, &profile.Location{ID: id, Line: []profile.Line{{Function: prof.Function[id-1], Line: int64(line)}}})
			s.Location = slices.Insert(s.Location, 0, prof.Location[id-1])
		})
		prof.Sample = append(prof.Sample, s)
	}
	var b bytes.Buffer
	if err := prof.Write(&b); err != nil {
		p.t.Fatal(err)
	}
	return b.Bytes()
}

func (p *pod) signals() []*churnv1.Record {
	records := []*churnv1.Record{
		{TimeUnixNano: p.nanos(0), Signal: &churnv1.Record_Profile{Profile: &churnv1.Profile{Kind: churnv1.Profile_KIND_CPU, Pprof: p.cpuProfile()}}},
		{TimeUnixNano: p.nanos(traceStart), Signal: &churnv1.Record_Trace{Trace: p.trace}},
		{Signal: &churnv1.Record_Logs{Logs: &churnv1.Logs{Lines: p.logs}}},
	}
	for at := 0.0; at <= p.seconds; at += 5 {
		m := &churnv1.Metrics{}
		for _, c := range p.counters {
			m.Series = append(m.Series, &churnv1.Metrics_Series{Name: c.name, Labels: c.labels, Value: c.value(at)})
		}
		records = append(records, &churnv1.Record{TimeUnixNano: p.nanos(at), Signal: &churnv1.Record_Metrics{Metrics: m}})
	}
	for _, r := range records {
		r.Target = p.target
	}
	return records
}

func (w *world) all() []*churnv1.Record {
	coverage := &churnv1.Coverage{EndUnixNano: w.nanos(w.seconds), Everything: true, Unwatched: w.unwatched, Watched: w.census}
	records := append(slices.Concat(w.records, w.changes()), &churnv1.Record{TimeUnixNano: w.nanos(0), Signal: &churnv1.Record_Coverage{Coverage: coverage}})
	for _, p := range w.pods {
		p.trace.WatchEvents = max(p.trace.WatchEvents, uint32(float64(len(w.writes))*4/w.seconds))
		records = append(records, p.signals()...)
	}
	return records
}

func analyse(t testing.TB, records []*churnv1.Record) *report.Report {
	t.Helper()
	b := capture.NewBuilder()
	for _, r := range records {
		if err := b.Add(r); err != nil {
			t.Fatal(err)
		}
	}
	r, _ := Run(b.Capture())
	return r
}
