// Package fleet keeps one scraper running for each operator on a node.
package fleet

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/churnctl/churnctl/agent/internal/scrape"
	"github.com/churnctl/churnctl/agent/internal/target"
	"github.com/churnctl/churnctl/internal/kube"
)

// Options configure Run.
type Options struct {
	Client  kube.Client
	Dynamic dynamic.Interface
	Node    string
	Filter  target.Filter
	// OwnLease is the name of the agents' Lease, which makes no pod an operator.
	OwnLease string
	// Scrape's Pod is supplied by the fleet.
	Scrape   scrape.Options
	Schedule scrape.Schedule
	// Discovery is the time between readings of Leases, webhooks and namespaces;
	// Context, between sendings of the targets' related objects.
	Discovery, Context time.Duration
	// Ready is called once the node's pods are known. Targets is told each change in their number.
	Ready   func()
	Targets func(delta int)
	Logger  *slog.Logger
}

type key struct {
	pod       types.UID
	container string
}

// member is a container that is scraped, or is being asked whether it is a controller.
type member struct {
	scraper *scrape.Scraper
	// spec is all that would make the scraper a different one.
	spec      string
	confirmed atomic.Bool
	stop      context.CancelFunc
}

type fleet struct {
	Options
	pods *podCache
	// joined asks for the context to be sent ahead of its time.
	joined  chan struct{}
	running sync.WaitGroup

	// mu guards what the context's sender reads. Only Run's goroutine writes it.
	mu       sync.Mutex
	members  map[key]*member
	hints    target.Hints
	labelled []string
}

// Run scrapes the node's operators until ctx ends.
func Run(ctx context.Context, o Options) {
	f := &fleet{Options: o, joined: make(chan struct{}, 1), members: map[key]*member{}}
	defer f.running.Wait()
	f.pods = watchPods(ctx, &f.running, o.Client, o.Node, o.Filter.Namespaces)
	f.Scrape.Pod = f.pods.latest
	if !f.pods.synced(ctx) {
		return
	}
	f.running.Go(func() { f.sendContext(ctx) })
	f.readHints(ctx)
	o.Ready()
	discovery := time.NewTicker(o.Discovery)
	defer discovery.Stop()
	for {
		f.reconcile(ctx)
		select {
		case <-ctx.Done():
			return
		case <-f.pods.changed:
		case <-discovery.C:
			f.readHints(ctx)
		}
	}
}

func (f *fleet) reconcile(ctx context.Context) {
	f.mu.Lock()
	defer f.mu.Unlock()
	wanted := map[key]bool{}
	for _, pod := range f.pods.list() {
		if !target.Running(pod) || pod.Status.PodIP == "" || !f.Filter.Admits(pod, f.labelled) {
			continue
		}
		sure := f.Filter.Selector != nil || f.hints.IsOperator(pod)
		for _, t := range target.Of(pod, target.Overrides{}) {
			if sure || t.MayTell() {
				k := key{pod.UID, t.Container.Name}
				wanted[k] = true
				f.admit(ctx, k, t, sure).scraper.SetLeader(len(f.hints.Held(pod)) > 0)
			}
		}
	}
	for k, m := range f.members {
		if !wanted[k] {
			m.stop()
			delete(f.members, k)
		}
	}
}

// admit returns a target's member, which it starts or replaces as needed.
func (f *fleet) admit(ctx context.Context, k key, t *target.Target, sure bool) *member {
	spec := fmt.Sprint(t.Pod.Status.PodIP, t.Container.Image, t.Workload, t.Pprof, t.Metrics, t.MetricsPath, t.BadAnnotation, t.CPULimit(), t.MemoryLimit())
	if m := f.members[k]; m != nil {
		if m.spec == spec && (!sure || m.confirmed.Load()) {
			return m
		}
		m.stop()
	}
	ctx, stop := context.WithCancel(ctx)
	m := &member{scraper: scrape.New(t, f.Scrape), spec: spec, stop: stop}
	m.confirmed.Store(sure)
	f.members[k] = m
	f.running.Go(func() {
		defer m.scraper.Close()
		if sure || f.confirm(ctx, m.scraper) {
			m.confirmed.Store(true)
			f.scrape(ctx, m.scraper)
		}
	})
	return m
}

// maxDoubt caps the growing pause between looks at a pod that seems to be no controller.
const maxDoubt = time.Hour

// confirm waits until a target's metrics show a controller. A standby's show none until it leads.
func (f *fleet) confirm(ctx context.Context, s *scrape.Scraper) bool {
	for pause := f.Schedule.Metrics; ; pause = min(2*pause, maxDoubt) {
		if is, _ := s.IsController(ctx); is {
			return true
		}
		s.Close()
		select {
		case <-ctx.Done():
			return false
		case <-time.After(pause):
		}
	}
}

func (f *fleet) scrape(ctx context.Context, s *scrape.Scraper) {
	f.Logger.Info("target found", "target", s.Target.String())
	defer f.Logger.Info("target dropped", "target", s.Target.String())
	f.Targets(1)
	defer f.Targets(-1)
	select {
	case f.joined <- struct{}{}:
	default:
	}
	s.Run(ctx, f.Schedule)
	s.ReportIfDeleted(context.WithoutCancel(ctx))
}

// targetPods returns the pods that are being scraped, and the hints.
func (f *fleet) targetPods() (pods []*corev1.Pod, hints target.Hints) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, m := range f.members {
		if m.confirmed.Load() {
			pods = append(pods, m.scraper.Target.Pod)
		}
	}
	return pods, f.hints
}
