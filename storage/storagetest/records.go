package storagetest

import (
	"math/rand/v2"

	"github.com/churnctl/churnctl/internal/extract/pprofwire"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// During returns a query of a period.
func During(since, until int64) *churnv1.QueryRequest {
	return &churnv1.QueryRequest{SinceUnixNano: since, UntilUnixNano: until}
}

func target(pod string) *churnv1.Target {
	return &churnv1.Target{Namespace: "ns", Pod: pod, Container: "manager", Workload: "Deployment/op", Node: "n1", Image: "op:1"}
}

// Change returns a record of a change to an object.
func Change(at int64, uid, version string, detail churnv1.Change_Detail) *churnv1.Record {
	return &churnv1.Record{TimeUnixNano: at, Signal: &churnv1.Record_Change{Change: &churnv1.Change{
		Object: &churnv1.ObjectRef{Kind: "Widget", Uid: uid}, ResourceVersion: version, Type: churnv1.Change_TYPE_MODIFIED, Detail: detail,
	}}}
}

// Object returns a record of a Pod.
func Object(at int64, name string) *churnv1.Record {
	return &churnv1.Record{TimeUnixNano: at, Signal: &churnv1.Record_Object{Object: &churnv1.Object{Ref: &churnv1.ObjectRef{Kind: "Pod", Name: name}}}}
}

// CPU returns a record of a pod's CPU profile.
func CPU(at int64, pod string, data []byte) *churnv1.Record {
	return &churnv1.Record{TimeUnixNano: at, Target: target(pod), Signal: &churnv1.Record_Profile{
		Profile: &churnv1.Profile{Kind: churnv1.Profile_KIND_CPU, Source: churnv1.Profile_SOURCE_PPROF, Pprof: data},
	}}
}

// Noise returns a log record of about that many bytes, which compresses only by a quarter.
func Noise(r *rand.Rand, at int64, pod string, size int) *churnv1.Record {
	text := make([]byte, size)
	for i := range text {
		text[i] = '0' + byte(r.Uint32()%64)
	}
	return &churnv1.Record{TimeUnixNano: at, Target: target(pod), Signal: &churnv1.Record_Logs{
		Logs: &churnv1.Logs{Lines: []*churnv1.LogLine{{Message: string(text)}}},
	}}
}

// Seeded returns a source of numbers that is the same in each run.
func Seeded(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }

// WideProfile returns a profile of random stacks.
func WideProfile(seed uint64, samples, depth int) []byte {
	r := Seeded(seed)
	p := &pprofwire.Profile{Strings: [][]byte{nil}, SampleTypes: make([]pprofwire.ValueType, 1), DurationNanos: second}
	for i := range uint64(12) {
		p.Locations = append(p.Locations, pprofwire.Location{Address: i})
	}
	for range samples {
		s := pprofwire.Sample{Values: []int64{1}}
		for range depth {
			s.Locations = append(s.Locations, r.Uint32N(2))
		}
		p.Samples = append(p.Samples, s)
	}
	return p.Append(nil)
}
