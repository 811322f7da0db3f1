// Package api serves the gRPC API.
package api

import (
	"context"
	"io"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"google.golang.org/grpc"
	_ "google.golang.org/grpc/encoding/gzip" // for clients on slow links
	"google.golang.org/grpc/health"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"

	"github.com/churnctl/churnctl/internal/client/protocol"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/server/internal/auth"
	"github.com/churnctl/churnctl/server/internal/clock"
	"github.com/churnctl/churnctl/server/internal/history"
	"github.com/churnctl/churnctl/server/internal/quota"
	"github.com/churnctl/churnctl/server/internal/split"
)

// Store is the part of the database that is used here and not through history.
type Store interface {
	Append(...*churnv1.IngestRequest) error
	Backup(io.Writer) error
}

// Config is what the services work with.
type Config struct {
	Store           Store
	History         *history.History
	Guard           *auth.Guard
	Quota           *quota.Quota
	MaxMessageBytes int
	Metrics         prometheus.Registerer
	Log             *slog.Logger
}

// New returns the server. Once ctx ends it reports itself unhealthy and ends
// the ingest streams, which would otherwise hold up a graceful stop for ever.
func New(ctx context.Context, c Config) *grpc.Server {
	counters := promauto.With(c.Metrics)
	server := grpc.NewServer(
		grpc.Creds(split.Credentials()),
		grpc.MaxRecvMsgSize(c.MaxMessageBytes),
		grpc.MaxHeaderListSize(64<<10),
		grpc.MaxConcurrentStreams(100),
		grpc.ConnectionTimeout(20*time.Second),
		// gRPC's default allows one ping in five minutes, and hangs up on clients that check sooner.
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: 2 * protocol.PingPeriod, Timeout: protocol.PingPeriod, MaxConnectionIdle: 15 * time.Minute}),
		// The database closes after Stop.
		grpc.WaitForHandlers(true),
	)
	services := &gate{Server: server, Config: c, requests: counters.NewCounterVec(prometheus.CounterOpts{
		Name: "churn_grpc_requests_total", Help: "Finished calls, refusals included.",
	}, []string{"method", "code"})}
	churnv1.RegisterIngestServiceServer(services, &ingest{
		Config: c, stopping: ctx.Done(), clocks: clock.New(c.Log, c.History.Roster.ClockOffset),
		records:  counters.NewCounter(prometheus.CounterOpts{Name: "churn_ingest_records_total", Help: "Records acknowledged, resent ones included."}),
		bytes:    counters.NewCounter(prometheus.CounterOpts{Name: "churn_ingest_bytes_total", Help: "The size of the acknowledged batches."}),
		failures: counters.NewCounter(prometheus.CounterOpts{Name: "churn_ingest_failures_total", Help: "Batches that the database did not take."}),
	})
	churnv1.RegisterQueryServiceServer(services, &query{history: c.History})
	churnv1.RegisterIncidentServiceServer(services, &incidents{history: c.History, log: c.Log})
	churnv1.RegisterBackupServiceServer(services, &backup{store: c.Store})

	status := health.NewServer()
	for name := range server.GetServiceInfo() {
		status.SetServingStatus(name, healthv1.HealthCheckResponse_SERVING)
	}
	context.AfterFunc(ctx, status.Shutdown)
	healthv1.RegisterHealthServer(services, status)
	reflection.Register(services)
	return server
}
