package agent

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/churnctl/churnctl/agent/internal/fleet"
	"github.com/churnctl/churnctl/agent/internal/lead"
	"github.com/churnctl/churnctl/agent/internal/pause"
	"github.com/churnctl/churnctl/agent/internal/reach"
	"github.com/churnctl/churnctl/agent/internal/sampler"
	"github.com/churnctl/churnctl/agent/internal/scrape"
	"github.com/churnctl/churnctl/agent/internal/ship"
	"github.com/churnctl/churnctl/agent/internal/usage"
	"github.com/churnctl/churnctl/agent/internal/watch"
	"github.com/churnctl/churnctl/internal/client"
	"github.com/churnctl/churnctl/internal/extract/redact"
	"github.com/churnctl/churnctl/internal/setting"
	"github.com/churnctl/churnctl/internal/version"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

const (
	// shutdownDrain fits a pod's default 30 s of grace. An upgrade replaces the server at the
	// same time, and a spool that is not delivered goes with the pod.
	shutdownDrain = 20 * time.Second
	// connectTimeout is short because a Service sends the first attempt after a server's
	// end to its old address, where nothing answers. Later attempts get up to 10 s.
	connectTimeout = 3 * time.Second
	watchRetry     = 5 * time.Second
	// statusPeriod keeps a target well within the time after which the server forgets it.
	statusPeriod = time.Minute
)

type daemon struct {
	*daemonOptions
	clients
	logger      *slog.Logger
	redactor    *redact.Redactor
	credentials *reach.Credentials
	kubelet     reach.Tokens
	shipper     *ship.Shipper
	health      *health
	// watching says that this agent holds the Lease, and watchState what its watch leaves out.
	watching   atomic.Bool
	watchState atomic.Pointer[churnv1.HeartbeatRequest_Watch]
	// news brings the next heartbeat forward.
	news chan struct{}
}

// runDaemon fails on what only a person can mend. It outlasts an absent server or API server.
func runDaemon(ctx context.Context, o *daemonOptions, logger *slog.Logger) error {
	d := &daemon{daemonOptions: o, logger: logger, news: make(chan struct{}, 1)}
	d.health = newHealth(&d.watching)
	if err := d.prepare(ctx); err != nil {
		return err
	}
	o.server.Cluster = o.cluster
	o.server.ConnectTimeout = connectTimeout
	conn, err := client.Dial(o.server)
	if err != nil {
		return err
	}
	defer conn.Close()
	if o.listen != "" {
		stop, err := d.health.serve(o.listen, logger)
		if err != nil {
			return err
		}
		defer stop()
	}
	shipping := ship.Options{SpoolDir: o.spoolDir, MaxBytes: o.spoolSize.Value(), Cluster: o.cluster, Agent: d.describe, Logger: logger}
	if !o.has(scrapeRole) {
		shipping.Component = setting.Watcher
	}
	if d.shipper, err = ship.New(conn, shipping); err != nil {
		return err
	}
	d.health.registry.MustRegister(d.shipper.Metrics()...)
	logger.Info("agent started", "version", version.String(), "roles", o.roles, "node", o.node, "server", o.server.Address)

	group, running := errgroup.WithContext(ctx)
	group.Go(func() error {
		d.heartbeat(running, churnv1.NewIngestServiceClient(conn))
		return nil
	})
	if o.has(scrapeRole) {
		group.Go(func() error {
			fleet.Run(running, d.fleetOptions())
			return nil
		})
	} else {
		d.health.ready.Store(true)
	}
	if o.has(watchRole) {
		o.lease.Config, o.lease.Logger = d.config, logger
		group.Go(func() error { return lead.Run(running, o.lease, d.watch) })
	}
	err = group.Wait()
	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownDrain)
	defer cancel()
	err = errors.Join(err, d.shipper.Close(draining))
	if d.shipper.Drained() {
		d.farewell(ctx, churnv1.NewIngestServiceClient(conn))
	}
	return err
}

func (d *daemon) fleetOptions() fleet.Options {
	o := fleet.Options{
		Client: d.typed, Dynamic: d.dynamic, Node: d.node, Filter: d.filter, OwnLease: d.lease.Name,
		Schedule: d.schedule, Discovery: d.discovery, Context: d.context, Logger: d.logger,
		Ready:   func() { d.health.ready.Store(true) },
		Targets: func(delta int) { d.health.targets.Add(float64(delta)) },
		Scrape: scrape.Options{
			Routes: reach.Routes{Direct: true, Credentials: d.credentials}, Redactor: d.redactor, NoTrace: d.noTrace,
			Usage:   usage.FromKubelet(d.typed, d.kubelet, scrape.UsageEvery*d.schedule.Metrics*9/10),
			Observe: d.health.observe, OnBurst: d.health.bursts.Inc,
			// Add fails only after Close.
			Emit: func(r *churnv1.Record) { _ = d.shipper.Add(r) },
		},
	}
	o.Schedule.Status = min(d.discovery, statusPeriod)
	if d.tokenAccount.Given() {
		o.Scrape.Routes.Vet = reach.ReviewsTokens(d.typed)
	}
	if d.portForward {
		o.Scrape.Routes.Forward = d.config
	}
	if d.sampler {
		o.Scrape.Sampler = nodeSampler{sampler.New()}
	}
	if !d.noLogs {
		o.Scrape.Logs = d.typed
	}
	return o
}

// watch records the cluster's changes while this agent holds the Lease.
func (d *daemon) watch(ctx context.Context) {
	defer d.watching.Store(false)
	defer d.watchState.Store(nil)
	if err := d.record(ctx); err != nil && ctx.Err() == nil {
		d.logger.Warn("cannot watch the cluster", "error", err)
		pause.For(ctx, watchRetry)
	}
}

func (d *daemon) record(ctx context.Context) error {
	redactor, err := d.watchRedactor(ctx)
	if err != nil {
		return err
	}
	return watch.Run(ctx, watch.Options{
		Config: d.config, Redactor: redactor, Namespaces: d.filter.Namespaces,
		MaxWatches: d.maxWatches, ForbiddenAdvice: d.forbiddenAdvice, Logger: d.logger,
		Unwatched: d.noteUnwatched,
		Ready: func() {
			d.watching.Store(true)
			d.beatNow()
		},
	}, d.shipper.Add)
}
