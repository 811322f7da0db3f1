// Package server stores what agents collect, serves it to readers, and keeps
// the incidents that it finds there. A batch is acknowledged only once it is
// durable, and a reader gets nothing from a namespace that they may not see.
package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"net/http"
	"os"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/churnctl/churnctl/internal/analysis"
	"github.com/churnctl/churnctl/internal/client/protocol"
	"github.com/churnctl/churnctl/internal/version"
	"github.com/churnctl/churnctl/server/internal/api"
	"github.com/churnctl/churnctl/server/internal/digest"
	"github.com/churnctl/churnctl/server/internal/history"
	"github.com/churnctl/churnctl/server/internal/incident"
	"github.com/churnctl/churnctl/server/internal/quota"
	"github.com/churnctl/churnctl/server/internal/roster"
	"github.com/churnctl/churnctl/server/internal/session"
	"github.com/churnctl/churnctl/server/internal/split"
	"github.com/churnctl/churnctl/server/internal/web"
	"github.com/churnctl/churnctl/storage"
	"github.com/churnctl/churnctl/storage/bolt"
)

const (
	defaultWindow = 10 * time.Minute
	// stopGrace fits well within a pod's default 30 seconds.
	stopGrace = 10 * time.Second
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
	return config{DataDir: o.DataDir, Listener: o.Listener, Logger: o.Logger, Insecure: o.Insecure, embedded: true}.run(ctx)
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
	db, err := o.open(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	return o.serve(ctx, db)
}

func (o config) open(ctx context.Context) (storage.Store, error) {
	if o.Fleet.given() {
		return o.Fleet.connect(ctx, FleetOptions{Bucket: o.Fleet.Bucket, Database: o.Fleet.Database, Retention: o.Retention, Logger: o.Logger})
	}
	db, err := bolt.Open(o.DataDir, bolt.Options{MaxAge: o.Retention, MaxBytes: o.RetentionBytes, Logger: o.Logger})
	if err != nil {
		return nil, explainUnwritable(o.DataDir, err)
	}
	return db, nil
}

func (o config) serve(ctx context.Context, db storage.Store) error {
	if err := upgradeState(db); err != nil {
		return err
	}
	if err := incident.UpgradeLate(ctx, db, o.AnalysisWindow); err != nil {
		return fmt.Errorf("load the list of late windows: %w", err)
	}
	summaries := digest.New(db)
	known := &history.History{Store: db, Summaries: summaries, Roster: roster.New(db), Ledger: incident.NewLedger(db), MaxSpan: o.MaxQuerySpan}
	host, _ := os.Hostname()
	replica := host + "-" + rand.Text()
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
		Store: db, Replica: replica, Summaries: summaries, Analyze: o.analyze,
		Period: o.AnalysisPeriod, Window: o.AnalysisWindow, Retention: o.Retention, Log: o.Logger,
	}
	metrics := newRegistry(known)
	metrics.MustRegister(&impatient{Collector: summaries})
	if o.AnalysisPeriod > 0 {
		metrics.MustRegister(&impatient{Collector: monitor})
	}
	if fleet, ok := db.(Fleet); ok {
		metrics.MustRegister(fleet)
	}

	group, ctx := errgroup.WithContext(ctx)
	rpc := api.New(ctx, api.Config{
		Store: db, History: known, Guard: guard, Quota: limits, Metrics: metrics, Log: o.Logger,
		MaxMessageBytes: int(min(o.MaxMessageBytes, math.MaxInt32)),
	})
	pages := web.New(web.Config{
		History: known, Guard: guard, Quota: limits, Metrics: metrics, Sessions: session.Sessions{Store: db},
		Analyze: o.analyze, Window: o.AnalysisWindow, Log: o.Logger,
	})
	port := split.New(o.Listener, tlsConfig, o.Logger)

	group.Go(func() error { return port.Serve(ctx) })
	group.Go(func() error { return unless(rpc.Serve(port.GRPC), grpc.ErrServerStopped) })
	group.Go(func() error { return unless(pages.Serve(port.HTTP), http.ErrServerClosed) })
	group.Go(func() error { o.tidy(ctx, db, known, replica); return nil })
	if !o.embedded {
		group.Go(func() error { summaries.Run(ctx, monitor.Mine, o.Logger); return nil })
	}
	if o.AnalysisPeriod > 0 {
		group.Go(func() error { monitor.Run(ctx); return nil })
	}
	o.Logger.Info("serving", "address", o.Listener.Addr().String(), "insecure", o.Insecure, "data", cmp.Or(o.DataDir, o.Fleet.Bucket), "version", version.String())

	<-ctx.Done()
	o.stop(rpc, pages)
	err = group.Wait()
	if err := known.Roster.Save(); err != nil {
		o.Logger.Error("cannot save the image periods and the agents' progress", "error", err)
	}
	return err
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
