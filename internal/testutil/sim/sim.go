// Package sim makes up captures for tests: objects that change as the API server would record it, and operators with their signals.
package sim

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

	"github.com/churnctl/churnctl/internal/analysis/convention"
	"github.com/churnctl/churnctl/internal/extract/objdiff"
	"github.com/churnctl/churnctl/internal/extract/redact"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// World is a made-up capture of 30 seconds. Times in it are seconds from its start.
type World struct {
	t       testing.TB
	Rand    *rand.Rand
	Start   time.Time
	Seconds float64
	// Namespace is that of the objects.
	Namespace string
	Records   []*churnv1.Record
	writes    []Write
	Pods      []*Pod
	// Unwatched is what the watch may not see.
	Unwatched []*churnv1.Coverage_Resource
	Census    []*churnv1.Coverage_Resource
}

// Fields are values by dotted path.
type Fields = map[string]any

// Write sets fields, given by dotted paths, of an object given as "Kind/name". A nil value removes one.
type Write struct {
	at              float64
	object, manager string
	set             Fields
	Owner           string
	Type            churnv1.Change_Type
}

// New returns an empty world.
func New(t testing.TB) *World {
	return &World{t: t, Rand: rand.New(rand.NewPCG(1, 2)), Start: time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC), Seconds: 30, Namespace: "shop"}
}

func (w *World) Nanos(at float64) int64 { return w.Start.UnixNano() + int64(at*1e9) }

// Every calls do about that many times a second, with a third of jitter, as a loop runs.
func (w *World) Every(rate float64, do func(i int, at float64)) {
	for i, at := 0, 0.01; at < w.Seconds; i, at = i+1, at+(0.7+0.6*w.Rand.Float64())/rate {
		do(i, at)
	}
}

// Tick calls do at a fixed period, as a timer does.
func (w *World) Tick(period float64, do func(i int, at float64)) {
	for i := 0; float64(i)*period < w.Seconds; i++ {
		do(i, float64(i)*period+0.01)
	}
}

func (w *World) Write(at float64, object, manager string, set Fields) *Write {
	w.writes = append(w.writes, Write{at: at, object: object, manager: manager, set: set, Type: churnv1.Change_TYPE_MODIFIED})
	return &w.writes[len(w.writes)-1]
}

// RenewLock renews a leader lock on a ConfigMap.
func (w *World) RenewLock(at float64, name, holder string) {
	lock := fmt.Sprintf(`{"holderIdentity":%q,"renewTime":%q}`, holder, w.Now(at))
	w.Write(at, "ConfigMap/"+name, holder, Fields{"metadata.annotations.control-plane.alpha.kubernetes.io/leader": lock})
}

// Renew renews a Lease.
func (w *World) Renew(at float64, name, holder string) {
	w.Write(at, "Lease/"+name, holder, Fields{"spec.renewTime": w.Now(at)})
}

func (w *World) Now(at float64) string {
	return time.Unix(0, w.Nanos(at)).UTC().Format(time.RFC3339Nano)
}

func (w *World) Object(text string) {
	o, err := objdiff.Snapshot(redact.New([]byte("key")), text, nil)
	if err != nil {
		w.t.Fatal(err)
	}
	w.Records = append(w.Records, &churnv1.Record{Signal: &churnv1.Record_Object{Object: o}})
}

// stored is an object as the API server keeps it: each field belongs to its last writer.
type stored struct {
	values  Fields
	owners  map[string]string
	stamps  map[string]string
	owner   string
	life    int
	version int
}

// steps splits a path at its dots, but not inside the key of an annotation.
func steps(path string) []string {
	if key, ok := strings.CutPrefix(path, "metadata.annotations."); ok {
		return []string{"metadata", "annotations", key}
	}
	return strings.Split(path, ".")
}

func setPath(m Fields, path []string, prefix string, value any) {
	for _, key := range path[:len(path)-1] {
		if m[prefix+key] == nil {
			m[prefix+key] = Fields{}
		}
		m = m[prefix+key].(Fields)
	}
	m[prefix+path[len(path)-1]] = value
}

