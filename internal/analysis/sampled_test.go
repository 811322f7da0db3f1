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
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// sampledPass is an operator without pprof that writes a status from lines 41 to 45 in each pass.
type sampledPass struct {
	// guilty is the line whose write changes the object. With none, another goroutine does, unseen.
	guilty int
	// skew is the watcher's clock less the node's, and jitter the mean delay of an event, in seconds.
	skew, jitter float64
}

func (s sampledPass) finding(t *testing.T, seed uint64) report.Finding {
	const client = " sigs.k8s.io/controller-runtime/pkg/client.(*subResourceClient).Update:1 k8s.io/client-go/rest."
	w := newWorld(t)
	w.rand = rand.New(rand.NewPCG(seed, 1))
	p := w.pod("op", "manager", 0.3).passes("widget", "success", 30, 0.95).requests("PUT", "200", 150)
	prof := &profile.Profile{SampleType: []*profile.ValueType{{Type: "cpu", Unit: "nanoseconds"}}, DurationNanos: int64(w.seconds * 1e9)}
	catch := func(at, chance float64, stack string) {
		if w.rand.Float64() > chance {
			return
		}
		sample := &profile.Sample{Value: []int64{5e5}, NumLabel: map[string][]int64{"time": {w.nanos(at)}}}
		frames(stack, func(function string, line int) {
			id := uint64(len(prof.Function) + 1)
			prof.Function = append(prof.Function, &profile.Function{ID: id, Name: function, Filename: "op.go"})
			prof.Location = append(prof.Location, &profile.Location{ID: id, Line: []profile.Line{{Function: prof.Function[id-1], Line: int64(line)}}})
			sample.Location = slices.Insert(sample.Location, 0, prof.Location[id-1])
		})
		prof.Sample = append(prof.Sample, sample)
	}
	change := func(at float64) {
		w.write(at+s.skew+s.jitter*w.rand.ExpFloat64(), "Widget/a", "manager", fields{"status.checked": w.now(at)})
	}
	for at := 0.5; at < w.seconds-0.5; at += 0.005 {
		for line := 41; line <= 45; line++ {
			// The first line has the most samples, so elimination alone would pick it.
			catch(at, 0.1+0.02*float64(45-line), reconcile(line)+client+"(*Request).Body:1")
			at += 0.003 + 0.002*w.rand.ExpFloat64()
			catch(at, 0.1, reconcile(line)+client+"Result.Into:1")
			if line == s.guilty {
				change(at)
			}
		}
	}
	if s.guilty == 0 {
		w.every(30, func(_ int, at float64) { change(at) })
	}
	var data bytes.Buffer
	if err := prof.Write(&data); err != nil {
		t.Fatal(err)
	}
	records := slices.DeleteFunc(w.all(), func(r *churnv1.Record) bool { return r.GetTrace() != nil || r.GetProfile() != nil })
	r := analyse(t, append(records, &churnv1.Record{TimeUnixNano: w.nanos(0), Target: p.target, Signal: &churnv1.Record_Profile{
		Profile: &churnv1.Profile{Kind: churnv1.Profile_KIND_CPU, Source: churnv1.Profile_SOURCE_PERF, Pprof: data.Bytes()},
	}}))
	if len(r.Findings) == 0 || len(r.Findings[0].RootCause) == 0 {
		t.Fatalf("%+v: no call path: %s", s, r.Summary)
	}
	return r.Findings[0]
}

func lastLine(f report.Finding) int { return f.RootCause[len(f.RootCause)-1].Line }

func TestTimedSamplesSingleOutOneOfFiveWrites(t *testing.T) {
	for i, s := range []sampledPass{{41, 0, 0.0005}, {43, 0, 0.0005}, {45, 0, 0.0005}, {43, 0.04, 0.0005}, {44, -0.002, 0.0005}} {
		if f := s.finding(t, uint64(i)); lastLine(f) != s.guilty || len(f.Candidates) > 0 || !strings.Contains(f.Basis, "chance would give") {
			t.Errorf("%+v: line %d and %d candidates: %s", s, lastLine(f), len(f.Candidates), f.Basis)
		}
	}
}

func TestTimedSamplesRuleOutNoGuiltyWrite(t *testing.T) {
	for i, s := range []sampledPass{{0, 0, 0.0005}, {43, 3, 0.0005}, {43, -0.02, 0.0005}, {43, 0.3, 0.0005}, {43, -0.27, 0.0005}, {43, 0, 0.02}, {43, 0, 0.004}} {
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
	w := newWorld(t)
	p := w.pod("op", "manager", 0.3).passes("widget", "success", 12, 0.95).requests("PUT", "200", 168).burns(reconcile(10), 0.2)
	for line := 21; line <= 34; line++ {
		p.burns(reconcile(line)+" example.com/op.apply:64"+update, 0.0001*float64(line))
	}
	w.every(12, func(_ int, at float64) {
		w.write(at, "ConfigMap/a", "manager", fields{"data.at": w.now(at)}).owner = "Widget/a"
	})
	r := analyse(t, slices.DeleteFunc(w.all(), noTrace))
	if answer(r) != "self-changing-value noop-writes" {
		t.Fatalf("got %s: %s", answer(r), r.Summary)
	}
	for _, f := range r.Findings {
		lines := mapped(f.RootCause, func(f stacks.Frame) string { return strconv.Itoa(f.Line) })
		if !slices.Equal(lines, []string{"0", "64"}) || len(f.Candidates) != 14 || !strings.HasSuffix(f.Basis, "op.go:21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32, 33, 34") {
			t.Errorf("%s: lines %v and %d candidates: %s", f.Cause, lines, len(f.Candidates), f.Basis)
		}
	}
}
