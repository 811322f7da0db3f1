package agent

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/churnctl/churnctl/agent/internal/podlog"
	"github.com/churnctl/churnctl/agent/internal/target"
	"github.com/churnctl/churnctl/internal/extract/metrics"
	"github.com/churnctl/churnctl/internal/kube"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

const (
	// denialRate is, in refusals a second, more than the informers of many pods get while they back off.
	denialRate = 2
	// logSearchTime bounds the search of logs for refusals, since a kubelet may not answer.
	logSearchTime = 5 * time.Second
	// refusalsLogged is how many refusals a pod's last lines must hold. A start-up may meet one or two.
	refusalsLogged = 3
)

// denials follows the API server's count of the requests that lack a right. They are refused too quickly for
// a sample to catch, but the refusal names the user, and most clients log it.
type denials struct {
	mu          sync.Mutex
	at          time.Time
	count, rate float64
}

// note takes a scrape of the API server.
func (d *denials) note(r *churnv1.Record) {
	var count float64
	for _, s := range r.GetMetrics().GetSeries() {
		if s.GetName() == metrics.Authorizations && metrics.IsDenial(s.GetLabels()) {
			count += s.GetValue()
		}
	}
	at := time.Unix(0, r.GetTimeUnixNano())
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.at.IsZero() {
		d.rate = (count - d.count) / at.Sub(d.at).Seconds()
	}
	d.at, d.count = at, count
}

// clients returns the one that is refused, if there are many refusals.
func (d *denials) clients() []Client {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.rate < denialRate {
		return nil
	}
	return []Client{{Description: "the requests that the API server refuses", isRefused: true}}
}

// logsRefusals reports whether a pod's last lines keep naming its own user, as the API server's refusals do.
func (s *podSearch) logsRefusals(ctx context.Context, pod *corev1.Pod) bool {
	left := logSearchTime - s.logTime
	if left <= 0 {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, left)
	defer cancel()
	defer func(start time.Time) {
		if s.logTime += time.Since(start); s.logTime >= logSearchTime {
			s.say("stopped searching the pods' logs for refusals after %s", logSearchTime)
		}
	}(time.Now())
	return slices.ContainsFunc(target.Of(pod, target.Overrides{}), func(t *target.Target) bool {
		recent, err := podlog.Recent(ctx, s.typed, t)
		return err == nil && strings.Contains(recent, "forbidden") && strings.Count(recent, kube.UserOf(pod)) >= refusalsLogged
	})
}
