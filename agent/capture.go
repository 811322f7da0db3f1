package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/churnctl/churnctl/agent/internal/related"
	"github.com/churnctl/churnctl/agent/internal/scrape"
	"github.com/churnctl/churnctl/agent/internal/ship"
	"github.com/churnctl/churnctl/agent/internal/target"
	"github.com/churnctl/churnctl/agent/internal/watch"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

const (
	// watchPatience is how long the capture waits for a struggling API server to open its watches.
	watchPatience = time.Minute
	drainTimeout  = 2 * time.Minute
)

// Capture records the chosen workloads and the cluster's changes for a while,
// and returns once the server has it all. It only reads from the cluster.
//
// Cancelling ctx ends it early, and what was collected is still delivered; if
// recording had not begun, the error wraps ctx's. A signal that cannot be had
// is no error: it is recorded, with the reason.
func Capture(ctx context.Context, o CaptureOptions) error {
	switch {
	case o.Conn == nil:
		return errors.New("a capture needs a connection to a server")
	case o.Duration < time.Second:
		return fmt.Errorf("--duration %s is too short: give at least 1s, better 30s", o.Duration)
	case o.Wait < 0:
		return fmt.Errorf("--wait %s is negative: give a time such as 2h", o.Wait)
	}
	l, err := newLive(ctx, o)
	if err == nil {
		err = l.reachLocal(ctx)
	}
	var chosen *choice
	if err == nil {
		chosen, err = l.choose(ctx)
	}
	if err == nil && o.Wait > 0 {
		chosen, err = l.wait(ctx, chosen)
	}
	if ctx.Err() != nil {
		return notBegun(ctx)
	}
	if err != nil {
		return err
	}
	shipper, err := ship.New(o.Conn, ship.Options{Cluster: o.Cluster, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	// Add fails only after Close.
	err = l.record(ctx, chosen, func(r *churnv1.Record) { _ = shipper.Add(r) })
	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	if closeErr := shipper.Close(draining); closeErr != nil && err == nil {
		err = fmt.Errorf("deliver the capture: %w", closeErr)
	}
	return err
}

func notBegun(ctx context.Context) error {
	return fmt.Errorf("stopped before anything was recorded: %w", ctx.Err())
}

func (l *live) record(ctx context.Context, c *choice, emit func(*churnv1.Record)) error {
	if c.note != "" {
		l.say("%s", c.note)
	}
	for _, pod := range c.skipped {
		l.say("skipping %s/%s, which is %s", pod.Namespace, pod.Name, phase(pod))
	}
	scrapers := l.scrapers(c.targets, emit)
	defer closeAll(scrapers)
	var found, background sync.WaitGroup
	defer background.Wait()
	found.Go(func() { each(scrapers, tunnelsAtOnce, func(s *scrape.Scraper) { l.find(ctx, s, c.hints) }) })

	round := related.NewRound(l.dynamic, l.redactor, emit)
	groups := round.Roles(ctx, c.pods)
	background.Go(func() {
		for _, pod := range c.pods {
			round.Pod(ctx, pod, c.hints.Held(pod))
		}
		round.MutatingWebhooks(ctx)
		round.MissedLeases(ctx, c.leaseErr)
		round.Close()
	})
	// The watch outlives ctx by the scrapers' last words, so that it covers all that they saw.
	watching, stopWatch := context.WithCancel(context.WithoutCancel(ctx))
	defer stopWatch()
	ready := make(chan struct{})
	follower := &follower{live: l, choice: c, emit: emit}
	background.Go(func() {
		opened := sync.OnceFunc(func() { close(ready) })
		defer opened()
		l.watch(watching, c, watch.Options{FirstGroups: groups, Ready: opened}, func(r *churnv1.Record) {
			if l.follows() {
				follower.note(r)
			}
			emit(r)
		})
	})
	found.Wait()
	select {
	case <-ready:
	case <-time.After(watchPatience):
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return notBegun(ctx)
	}

	l.say("recording for %s (Ctrl-C stops early)", l.Duration)
	end := time.After(l.Duration)
	var beside sync.WaitGroup
	defer beside.Wait()
	follower.countsRequests = l.follows() && (l.surveys() || hasSilentPod(scrapers))
	if l.follows() {
		beside.Go(func() { follower.run(ctx) })
	}
	if follower.countsRequests {
		beside.Go(func() {
			l.measureAPIServer(ctx, func(r *churnv1.Record) {
				follower.denials.note(r)
				emit(r)
			})
		})
	}
	each(scrapers, len(scrapers), func(s *scrape.Scraper) {
		s.Burst(ctx, l.Duration)
		s.Report(0)
	})
	// The changes go on being evidence after the last pod has died.
	select {
	case <-end:
	case <-ctx.Done():
	}
	return nil
}

// hasSilentPod reports whether some pod serves neither pprof nor metrics, so that only the API server can count its requests.
func hasSilentPod(scrapers []*scrape.Scraper) bool {
	serves := map[*corev1.Pod]bool{}
	for _, s := range scrapers {
		serves[s.Target.Pod] = serves[s.Target.Pod] || s.HasPort()
	}
	return slices.Contains(slices.Collect(maps.Values(serves)), false)
}

// find seeks a target's ports and tells the user what it has.
func (l *live) find(ctx context.Context, s *scrape.Scraper, hints target.Hints) {
	name := s.Target.String()
	if len(hints.Held(s.Target.Pod)) > 0 {
		s.SetLeader(true)
		name += " (leader)"
	}
	pprof, metrics := s.Find(ctx)
	var has []string
	switch {
	case ctx.Err() != nil:
		return
	case pprof == metrics && pprof.Reason != "":
		has = []string{pprof.Reason}
	default:
		has = []string{cmp.Or(pprof.Reason, "pprof found"), cmp.Or(metrics.Reason, "metrics found")}
	}
	l.say("%s: %s", name, strings.Join(has, "; "))
}

// watch follows the cluster until ctx ends. A watch that fails leaves a gap, and the capture goes on.
func (l *live) watch(ctx context.Context, c *choice, o watch.Options, emit func(*churnv1.Record)) {
	start := time.Now()
	o.Config, o.Redactor, o.Namespaces = l.config, l.redactor, append(target.Namespaces(c.pods), l.Namespace)
	for _, object := range l.Objects {
		o.FirstGroups = append([]string{object.Group}, o.FirstGroups...)
	}
	for _, pod := range c.pods {
		o.Names = append(o.Names, pod.Name)
	}
	err := watch.Run(ctx, o, func(r *churnv1.Record) error {
		emit(r)
		return nil
	})
	if err != nil && ctx.Err() == nil {
		gap := &churnv1.Gap{
			Stage:  churnv1.Gap_STAGE_WATCH,
			Reason: strings.ToValidUTF8("the cluster's changes could not be watched: "+err.Error(), "?"),
			Advice: "Check that `kubectl api-resources` works, and capture again.",
		}
		l.say("%s", gap.Reason)
		emit(&churnv1.Record{TimeUnixNano: start.UnixNano(), Signal: &churnv1.Record_Gap{Gap: gap}})
	}
}
