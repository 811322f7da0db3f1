package scrape

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/churnctl/churnctl/agent/internal/reach"
	"github.com/churnctl/churnctl/agent/internal/usage"
	"github.com/churnctl/churnctl/internal/extract/metrics"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

const maxMetrics = 32 << 20

func (s *Scraper) fetchMetrics(ctx context.Context, e reach.Endpoint) (*churnv1.Metrics, error) {
	body, err := s.client.Get(ctx, e, s.Target.MetricsPath, "")
	if err != nil {
		return nil, err
	}
	defer body.Close()
	limited := &io.LimitedReader{R: body, N: maxMetrics}
	page, err := metrics.Parse(limited)
	switch {
	case limited.N == 0:
		return nil, fmt.Errorf("its reply is larger than %d MiB", maxMetrics>>20)
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err == nil && len(page.GetSeries()) == 0:
		return nil, errors.New("it serves no series of a Go process or a controller")
	}
	return page, err
}

// scrapeMetrics takes the target's own metrics, if it has any.
func (s *Scraper) scrapeMetrics(ctx context.Context) {
	e, ok := s.metrics.result()
	if !ok {
		return
	}
	at := time.Now()
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	page, err := s.fetchMetrics(limited, e)
	switch {
	case err == nil:
		s.meter.scraped(at, page)
		s.emitMetrics(at, page.GetSeries())
		s.note(metricsSignal, at, metricsSource(e), Problem{})
	case ctx.Err() == nil:
		s.note(metricsSignal, at, metricsSource(e), s.explain("metrics", reach.Classify(e, err)))
	}
}

func (s *Scraper) emitMetrics(at time.Time, series []*churnv1.Metrics_Series) {
	s.emit(at, &churnv1.Record{Signal: &churnv1.Record_Metrics{Metrics: &churnv1.Metrics{Series: series}}})
}

// scrapeUsage asks the cluster for what the process cannot tell: how much it
// is throttled, and its CPU use if it has no counter of its own.
func (s *Scraper) scrapeUsage(ctx context.Context) {
	limited, blind := s.Target.CPULimit() > 0, !s.meter.countsCPU()
	if s.o.Usage == nil || s.Target.IsLocal || !limited && !blind {
		return
	}
	if blind {
		at := time.Now()
		if sample, err := s.o.Usage.Latest(ctx, s.Target); err == nil {
			s.meter.sampled(sample)
			s.emitMetrics(at, []*churnv1.Metrics_Series{{Name: usage.CoresSeries, Value: sample.Cores, TimeUnixNano: max(sample.At.UnixNano(), 0)}})
		}
	}
	at, shared, err := s.o.Usage.Cgroup(ctx, s.Target)
	s.mu.Lock()
	// cAdvisor serves the same reading until its next one.
	fresh := len(shared) > 0 && usage.ReadAt(shared, at).After(s.usageAt)
	if fresh {
		s.usageAt = usage.ReadAt(shared, at)
	}
	warn := err != nil && limited && !s.usageWarned && ctx.Err() == nil
	s.usageWarned = s.usageWarned || warn
	s.mu.Unlock()
	if warn {
		s.gap(at, s.explainUsage(err))
	}
	if fresh {
		series := make([]*churnv1.Metrics_Series, len(shared))
		for i := range shared {
			series[i] = proto.CloneOf(shared[i])
		}
		s.meter.accounted(at, series)
		s.emitMetrics(at, series)
	}
}

func (s *Scraper) explainUsage(err error) Problem {
	p := Problem{Reason: "throttling is judged from CPU use alone, because the node's cAdvisor counters could not be read: " + s.quote(err)}
	if p.Advice = "They take get on `nodes/proxy`."; !s.live() {
		p.Advice = "They take get on `nodes` for the agent, and an account that may get `nodes/metrics`: see " +
			s.setting("--kubelet-service-account") + "."
	}
	return p
}

// IsController reports whether the target's metrics are a controller's, and
// what kept it from asking if the pod could not be reached at all. It emits nothing.
func (s *Scraper) IsController(ctx context.Context) (is bool, unreached Problem) {
	// Only a pod already known to be an operator is offered the token.
	var page *churnv1.Metrics
	_, f := s.client.Find(ctx, s.Target.Metrics[:1], false, func(ctx context.Context, e reach.Endpoint) (err error) {
		page, err = s.fetchMetrics(ctx, e)
		return err
	})
	if f != nil && f.Kind >= reach.NoTunnel {
		return false, s.explain("metrics", f)
	}
	return f == nil && slices.ContainsFunc(page.GetSeries(), func(series *churnv1.Metrics_Series) bool {
		return strings.HasPrefix(series.GetName(), "controller_runtime_") || strings.HasPrefix(series.GetName(), "workqueue_")
	}), Problem{}
}
