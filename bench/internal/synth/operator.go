package synth

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/google/pprof/profile"
)

// Operator has profiles of the shape that a large real operator's have: some ten thousand places in the
// code, of which each profile names a part, and deep stacks, of which more than half are new each time.
type Operator struct {
	random    *rand.Rand
	functions []*function
}

type function struct {
	*profile.Function
	// callees are called from the function's first lines, and the others do work of their own.
	callees []*function
	lines   [12]*profile.Location
}

// layers are the packages that a stack passes through, from the reconciler down.
var layers = []string{
	"example.com/operator/controllers", "example.com/operator/render", "sigs.k8s.io/controller-runtime/pkg/client",
	"k8s.io/client-go/rest", "k8s.io/apimachinery/pkg/runtime/serializer", "encoding/json", "reflect", "runtime",
}

// NewOperator returns the same operator each time.
func NewOperator() *Operator {
	const functions, reach, popular = 5000, 200, 64
	o := &Operator{random: rand.New(rand.NewPCG(1, 0))}
	words := strings.Fields("Get List Decode Encode Convert Value Object Status Field Owner Deep Copy Into Sync Check Next Cache Index")
	word := func() string { return words[o.random.IntN(len(words))] }
	for i := range functions {
		pkg, receiver := layers[i*len(layers)/functions], word()+word()
		name, file := fmt.Sprintf("%s.(*%s).%s%s", pkg, receiver, word(), word()), "/src/"+pkg+"/"+strings.ToLower(receiver)+".go"
		if i < len(reconcile) {
			name, file = reconcile[i], "controller.go"
		}
		f := &function{Function: &profile.Function{ID: uint64(i + 1), Name: name, SystemName: name, Filename: file}}
		address, line := uint64(0x400000+i<<10), o.random.Int64N(900)
		for j := range f.lines {
			address, line = address+1+o.random.Uint64N(80), line+1+o.random.Int64N(6)
			f.lines[j] = &profile.Location{ID: address, Address: address, Line: []profile.Line{{Function: f.Function, Line: line}}}
		}
		o.functions = append(o.functions, f)
	}
	for i, f := range o.functions {
		if i+1 < len(reconcile) {
			f.callees = o.functions[i+1:][:1]
			continue
		}
		// Most functions call one other, and a few are called from everywhere.
		for range 1 + o.random.IntN(3)*o.random.IntN(3) {
			callee := i + 1 + o.random.IntN(reach)
			if o.random.IntN(6) == 0 {
				callee += popular - callee%popular
			}
			if callee < functions {
				f.callees = append(f.callees, o.functions[callee])
			}
		}
	}
	return o
}

// skewed returns a number below n, mostly 0.
func (o *Operator) skewed(n int) int {
	if o.random.IntN(6) > 0 {
		return 0
	}
	return o.random.IntN(n)
}

func (o *Operator) stack() (stack []*profile.Location) {
	f := o.functions[0]
	for len(f.callees) > 0 && (len(stack) < 16 || o.random.IntN(24) > 0) {
		i := o.skewed(len(f.callees))
		stack, f = append(stack, f.lines[i]), f.callees[i]
	}
	stack = append(stack, f.lines[len(f.callees)+o.skewed(len(f.lines)-len(f.callees))])
	slices.Reverse(stack)
	return stack
}

// CPU returns ten seconds with that many samples, not compressed.
func (o *Operator) CPU(samples int) []byte {
	cpu := &profile.ValueType{Type: "cpu", Unit: "nanoseconds"}
	return o.profile(&profile.Profile{
		SampleType: []*profile.ValueType{{Type: "samples", Unit: "count"}, cpu}, PeriodType: cpu, Period: 1e7, DurationNanos: 1e10,
	}, samples, 1, 1e7)
}

// Goroutines returns a goroutine profile, not compressed.
func (o *Operator) Goroutines() []byte {
	count := &profile.ValueType{Type: "goroutine", Unit: "count"}
	return o.profile(&profile.Profile{SampleType: []*profile.ValueType{count}, PeriodType: count, Period: 1}, 15, 1)
}

func (o *Operator) profile(p *profile.Profile, samples int, values ...int64) []byte {
	p.Mapping = []*profile.Mapping{{ID: 1, Start: 0x400000, Limit: 0x2000000, File: "/manager", HasFunctions: true}}
	for range samples {
		stack := o.stack()
		for _, l := range stack {
			l.Mapping = p.Mapping[0]
		}
		p.Sample = append(p.Sample, &profile.Sample{Location: stack, Value: values})
	}
	// Compact lists the symbols that the samples use.
	var out bytes.Buffer
	_ = p.Compact().WriteUncompressed(&out) // A buffer takes every write.
	return out.Bytes()
}

// MetricsPage returns the reply of an operator with that many controllers, which has run that long at that many cores.
func MetricsPage(controllers int, age time.Duration, cores float64) []byte {
	used := cores * age.Seconds()
	page := fmt.Appendf(nil, "# TYPE process_cpu_seconds_total counter\nprocess_cpu_seconds_total %g\n", used)
	page = append(page, "# TYPE controller_runtime_reconcile_total counter\n"...)
	for c := range controllers {
		page = fmt.Appendf(page, "controller_runtime_reconcile_total{controller=\"widget%d\",result=\"success\"} %.0f\n", c, 20*used)
	}
	for _, name := range []string{"controller_runtime_reconcile_time", "workqueue_queue_duration", "workqueue_work_duration"} {
		page = fmt.Appendf(page, "# TYPE %s_seconds histogram\n", name)
		for c := range controllers {
			labels := fmt.Sprintf(`controller="widget%d",name="widget%[1]d"`, c)
			for bucket := range 30 {
				page = fmt.Appendf(page, "%s_seconds_bucket{%s,le=\"%d\"} %.0f\n", name, labels, bucket, 20*used)
			}
			page = fmt.Appendf(page, "%s_seconds_sum{%s} %g\n", name, labels, used)
			page = fmt.Appendf(page, "%s_seconds_count{%s} %.0f\n", name, labels, 20*used)
		}
	}
	return page
}
