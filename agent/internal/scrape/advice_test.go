package scrape

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/churnctl/churnctl/agent/internal/reach"
	"github.com/churnctl/churnctl/internal/setting"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

func TestAdviceForAPodWithoutPprofFitsTheInstall(t *testing.T) {
	for chart, want := range map[string]string{"": "the agent's `--sampler`", "1.0.0": "the chart's value `agent.sampler=true`"} {
		t.Setenv(setting.ChartVariable, chart)
		if pprof, _ := newRig(t, nil).Find(t.Context()); !strings.HasPrefix(pprof.Advice, "Set "+want) {
			t.Errorf("got %q, want %s", pprof.Advice, want)
		}
	}
}

func TestAChartsUserIsSentToNoBareFlag(t *testing.T) {
	t.Setenv(setting.ChartVariable, "1.0.0")
	r := newRig(t, nil)
	advice := []string{r.explainUsage(errNotProfile).Advice, r.death(health{}, health{restarts: 1}).Advice}
	for kind := range reach.TunnelForbidden + 1 {
		for _, what := range []string{"pprof", "metrics"} {
			f := &reach.Failure{Kind: kind, Err: errNotProfile, Loopback: true, Endpoint: reach.Endpoint{Port: 1, TLS: true}}
			advice = append(advice, r.explainSearch(t.Context(), what, nil, f).Advice)
		}
	}
	for _, text := range advice {
		ours := strings.ReplaceAll(text, "`--pprof-bind-address", "") // That one is the operator's.
		if strings.Count(ours, "`--") != strings.Count(ours, "agent.extraArgs") {
			t.Error(text)
		}
	}
}

func TestOnlyADeletedPodIsReportedAsGone(t *testing.T) {
	t.Parallel()
	isGone := func(r *churnv1.Record) bool { return r.GetStatus().GetGone() }
	r := newRig(t, nil)
	r.pod.Status.Phase = corev1.PodFailed
	if r.ReportIfDeleted(t.Context()); r.count(isGone) != 0 {
		t.Error("a pod that still exists is gone")
	}
	r.pod.DeletionTimestamp = &metav1.Time{Time: time.Now()}
	if r.ReportIfDeleted(t.Context()); r.count(isGone) != 1 {
		t.Error("a deleted pod is not gone")
	}
}