func (s *stored) json(namespace, object string, rv int) []byte {
	kind, name, _ := strings.Cut(object, "/")
	meta := Fields{"name": name, "namespace": namespace, "uid": fmt.Sprint("uid-", namespace, object, s.life), "resourceVersion": strconv.Itoa(rv), "generation": s.version}
	version := "example.com/v1"
	if slices.Contains(convention.CommonKinds, kind) {
		version = "v1"
	} else if kind == "Lease" {
		version = "coordination.k8s.io/v1"
	}
	obj, sets := Fields{"apiVersion": version, "kind": kind, "metadata": meta}, map[string]Fields{}
	for path, value := range s.values {
		setPath(obj, steps(path), "", value)
		if sets[s.owners[path]] == nil {
			sets[s.owners[path]] = Fields{}
		}
		setPath(sets[s.owners[path]], steps(path), "f:", Fields{})
	}
	var managed []Fields
	for entry, set := range sets {
		manager, subresource, _ := strings.Cut(entry, " ")
		managed = append(managed, Fields{"manager": manager, "subresource": subresource, "operation": "Update", "time": s.stamps[entry], "fieldsV1": set})
	}
	slices.SortFunc(managed, func(a, b Fields) int {
		return strings.Compare(fmt.Sprint(a["manager"], a["subresource"]), fmt.Sprint(b["manager"], b["subresource"]))
	})
	meta["managedFields"] = managed
	if kind, name, ok := strings.Cut(s.owner, "/"); ok {
		meta["ownerReferences"] = []Fields{{"apiVersion": "example.com/v1", "kind": kind, "name": name, "controller": true}}
	}
	data, _ := json.Marshal(obj)
	return data
}

func (w *World) Changes() []*churnv1.Record {
	var records []*churnv1.Record
	tracker, objects := objdiff.NewTracker(redact.New([]byte("key")), 1<<30), map[string]*stored{}
	slices.SortStableFunc(w.writes, func(a, b Write) int { return int(w.Nanos(a.at) - w.Nanos(b.at)) })
	for i, wr := range w.writes {
		s := objects[wr.object]
		if s == nil || wr.Type == churnv1.Change_TYPE_ADDED {
			s = &stored{values: Fields{}, owners: map[string]string{}, stamps: map[string]string{}, life: i}
			objects[wr.object] = s
		}
		if wr.Owner != "" {
			s.owner = wr.Owner
		}
		for path, value := range wr.set {
			entry := wr.manager + " "
			if strings.HasPrefix(path, "status.") {
				entry += "status"
			} else if strings.HasPrefix(path, "spec.") {
				s.version++
			}
			if delete(s.values, path); value != nil {
				s.values[path], s.owners[path], s.stamps[entry] = value, entry, w.Now(float64(int(wr.at)))
			}
		}
		change, err := tracker.Observe(objdiff.Event{Type: wr.Type, JSON: string(s.json(w.Namespace, wr.object, i+1))})
		if err != nil {
			w.t.Fatal(err)
		}
		records = append(records, &churnv1.Record{TimeUnixNano: w.Nanos(wr.at), Signal: &churnv1.Record_Change{Change: change}})
	}
	return records
}

// Pod is an operator in a world.
type Pod struct {
	*World
	Target   *churnv1.Target
	Counters []counter
	cpu      map[string]float64
	parked   map[string]float64
	piled    map[string]func(at float64) float64
	Trace    *churnv1.Trace
	logs     []*churnv1.LogLine
}

type counter struct {
	name   string
	labels map[string]string
	value  func(at float64) float64
}

// The trace runs from traceStart for four seconds.
const TraceStart = 10

func (w *World) Pod(name, binary string, cores float64) *Pod {
	p := &Pod{World: w, Target: &churnv1.Target{Namespace: "ops", Pod: name + "-0", Container: "main", Workload: "Deployment/" + name}, cpu: map[string]float64{}}
	p.Trace = &churnv1.Trace{StartUnixNano: w.Nanos(TraceStart), DurationNano: 4e9}
	w.Pods = append(w.Pods, p)
	p.Spec(binary, "{}", "{}")
	w.Object(`{"apiVersion":"example.com/v1","kind":"Widget","metadata":{"namespace":"shop","name":"a"}}`)
	return p.Rate("process_cpu_seconds_total", cores)
}

func (p *Pod) Spec(binary, annotations, limits string) {
	p.Records = slices.DeleteFunc(p.Records, func(r *churnv1.Record) bool { return r.GetObject().GetRef().GetName() == p.Target.GetPod() })
	p.Object(fmt.Sprintf(`{"apiVersion":"v1","kind":"Pod","metadata":{"namespace":"ops","name":%q,"annotations":%s,"labels":{"app":%[1]q}},
		"spec":{"serviceAccountName":%[1]q,"containers":[{"name":"main","command":["/%[3]s"],"resources":{"limits":%[4]s}}]}}`, p.Target.GetPod(), annotations, binary, limits))
}

