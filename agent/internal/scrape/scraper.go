// Package scrape collects one target's profiles, traces, metrics and logs: in
// a burst, or on a cheap schedule that bursts when the target gets busy.
// Targets share nothing that one of them could hold up.
package scrape

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/churnctl/churnctl/agent/internal/reach"
	"github.com/churnctl/churnctl/agent/internal/target"
	"github.com/churnctl/churnctl/agent/internal/usage"
	"github.com/churnctl/churnctl/internal/extract/redact"
	"github.com/churnctl/churnctl/internal/kube"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// Sampler takes CPU profiles without the target's help. It is used where pprof is absent or refuses.
type Sampler interface {
	// Profile samples a container for d, and returns the profile and its gaps. burst says that detail matters more than cost.
	Profile(ctx context.Context, c *corev1.ContainerStatus, d time.Duration, burst bool) ([]*churnv1.Record, error)
	// String names the source in the target's status.
	String() string
}

// Options are shared by all of a collector's scrapers.
type Options struct {
	Routes   reach.Routes
	Redactor *redact.Redactor
	// Emit takes each record. It must be safe for concurrent use and must not block.
	Emit func(*churnv1.Record)
	// Pod returns the latest version of a target's pod.
	Pod     func(context.Context, *target.Target) (*corev1.Pod, error)
	NoTrace bool

	// The rest may be nil.

	// Logs is the client through which logs are followed during a burst.
	Logs    kube.Client
	Usage   *usage.Reader
	Sampler Sampler
	// Observe is told the outcome of each attempt, and OnBurst of each burst.
	Observe func(signal churnv1.TargetStatus_Signal, ok bool)
	OnBurst func()
	// OnDeath is told at once when a process ends under a profile.
	OnDeath func(*target.Target, Problem)
}

// Scraper collects from one target.
type Scraper struct {
	Target *target.Target
	o      Options
	client *reach.Client

	pprof, metrics search
	status         board
	meter          meter

	mu sync.Mutex
	// profilerTaken says that another collector is profiling the target's CPU.
	profilerTaken bool
	// longest is the most that the target profiles or traces at a time, or zero if it has refused nothing.
	longest time.Duration
	// usageAt is the time of the last cAdvisor reading that was sent.
	usageAt time.Time
	// usageWarned says that a gap has told that cAdvisor cannot be read.
	usageWarned bool
}

// New returns a scraper that has not yet contacted its target.
func New(t *target.Target, o Options) *Scraper {
	return &Scraper{Target: t, o: o, client: reach.NewClient(t.Pod, o.Routes)}
}

// Close drops the scraper's connections.
func (s *Scraper) Close() { s.client.Close() }

func (s *Scraper) emit(at time.Time, r *churnv1.Record) {
	r.TimeUnixNano, r.Target = at.UnixNano(), s.Target.Proto()
	s.o.Emit(r)
}

func (s *Scraper) gap(since time.Time, p Problem) {
	s.emit(since, &churnv1.Record{Signal: &churnv1.Record_Gap{Gap: &churnv1.Gap{
		Stage: churnv1.Gap_STAGE_SCRAPE, EndUnixNano: time.Now().UnixNano(), Reason: p.Reason, Advice: p.Advice,
	}}})
}
