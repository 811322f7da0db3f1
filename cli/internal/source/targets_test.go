package source

import (
	"context"
	"fmt"
	"slices"
	"testing"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

func TestANodesSamplesJoinTheirPod(t *testing.T) {
	pod := &churnv1.Target{Namespace: "ns", Pod: "a", Container: "manager"}
	live := func(cluster string) *churnv1.Record {
		return &churnv1.Record{Cluster: cluster, Target: pod, TimeUnixNano: 9, Signal: &churnv1.Record_Status{Status: &churnv1.TargetStatus{
			Scrapes: []*churnv1.TargetStatus_Scrape{{Signal: churnv1.TargetStatus_SIGNAL_CPU, TimeUnixNano: 9, Error: "no pprof"}},
		}}}
	}
	sampled := &churnv1.Record{Target: pod, TimeUnixNano: 5, Signal: &churnv1.Record_Profile{Profile: &churnv1.Profile{
		Kind: churnv1.Profile_KIND_CPU, Source: churnv1.Profile_SOURCE_PERF,
	}}}
	for _, c := range []struct {
		records []*churnv1.Record
		want    []string
	}{
		{[]*churnv1.Record{live("east"), sampled}, []string{"east: the node's sampler"}},
		{[]*churnv1.Record{sampled, live("east")}, []string{"east: the node's sampler"}},
		{[]*churnv1.Record{live("west"), live("east")}, []string{"east: no pprof", "west: no pprof"}},
	} {
		reply, err := targetsIn(t.Context(), func(_ context.Context, emit Emit) error { return emitAll(c.records, emit) })
		var got []string
		for _, s := range reply.GetTargets() {
			cpu := s.GetStatus().GetScrapes()[0]
			got = append(got, fmt.Sprintf("%s: %s%s", s.GetCluster(), cpu.GetSource(), cpu.GetError()))
		}
		if err != nil || !slices.Equal(got, c.want) {
			t.Errorf("got %q, %v; want %q", got, err, c.want)
		}
	}
}