func (p *Pod) Metric(name string, value func(float64) float64, labels ...string) *Pod {
	c := counter{name, map[string]string{}, value}
	for i := 0; i < len(labels); i += 2 {
		c.labels[labels[i]] = labels[i+1]
	}
	p.Counters = slices.DeleteFunc(p.Counters, func(o counter) bool { return o.name == name && fmt.Sprint(o.labels) == fmt.Sprint(c.labels) })
	p.Counters = append(p.Counters, c)
	return p
}

func (p *Pod) Rate(name string, rate float64, labels ...string) *Pod {
	return p.Metric(name, func(at float64) float64 { return 100 + rate*at }, labels...)
}

func (p *Pod) Gauge(name string, value float64, labels ...string) *Pod {
	return p.Metric(name, func(float64) float64 { return value }, labels...)
}

// Aged says for how many seconds the process had run when the capture began.
func (p *Pod) Aged(seconds float64) *Pod {
	return p.Gauge("process_start_time_seconds", float64(p.Start.Unix())-seconds)
}

func (p *Pod) Reconciles(controller, result string, rate, busy float64) *Pod {
	return p.Rate("controller_runtime_reconcile_total", rate, "controller", controller, "result", result).
		Rate("controller_runtime_reconcile_time_seconds_sum", busy, "controller", controller).
		Rate("workqueue_adds_total", rate, "name", controller)
}

// Queue adds the metrics of one of client-go's work queues.
func (p *Pod) Queue(name string, rate, busy float64) *Pod {
	return p.Rate("workqueue_adds_total", rate, "name", name).Rate("workqueue_work_duration_seconds_count", rate, "name", name).
		Rate("workqueue_work_duration_seconds_sum", busy, "name", name)
}

func (p *Pod) Requests(method, code string, rate float64) *Pod {
	return p.Rate("rest_client_requests_total", rate, "method", method, "code", code)
}

// Stacks are written outermost first, as "function:line", with these for the libraries' frames.
const (
	Worker       = "sigs.k8s.io/controller-runtime/pkg/internal/controller.(*Controller[...]).processNextWorkItem:1 "
	RestCall     = " k8s.io/client-go/rest.(*Request).Do:1"
	Update       = " sigs.k8s.io/controller-runtime/pkg/client.(*client).Update:1" + RestCall
	Create       = " sigs.k8s.io/controller-runtime/pkg/client.(*client).Create:1" + RestCall
	Remove       = " sigs.k8s.io/controller-runtime/pkg/client.(*client).Delete:1" + RestCall
	UpdateStatus = " sigs.k8s.io/controller-runtime/pkg/client.(*subResourceClient).Update:1" + RestCall
	Requeue      = Worker + "sigs.k8s.io/controller-runtime/pkg/internal/controller.(*Controller[...]).reconcileHandler:1 sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue.(*priorityqueue[...]).AddWithOpts:1"
	OwnEvent     = "sigs.k8s.io/controller-runtime/pkg/handler.(*TypedEnqueueRequestForObject[...]).Update:1"
	MappedEvent  = "sigs.k8s.io/controller-runtime/pkg/handler.(*enqueueRequestsFromMapFunc[...]).Update:1"
	Collector    = "runtime.gcBgMarkWorker:1"
)

func Reconcile(line int) string {
	return fmt.Sprint(Worker, "example.com/op.(*WidgetReconciler).Reconcile:", line)
}

// Burns adds CPU samples, in cores.
func (p *Pod) Burns(stack string, cores float64) *Pod {
	p.cpu[stack] += cores
	return p
}

// Parks has a goroutine wait at a stack in each of six goroutine profiles.
func (p *Pod) Parks(stack string) *Pod {
	if p.parked == nil {
		p.parked = map[string]float64{"k8s.io/apimachinery/pkg/watch.(*StreamWatcher).receive:1 runtime.gopark:1": 1}
	}
	p.parked[stack+" runtime.gopark:1"]++
	return p
}

// Piles has so many goroutines wait at a stack, by the time of each goroutine profile.
func (p *Pod) Piles(stack string, count func(at float64) float64) *Pod {
	p.Parks("main.main:1").piled = map[string]func(float64) float64{stack + " runtime.gopark:1": count}
	return p.Metric("go_goroutines", count)
}

// Runs has a goroutine on a CPU, or ready for one, at a stack in each of the goroutine profiles.
func (p *Pod) Runs(stack string) *Pod {
	p.Parks("main.main:1").parked[stack]++
	return p
}

// Frames calls each for the frames of a stack.
func Frames(stack string, each func(function string, line int)) {
	for frame := range strings.FieldsSeq(stack) {
		function, line, _ := strings.Cut(frame, ":")
		n, _ := strconv.Atoi(line)
		each(function, n)
	}
}

