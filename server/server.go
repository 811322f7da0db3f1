// Package server stores what agents collect, serves it to readers, and keeps
// the incidents that it finds there. A batch is acknowledged only once it is
// durable, and a reader gets nothing from a namespace that they may not see.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/churnctl/churnctl/internal/analysis"
	"github.com/churnctl/churnctl/internal/client/protocol"
	"github.com/churnctl/churnctl/internal/version"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/server/internal/api"
	"github.com/churnctl/churnctl/server/internal/history"
	"github.com/churnctl/churnctl/server/internal/incident"
	"github.com/churnctl/churnctl/server/internal/quota"
	"github.com/churnctl/churnctl/server/internal/roster"
	"github.com/churnctl/churnctl/server/internal/split"
	"github.com/churnctl/churnctl/server/internal/web"
	"github.com/churnctl/churnctl/storage"
	"github.com/churnctl/churnctl/storage/bolt"
)

const (
	defaultWindow = 10 * time.Minute
	// stopGrace fits well within a pod's default 30 seconds.
	stopGrace = 10 * time.Second
	// tidyPeriod is also how much of the agents' progress a crash forgets.
	tidyPeriod = 15 * time.Second
	// Evidence may take one part in this many of the size cap, before compression.
	evidenceShare = 4
)

// Options configure Run.
type Options struct {
	// DataDir holds the database and any generated credentials. It is created if need be.
	DataDir string
	// Listener serves gRPC and HTTP. Run closes it.
	Listener net.Listener
	// Logger is silent if nil.
	Logger *slog.Logger
	// Insecure turns off TLS and authentication.
	Insecure bool
}

// Run is a server inside another program. It keeps every record, sets no quota
// and looks for no incidents; [Command] does those. It serves until ctx ends,
// then lets calls finish for up to ten seconds and returns nil.
func Run(ctx context.Context, o Options) error {
	return config{DataDir: o.DataDir, Listener: o.Listener, Logger: o.Logger, Insecure: o.Insecure}.run(ctx)
}

func (o config) run(ctx context.Context) (err error) {
	if o.Listener == nil {
		return errors.New("the server has no listener")
	}
	defer o.Listener.Close()
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	o.MaxMessageBytes = cmp.Or(o.MaxMessageBytes, protocol.MaxMessageBytes)
	o.AnalysisWindow = cmp.Or(o.AnalysisWindow, defaultWindow)
	o.grace = cmp.Or(o.grace, stopGrace)
	if o.analyze == nil {
		o.analyze = analysis.Run
	}
	if err := o.check(); err != nil {
		return err
	}
	db, err := bolt.Open(o.DataDir, bolt.Options{MaxAge: o.Retention, MaxBytes: o.RetentionBytes, Logger: o.Logger})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	return o.serve(ctx, db)
}

func (o config) serve(ctx context.Context, db storage.Store) error {
	known, err := load(db, o.MaxQuerySpan)
	if err != nil {
		return err
	}
	tlsConfig, err := o.tlsConfig(ctx)
	if err != nil {
		return err
	}
	guard, err := o.guard()
	if err != nil {
		return err
	}
	guard.Directory = known.Directory
	if guard.Own, err = o.ownCluster(db, known); err != nil {
		return fmt.Errorf("load the name of the server's cluster: %w", err)
	}
	limits := quota.New(o.MaxRequestRate, o.MaxIngestRate)
	monitor := &incident.Monitor{
		Ledger: known.Ledger, Query: db.Query, Analyze: o.analyze,
		Period: o.AnalysisPeriod, Window: o.AnalysisWindow, Retention: o.Retention, Log: o.Logger,
	}
	if err := monitor.Resume(); err != nil {
		return fmt.Errorf("load the list of late windows: %w", err)
	}
	metrics := newRegistry(known)

	group, ctx := errgroup.WithContext(ctx)
	rpc := api.New(ctx, api.Config{
		Store: db, History: known, Guard: guard, Quota: limits, Metrics: metrics, Log: o.Logger,
		MaxMessageBytes: int(min(o.MaxMessageBytes, math.MaxInt32)),
		Stored: func(batch *churnv1.IngestRequest) {
			known.Roster.Observe(batch)
			// A period's end can wait for tidy, which also retries and reports a failure. Its existence cannot.
			if known.Images.Observe(batch) {
				_ = known.Images.Save()
			}
			known.Spools.Observe(batch, time.Now())
			monitor.Observe(batch)
		},
	})
	pages := web.New(web.Config{
		History: known, Guard: guard, Quota: limits, Metrics: metrics,
		Analyze: o.analyze, Window: o.AnalysisWindow, Log: o.Logger,
	})
	port := split.New(o.Listener, tlsConfig, o.Logger)

	group.Go(func() error { return port.Serve(ctx) })
	group.Go(func() error { return unless(rpc.Serve(port.GRPC), grpc.ErrServerStopped) })
	group.Go(func() error { return unless(pages.Serve(port.HTTP), http.ErrServerClosed) })
	group.Go(func() error { o.tidy(ctx, known); return nil })
	if o.AnalysisPeriod > 0 {
		metrics.MustRegister(monitor)
		group.Go(func() error { monitor.Run(ctx); return nil })
	}
	o.Logger.Info("serving", "address", o.Listener.Addr().String(), "insecure", o.Insecure, "data", o.DataDir, "version", version.String())

	<-ctx.Done()
	o.stop(rpc, pages)
	err = group.Wait()
	if err := errors.Join(known.Images.Save(), known.Spools.Save()); err != nil {
		o.Logger.Error("cannot save the image periods and the agents' progress", "error", err)
	}
	return err
}

func load(db storage.Store, maxSpan time.Duration) (*history.History, error) {
	ledger, err := incident.Load(db)
	if err != nil {
		return nil, fmt.Errorf("load the incidents: %w", err)
	}
	images, err := roster.LoadImages(db)
	if err != nil {
		return nil, fmt.Errorf("load the image periods: %w", err)
	}
	spools, err := roster.LoadSpools(db, time.Now())
	if err != nil {
		return nil, fmt.Errorf("load the agents' progress: %w", err)
	}
	return &history.History{
		Store: db, Roster: roster.New(), Images: images, Spools: spools, Ledger: ledger, MaxSpan: maxSpan,
	}, nil
}

func unless(err, expected error) error {
	if errors.Is(err, expected) {
		return nil
	}
	return err
}

// stop bounds the wait, since a reader that has stopped reading would hold it for ever.
func (o config) stop(rpc *grpc.Server, pages *http.Server) {
	ctx, cancel := context.WithTimeout(context.Background(), o.grace)
	defer cancel()
	context.AfterFunc(ctx, rpc.Stop)
	rpc.GracefulStop()
	if pages.Shutdown(ctx) != nil {
		pages.Close()
	}
}

// tidy expires and saves what the server keeps beside the records.
func (o config) tidy(ctx context.Context, known *history.History) {
	ticker := time.NewTicker(tidyPeriod)
	defer ticker.Stop()
	for {
		known.Roster.Expire()
		stats, err := known.Store.Stats()
		known.Images.Expire(stats.Oldest)
		err = errors.Join(err, known.Ledger.Expire(o.IncidentRetention, o.RetentionBytes/evidenceShare))
		if err := errors.Join(err, known.Images.Save(), known.Spools.RecordLosses(time.Now())); err != nil {
			o.Logger.Error("cannot tidy the database", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}
