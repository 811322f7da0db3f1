package agent

import (
	"context"
	"sync"

	"github.com/churnctl/churnctl/agent/internal/scrape"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// Probe returns a status record for each target that Capture would record,
// saying whether its pprof and metrics answer. It profiles no CPU, and needs no server.
func Probe(ctx context.Context, o CaptureOptions) ([]*churnv1.Record, error) {
	l, err := newLive(ctx, o)
	if err != nil {
		return nil, err
	}
	chosen, err := l.choose(ctx)
	if err != nil {
		return nil, err
	}
	if chosen.note != "" {
		l.say("%s", chosen.note)
	}
	var mu sync.Mutex
	var records []*churnv1.Record
	scrapers := l.scrapers(chosen.targets, func(r *churnv1.Record) {
		mu.Lock()
		defer mu.Unlock()
		r.Cluster = o.Cluster
		records = append(records, r)
	})
	defer closeAll(scrapers)
	each(scrapers, tunnelsAtOnce, func(s *scrape.Scraper) { s.Find(ctx) })
	for _, s := range scrapers {
		s.SetLeader(len(chosen.hints.Held(s.Target.Pod)) > 0)
		s.Report(0)
	}
	return records, ctx.Err()
}
