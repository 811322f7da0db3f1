// Package web serves the pages, /metrics and /healthz.
package web

import (
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/churnctl/churnctl/server/internal/auth"
	"github.com/churnctl/churnctl/server/internal/history"
	"github.com/churnctl/churnctl/server/internal/incident"
	"github.com/churnctl/churnctl/server/internal/quota"
)

// Config is what the pages work with.
type Config struct {
	Pages   bool
	History *history.History
	Guard   *auth.Guard
	Quota   *quota.Quota
	Metrics prometheus.Gatherer
	// Analyze makes the reports. That of an operator covers the last Window.
	Analyze incident.Analyzer
	Window  time.Duration
	Log     *slog.Logger
}

// New returns the HTTP server.
func New(c Config) *http.Server {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		if _, err := c.Guard.Admit(r.Context(), auth.Credential{Token: auth.Bearer(r.Header.Get("Authorization"))}, auth.Metrics); err != nil {
			http.Error(w, err.Error(), http.StatusUnauthorized)
			return
		}
		promhttp.HandlerFor(c.Metrics, promhttp.HandlerOpts{}).ServeHTTP(w, r)
	})
	return &http.Server{Handler: mux, ReadHeaderTimeout: 20 * time.Second}
}
