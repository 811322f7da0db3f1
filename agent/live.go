package agent

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/churnctl/churnctl/agent/internal/reach"
	"github.com/churnctl/churnctl/agent/internal/scrape"
	"github.com/churnctl/churnctl/agent/internal/target"
	"github.com/churnctl/churnctl/agent/internal/usage"
	"github.com/churnctl/churnctl/internal/extract/redact"
	"github.com/churnctl/churnctl/internal/kube"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// live is a one-shot use of a cluster from outside it, with its options checked.
type live struct {
	CaptureOptions
	clients
	scope       kube.Scope
	workloads   []kube.Workload
	selector    labels.Selector
	local       *target.Target
	credentials *reach.Credentials
	redactor    *redact.Redactor
	progress    sync.Mutex
}

func newLive(ctx context.Context, o CaptureOptions) (*live, error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	l := &live{CaptureOptions: o, scope: kube.Scope(o.Namespace), redactor: redact.Random()}
	for _, s := range o.Workloads {
		w, err := kube.ParseWorkload(s)
		if err != nil {
			return nil, err
		}
		l.workloads = append(l.workloads, w)
	}
	var err error
	if l.selector, err = labels.Parse(o.Selector); err != nil {
		return nil, fmt.Errorf("%q is not a label selector such as app=NAME: %w", o.Selector, err)
	}
	if l.local, err = o.Local.target(); err != nil {
		return nil, err
	}
	var tokens reach.Tokens
	if o.MetricsTokenFile != "" {
		tokens = reach.TokenFile(o.MetricsTokenFile, o.Config)
		if _, err := tokens(ctx); err != nil {
			return nil, err
		}
	}
	if l.credentials, err = reach.NewCredentials(o.ScrapeCertFile, o.ScrapeKeyFile, "", tokens); err != nil {
		return nil, err
	}
	if l.clients, err = newClients(o.Config); err != nil {
		return nil, err
	}
	return l, kube.Ping(ctx, l.typed, l.config)
}

func (o CaptureOptions) check() error {
	const maxPort = 65535
	switch {
	case o.Config == nil:
		return errors.New("no cluster is configured: set KUBECONFIG, or give --kubeconfig")
	case o.PprofPort < 0 || o.PprofPort > maxPort:
		return fmt.Errorf("--pprof-port %d is not a port: give one from 1 to %d", o.PprofPort, maxPort)
	case o.MetricsPort < 0 || o.MetricsPort > maxPort:
		return fmt.Errorf("--metrics-port %d is not a port: give one from 1 to %d", o.MetricsPort, maxPort)
	}
	return nil
}

// surveys reports whether the user named nothing but a scope.
func (l *live) surveys() bool { return !l.namesPods() && len(l.Objects) == 0 && l.local == nil }

// namesPods reports whether the user chose pods, by workload or by label.
func (l *live) namesPods() bool { return len(l.workloads) > 0 || !l.selector.Empty() }

// follows reports whether the capture may add pods. A selector says that every pod must match it.
func (l *live) follows() bool { return l.Follow != nil && l.selector.Empty() }

func (l *live) say(format string, args ...any) {
	if l.Progress != nil {
		l.progress.Lock()
		defer l.progress.Unlock()
		l.Progress(fmt.Sprintf(format, args...))
	}
}

// scrapers returns one for each target. The caller closes them.
func (l *live) scrapers(targets []*target.Target, emit func(*churnv1.Record)) []*scrape.Scraper {
	options := scrape.Options{
		Routes:   reach.Routes{Forward: l.config, Credentials: l.credentials},
		Redactor: l.redactor, Emit: emit, NoTrace: l.NoTrace, Logs: l.typed,
		Usage:   usage.ThroughAPI(l.typed, time.Second),
		OnDeath: func(t *target.Target, p scrape.Problem) { l.say("%s: %s", t, p.Reason) },
		Pod: func(ctx context.Context, t *target.Target) (*corev1.Pod, error) {
			return l.typed.CoreV1().Pods(t.Pod.Namespace).Get(ctx, t.Pod.Name, metav1.GetOptions{})
		},
	}
	scrapers := make([]*scrape.Scraper, len(targets))
	for i, t := range targets {
		scrapers[i] = scrape.New(t, options)
	}
	return scrapers
}

// tunnelsAtOnce spares the API server when many pods are first contacted.
const tunnelsAtOnce = 16

// each calls f for every scraper, up to limit at a time, and waits for all.
func each(scrapers []*scrape.Scraper, limit int, f func(*scrape.Scraper)) {
	var group errgroup.Group
	group.SetLimit(limit)
	for _, s := range scrapers {
		group.Go(func() error { f(s); return nil })
	}
	_ = group.Wait()
}

func closeAll(scrapers []*scrape.Scraper) {
	for _, s := range scrapers {
		s.Close()
	}
}

func discard(*churnv1.Record) {}