func (p *Pod) traced(stack string) uint32 {
	s := &churnv1.Trace_Stack{}
	Frames(stack, func(function string, line int) {
		s.Frames = append(s.Frames, uint32(len(p.Trace.Frames)))
		p.Trace.Frames = append(p.Trace.Frames, &churnv1.Trace_Frame{Function: function, File: "op.go", Line: int32(line)})
	})
	p.Trace.Stacks = append(p.Trace.Stacks, s)
	return uint32(len(p.Trace.Stacks) - 1)
}

// Call adds a request that returns at about that time.
func (p *Pod) Call(at float64, stack string) {
	p.cpu[stack] += 0.001 / p.Seconds
	if end := int64((at - TraceStart + 0.001*p.Rand.NormFloat64()) * 1e9); end > 0 && end < 4e9 {
		p.Trace.Calls = append(p.Trace.Calls, &churnv1.Trace_Call{Stack: p.traced(stack), StartOffsetNano: end - 2e6 - p.Rand.Int64N(4e6), EndOffsetNano: end})
	}
}

// Wake adds a key to a queue at that time.
func (p *Pod) Wake(at float64, stack string) {
	if offset := int64((at - TraceStart) * 1e9); offset > 0 && offset < 4e9 {
		p.Trace.Wakeups = append(p.Trace.Wakeups, &churnv1.Trace_Moment{Stack: p.traced(stack), OffsetNano: offset})
	}
}

func (p *Pod) Log(at float64, kind churnv1.LogLine_Kind, object, text string) *churnv1.LogLine {
	objectKind, name, _ := strings.Cut(object, "/")
	p.logs = append(p.logs, &churnv1.LogLine{Kind: kind, TimeUnixNano: p.Nanos(at), ObjectKind: objectKind, Namespace: "shop", Name: name, Error: text})
	if name == "" {
		p.logs[len(p.logs)-1].Namespace = ""
	}
	return p.logs[len(p.logs)-1]
}

func (p *Pod) profile(values map[string]float64, scale float64) []byte {
	prof := &profile.Profile{SampleType: []*profile.ValueType{{Type: "cpu", Unit: "nanoseconds"}}, DurationNanos: int64(p.Seconds * 1e9)}
	for stack, value := range values {
		s := &profile.Sample{Value: []int64{int64(value * scale)}}
		Frames(stack, func(function string, line int) {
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

func (p *Pod) signals() []*churnv1.Record {
	records := []*churnv1.Record{
		{TimeUnixNano: p.Nanos(0), Signal: &churnv1.Record_Profile{Profile: &churnv1.Profile{Kind: churnv1.Profile_KIND_CPU, Pprof: p.profile(p.cpu, p.Seconds*1e9)}}},
		{TimeUnixNano: p.Nanos(TraceStart), Signal: &churnv1.Record_Trace{Trace: p.Trace}},
		{Signal: &churnv1.Record_Logs{Logs: &churnv1.Logs{Lines: p.logs}}},
	}
	for i := 0.0; i < 6 && p.parked != nil; i++ {
		for stack, count := range p.piled {
			p.parked[stack] = count(i * p.Seconds / 6)
		}
		goroutines := &churnv1.Profile{Kind: churnv1.Profile_KIND_GOROUTINE, Pprof: p.profile(p.parked, 1)}
		records = append(records, &churnv1.Record{TimeUnixNano: p.Nanos(i * p.Seconds / 6), Signal: &churnv1.Record_Profile{Profile: goroutines}})
	}
	for at := 0.0; at <= p.Seconds; at += 5 {
		m := &churnv1.Metrics{}
		for _, c := range p.Counters {
			m.Series = append(m.Series, &churnv1.Metrics_Series{Name: c.name, Labels: c.labels, Value: c.value(at)})
		}
		records = append(records, &churnv1.Record{TimeUnixNano: p.Nanos(at), Signal: &churnv1.Record_Metrics{Metrics: m}})
	}
	for _, r := range records {
		r.Target = p.Target
	}
	return records
}

func (w *World) All() []*churnv1.Record {
	coverage := &churnv1.Coverage{EndUnixNano: w.Nanos(w.Seconds), Everything: true, Unwatched: w.Unwatched, Watched: w.Census}
	records := append(slices.Concat(w.Records, w.Changes()), &churnv1.Record{TimeUnixNano: w.Nanos(0), Signal: &churnv1.Record_Coverage{Coverage: coverage}})
	for _, p := range w.Pods {
		p.Trace.WatchEvents = max(p.Trace.WatchEvents, uint32(float64(len(w.writes))*4/w.Seconds))
		records = append(records, p.signals()...)
	}
	return records
}
