package agent

import (
	"context"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"

	"github.com/churnctl/churnctl/agent/internal/pause"
	"github.com/churnctl/churnctl/agent/internal/related"
	"github.com/churnctl/churnctl/agent/internal/scrape"
	"github.com/churnctl/churnctl/agent/internal/target"
	"github.com/churnctl/churnctl/internal/kube"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

const (
	// maxFollowed bounds the pods that join a capture, each of which costs a tunnel and a profile.
	maxFollowed = 12
	// maxNoted bounds the records that are kept to choose them by. Whatever is hot shows long before.
	maxNoted = 20_000
)

// looks are the shares of a capture after which it looks for clients to follow. A slow loop shows only in a late one.
var looks = []float64{1. / 6, 1. / 3, 2. / 3}

// follower adds the pods of busy clients to a capture that is under way.
type follower struct {
	*live
	choice *choice
	emit   func(*churnv1.Record)
	// countsRequests says that the API server is asked who sends what.
	countsRequests bool
	denials        denials

	mu    sync.Mutex
	noted []*churnv1.Record
}

// note keeps a copy of one of the watch's records.
func (f *follower) note(r *churnv1.Record) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.noted) < maxNoted {
		f.noted = append(f.noted, proto.CloneOf(r))
	}
}

func (f *follower) writers() []Client {
	f.mu.Lock()
	records := slices.Clone(f.noted)
	f.mu.Unlock()
	return f.Follow(records)
}

// run returns when the last pod that it added has been profiled.
func (f *follower) run(ctx context.Context) {
	var bursts sync.WaitGroup
	defer bursts.Wait()
	start, search := time.Now(), newPodSearch(f.live, f.choice)
	senders := &senders{client: f.typed.Discovery().RESTClient()}
	var followed []*corev1.Pod
	defer senders.report(func(user string) bool {
		return f.surveys() || slices.ContainsFunc(slices.Concat(f.choice.pods, followed), func(p *corev1.Pod) bool { return kube.UserOf(p) == user })
	}, f.emit)
	for _, share := range looks {
		due := start.Add(time.Duration(share * float64(f.Duration)))
		if f.countsRequests {
			senders.sample(ctx, due)
		}
		if !pause.For(ctx, time.Until(due)) {
			return
		}
		clients := f.writers()
		if f.surveys() {
			clients = slices.Concat(clients, senders.busy(), f.denials.clients())
		}
		for _, client := range clients {
			for _, found := range search.podsOf(ctx, client) {
				pod := found.pod
				isPod := func(p *corev1.Pod) bool { return p.UID == pod.UID }
				captured := slices.ContainsFunc(f.choice.pods, isPod) || slices.ContainsFunc(followed, isPod)
				if captured || len(followed) == maxFollowed {
					continue
				}
				followed = append(followed, pod)
				f.say("following %s to %s/%s, %s", client.Description, pod.Namespace, pod.Name, reasons[found.evidence])
				// A pod that joins late lengthens the capture, since a short profile would not settle anything.
				length := max(time.Until(start.Add(f.Duration)), f.Duration/2, time.Second).Round(time.Second)
				hints := search.hints
				bursts.Go(func() { f.profile(ctx, found, hints, length) })
			}
		}
	}
}

func (f *follower) profile(ctx context.Context, found suspect, hints target.Hints, length time.Duration) {
	pod := found.pod
	var described sync.WaitGroup
	defer described.Wait()
	described.Go(func() {
		round := related.NewRound(f.dynamic, f.redactor, f.emit)
		round.Pod(ctx, pod, hints.Held(pod))
		round.Close()
	})
	// The ports that the user named are those of the pods that the user named.
	overrides := target.Overrides{}
	if len(f.workloads) == 0 {
		overrides = target.Overrides{Pprof: f.PprofPort, Metrics: f.MetricsPort}
	}
	scrapers := f.scrapers(target.Of(pod, overrides), f.emit)
	defer closeAll(scrapers)
	each(scrapers, len(scrapers), func(s *scrape.Scraper) {
		s.SetPermittedWriter(found.evidence == byGrant || found.evidence == byNameAndRight)
		if f.find(ctx, s, hints); ctx.Err() == nil {
			s.Burst(ctx, length)
			s.Report(0)
		}
	})
}
