package analysis

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/churnctl/churnctl/internal/testutil/sim"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

func TestWhatIsMissingIsSaidOnceForAWorkload(t *testing.T) {
	missing := func(replicas int) []string {
		w := sim.New(t)
		var gaps []*churnv1.Record
		for i := range replicas {
			p := plain(w, 0.5)
			p.Target.Pod, p.Target.Node = fmt.Sprint("op-", i), fmt.Sprint("node-", i)
			gap := &churnv1.Gap{Stage: churnv1.Gap_STAGE_SPOOL, Reason: "records of " + p.Target.GetPod() + " were lost"}
			gaps = append(gaps, &churnv1.Record{Target: p.Target, Signal: &churnv1.Record_Gap{Gap: gap}})
		}
		return analyse(t, append(slices.DeleteFunc(w.All(), noPprof), gaps...)).Missing
	}
	one, many := missing(1), missing(12)
	said := strings.Join(many, "\n")
	if len(many) != len(one) {
		t.Errorf("%d lines for one pod, and for twelve:\n%s", len(one), said)
	}
	for _, want := range []string{
		"A CPU profile of 12 pods of Deployment ops/op:", "Metrics of 12 pods", "kubectl debug", "The same holds for",
	} {
		if strings.Count(said, want) != 1 {
			t.Errorf("want %q once in:\n%s", want, said)
		}
	}
}

func TestAdviceDoesNotAskForWhatWasGiven(t *testing.T) {
	target := &churnv1.Target{Namespace: "ops", Pod: "op-0"}
	scrape := func(at int64) *churnv1.Record {
		metrics := &churnv1.Metrics{Series: []*churnv1.Metrics_Series{{Name: "go_goroutines", Value: 9}}}
		return &churnv1.Record{TimeUnixNano: at, Target: target, Signal: &churnv1.Record_Metrics{Metrics: metrics}}
	}
	audit := &churnv1.Record{Signal: &churnv1.Record_Audit{Audit: &churnv1.AuditEvent{Verb: "update"}}}
	for _, c := range []struct {
		given      []*churnv1.Record
		want, asks string
	}{
		{[]*churnv1.Record{scrape(1e18)}, "A second scrape", "two scrapes of"},
		{[]*churnv1.Record{scrape(1e18), scrape(1e18 + 3e10)}, "its scrapes have neither", "two scrapes of"},
		{[]*churnv1.Record{audit}, "its service account", "in the audit log"},
		{append(sim.New(t).All(), scrape(1e18), scrape(1e18+3e10)), "ran at another", "Watch events,"},
	} {
		said := strings.Join(analyse(t, c.given).Missing, "\n")
		if !strings.Contains(said, c.want) || strings.Contains(said, c.asks) {
			t.Errorf("want %q and not %q in:\n%s", c.want, c.asks, said)
		}
	}
}

func TestAdviceOnProfilesFollowsTheCollectorsStatus(t *testing.T) {
	cpu := func(source, failure, advice string) []*churnv1.TargetStatus_Scrape {
		return []*churnv1.TargetStatus_Scrape{{Signal: churnv1.TargetStatus_SIGNAL_CPU, Source: source, Error: failure, Advice: advice}}
	}
	absent := cpu("pprof", "no pprof found", "Set agent.sampler=true.")
	for name, c := range map[string]struct {
		status      *churnv1.TargetStatus
		want, never string
	}{
		"no sampler":          {&churnv1.TargetStatus{Scrapes: absent}, "agent.sampler=true", "PprofBindAddress"},
		"a sampler that runs": {&churnv1.TargetStatus{Scrapes: cpu("the node's sampler", "", "")}, "none was taken", "pprof"},
		"a deleted pod":       {&churnv1.TargetStatus{Scrapes: absent, Gone: true}, "", "sampl"},
	} {
		w := sim.New(t)
		p := plain(w, 0.5)
		p.Target.Node = "node"
		records := slices.DeleteFunc(w.All(), noPprof)
		status := &churnv1.Record{TimeUnixNano: records[0].GetTimeUnixNano(), Target: p.Target, Signal: &churnv1.Record_Status{Status: c.status}}
		r := analyse(t, append(records, status))
		if said := strings.Join(r.Missing, "\n"); !strings.Contains(said, c.want) || strings.Contains(said, c.never) {
			t.Errorf("%s: want %q and not %q in:\n%s", name, c.want, c.never, said)
		}
		if r.Processes[0].Deleted != c.status.GetGone() {
			t.Errorf("%s: deleted is %t", name, r.Processes[0].Deleted)
		}
	}
}
