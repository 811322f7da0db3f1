package analysis

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/churnctl/churnctl/internal/extract/stacks"
	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/internal/testutil/sim"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// sampledReconcile is an operator without pprof that writes a status from lines 41 to 45 in each reconcile.
type sampledReconcile struct {
	// guilty is the line whose write changes the object. With none, another goroutine does, unseen.
	guilty int
	// skew is the watcher's clock less the node's, and jitter the mean delay of an event, in seconds.
	skew, jitter float64
}

func (s sampledReconcile) finding(t *testing.T, seed uint64) report.Finding {
	const client = " sigs.k8s.io/controller-runtime/pkg/client.(*subResourceClient).Update:1 k8s.io/client-go/rest."
	w := sim.New(t)
	w.Rand = rand.New(rand.NewPCG(seed, 1))
	p := w.Pod("op", "manager", 0.3).Reconciles("widget", "success", 30, 0.95).Requests("PUT", "200", 150)
	prof := &profile.Profile{SampleType: []*profile.ValueType{{Type: "cpu", Unit: "nanoseconds"}}, DurationNanos: int64(w.Seconds * 1e9)}
	catch := func(at, chance float64, stack string) {
		if w.Rand.Float64() > chance {
			return
		}
		sample := &profile.Sample{Value: []int64{5e5}, NumLabel: map[string][]int64{"time": {w.Nanos(at)}}}
		sim.Frames(stack, func(function string, line int) {
			id := uint64(len(prof.Function) + 1)
			prof.Function = append(prof.Function, &profile.Function{ID: id, Name: function, Filename: "op.go"})
			prof.Location = append(prof.Location, &profile.Location{ID: id, Line: []profile.Line{{Function: prof.Function[id-1], Line: int64(line)}}})
			sample.Location = slices.Insert(sample.Location, 0, prof.Location[id-1])
		})
		prof.Sample = append(prof.Sample, sample)
	}
	change := func(at float64) {
		w.Write(at+s.skew+s.jitter*w.Rand.ExpFloat64(), "Widget/a", "manager", sim.Fields{"status.checked": w.Now(at)})
	}
	for at := 0.5; at < w.Seconds-0.5; at += 0.005 {
		for line := 41; line <= 45; line++ {
			// The first line has the most samples, so elimination alone would pick it.
			catch(at, 0.1+0.02*float64(45-line), sim.Reconcile(line)+client+"(*Request).Body:1")
			at += 0.003 + 0.002*w.Rand.ExpFloat64()
			catch(at, 0.1, sim.Reconcile(line)+client+"Result.Into:1")
			if line == s.guilty {
				change(at)
			}
		}
	}
	if s.guilty == 0 {
		w.Every(30, func(_ int, at float64) { change(at) })
	}
	var data bytes.Buffer
	if err := prof.Write(&data); err != nil {
		t.Fatal(err)
	}
	records := slices.DeleteFunc(w.All(), func(r *churnv1.Record) bool { return r.GetTrace() != nil || r.GetProfile() != nil })
	r := analyse(t, append(records, &churnv1.Record{TimeUnixNano: w.Nanos(0), Target: p.Target, Signal: &churnv1.Record_Profile{
		Profile: &churnv1.Profile{Kind: churnv1.Profile_KIND_CPU, Source: churnv1.Profile_SOURCE_PERF, Pprof: data.Bytes()},
	}}))
	if len(r.Findings) == 0 || len(r.Findings[0].RootCause) == 0 {
		t.Fatalf("%+v: no call path: %s", s, r.Summary)
	}
	return r.Findings[0]
}

func lastLine(f report.Finding) int { return f.RootCause[len(f.RootCause)-1].Line }

func TestTimedSamplesSingleOutOneOfFiveWrites(t *testing.T) {
	for i, s := range []sampledReconcile{{41, 0, 0.0005}, {43, 0, 0.0005}, {45, 0, 0.0005}, {43, 0.04, 0.0005}, {44, -0.002, 0.0005}} {
		if f := s.finding(t, uint64(i)); lastLine(f) != s.guilty || len(f.Candidates) > 0 || !strings.Contains(f.Basis, "chance would give") {
			t.Errorf("%+v: line %d and %d candidates: %s", s, lastLine(f), len(f.Candidates), f.Basis)
		}
	}
}

func TestTimedSamplesRuleOutNoGuiltyWrite(t *testing.T) {
	for i, s := range []sampledReconcile{{0, 0, 0.0005}, {43, 3, 0.0005}, {43, -0.02, 0.0005}, {43, 0.3, 0.0005}, {43, -0.27, 0.0005}, {43, 0, 0.02}, {43, 0, 0.004}} {
		for seed := range uint64(3) {
			f := s.finding(t, 10*uint64(i)+seed)
			if s.guilty != 0 && lastLine(f) == s.guilty && len(f.Candidates) == 0 {
				continue
			}
			if lastLine(f) != 0 || f.Confidence == report.High || !strings.Contains(f.Basis, "cannot be told apart") || strings.Contains(f.Basis, "chance") {
				t.Errorf("%+v: points at line %d: %s", s, lastLine(f), f.Basis)
			}
			listed := slices.ContainsFunc(f.Candidates, func(c []stacks.Frame) bool { return c[len(c)-1].Line == s.guilty })
			if s.guilty != 0 && !listed {
				t.Errorf("%+v: the guilty line is no candidate: %s", s, f.Basis)
			}
		}
	}
}

func TestCallersThatCannotBeToldApartShareThePath(t *testing.T) {
	w := sim.New(t)
	p := w.Pod("op", "manager", 0.3).Reconciles("widget", "success", 12, 0.95).Requests("PUT", "200", 168).Burns(sim.Reconcile(10), 0.2)
	for line := 21; line <= 34; line++ {
		p.Burns(sim.Reconcile(line)+" example.com/op.apply:64"+sim.Update, 0.0001*float64(line))
	}
	w.Every(12, func(_ int, at float64) {
		w.Write(at, "ConfigMap/a", "manager", sim.Fields{"data.at": w.Now(at)}).Owner = "Widget/a"
	})
	r := analyse(t, slices.DeleteFunc(w.All(), noTrace))
	if answer(r) != "self-changing-value" {
		t.Fatalf("got %s: %s", answer(r), r.Summary)
	}
	for _, f := range r.Findings {
		lines := mapped(f.RootCause, func(f stacks.Frame) string { return strconv.Itoa(f.Line) })
		if !slices.Equal(lines, []string{"0", "64"}) || len(f.Candidates) != 14 || !strings.HasSuffix(f.Basis, "op.go:21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32, 33, 34") {
			t.Errorf("%s: lines %v and %d candidates: %s", f.Cause, lines, len(f.Candidates), f.Basis)
		}
	}
}
