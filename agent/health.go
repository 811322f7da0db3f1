package agent

import (
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// health is what the daemon tells about itself.
type health struct {
	// ready ignores the server: an agent that spools is doing its job.
	ready    atomic.Bool
	registry *prometheus.Registry
	targets  prometheus.Gauge
	bursts   prometheus.Counter
	scrapes  *prometheus.CounterVec
}

func newHealth(watching *atomic.Bool) *health {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), collectors.NewGoCollector())
	with := promauto.With(registry)
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "churn_agent_watching", Help: "Whether this agent holds the Lease and watches the cluster."}, func() float64 {
		if watching.Load() {
			return 1
		}
		return 0
	})
	return &health{
		registry: registry,
		targets:  with.NewGauge(prometheus.GaugeOpts{Name: "churn_agent_targets", Help: "Containers being scraped."}),
		bursts:   with.NewCounter(prometheus.CounterOpts{Name: "churn_agent_bursts_total", Help: "Bursts taken of busy targets."}),
		scrapes:  with.NewCounterVec(prometheus.CounterOpts{Name: "churn_agent_scrapes_total", Help: "Attempts to collect a signal."}, []string{"signal", "result"}),
	}
}

func (h *health) observe(signal churnv1.TargetStatus_Signal, ok bool) {
	result := "failure"
	if ok {
		result = "success"
	}
	h.scrapes.WithLabelValues(strings.ToLower(strings.TrimPrefix(signal.String(), "SIGNAL_")), result).Inc()
}

func (h *health) serve(address string, logger *slog.Logger) (stop func(), err error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w: choose another --listen address", err)
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(h.registry, promhttp.HandlerOpts{DisableCompression: true}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !h.ready.Load() {
			http.Error(w, "the node's pods have not been listed yet", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	go func() { _ = server.Serve(listener) }()
	logger.Info("serving probes and metrics", "address", listener.Addr().String())
	return func() { server.Close() }, nil
}
