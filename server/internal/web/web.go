// Package web serves the pages, /metrics and /healthz.
package web

import (
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"google.golang.org/grpc/status"

	"github.com/churnctl/churnctl/server/internal/auth"
	"github.com/churnctl/churnctl/server/internal/history"
	"github.com/churnctl/churnctl/server/internal/incident"
	"github.com/churnctl/churnctl/server/internal/quota"
	"github.com/churnctl/churnctl/server/internal/session"
)

// Config is what the pages work with.
type Config struct {
	History  *history.History
	Guard    *auth.Guard
	Quota    *quota.Quota
	Metrics  prometheus.Gatherer
	Sessions session.Sessions
	// Analyze makes the reports. That of an operator covers the last Window of the period, until a span is picked.
	Analyze incident.Analyzer
	Window  time.Duration
	Log     *slog.Logger
}

const policy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

type site struct {
	Config
	// analyses bounds the memory and CPU that reports take from ingest.
	analyses chan struct{}
}

// Route is a pattern and the right that it needs. One without a right reveals nothing.
type Route struct {
	Pattern string
	Right   auth.Right
	page    bool
	serve   func(*site, http.ResponseWriter, *http.Request, *auth.Scope) error
}

// Routes lists all that is served.
var Routes = []Route{
	{"GET /healthz", "", false, (*site).health},
	{"GET /metrics", auth.Metrics, false, (*site).metrics},
	{"GET /page.css", "", true, (*site).style},
	{"GET /page.js", "", true, (*site).script},
	{"GET /sign-in", "", true, (*site).signInForm},
	{"POST /sign-in", "", true, (*site).signIn},
	{"POST /sign-out", "", true, (*site).signOut},
	{"GET /{$}", auth.Read, true, (*site).overview},
	{"GET /incidents/{fingerprint}", auth.Read, true, (*site).incident},
	{"GET /operator", auth.Read, true, (*site).operator},
	{"GET /rankings", auth.Read, true, (*site).rankings},
	{"/", "", true, (*site).unknown},
}

// New returns the HTTP server.
func New(c Config) *http.Server {
	s := &site{c, make(chan struct{}, 2)}
	mux := http.NewServeMux()
	for _, route := range Routes {
		mux.HandleFunc(route.Pattern, func(w http.ResponseWriter, r *http.Request) {
			if scope, err := s.handle(route, w, r); err != nil {
				s.refuse(w, r, scope, status.Convert(err), route.page)
			}
		})
	}
	sameOrigin := http.NewCrossOriginProtection()
	sameOrigin.SetDenyHandler(http.HandlerFunc(s.crossOrigin))
	return &http.Server{
		Handler:        withHeaders(sameOrigin.Handler(mux)),
		ReadTimeout:    time.Minute,
		WriteTimeout:   5 * time.Minute,
		IdleTimeout:    2 * time.Minute,
		MaxHeaderBytes: 64 << 10,
		ErrorLog:       slog.NewLogLogger(c.Log.Handler(), slog.LevelError),
	}
}

func withHeaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("X-Frame-Options", "DENY")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

// handle returns the caller's scope too, if they were admitted.
func (s *site) handle(route Route, w http.ResponseWriter, r *http.Request) (*auth.Scope, error) {
	if route.Right == "" {
		return nil, route.serve(s, w, r, nil)
	}
	c := auth.Credential{Token: auth.Bearer(r.Header.Get("Authorization"))}
	if c.Token == "" {
		var err error
		if c.Token, err = s.sessionToken(r); err != nil {
			return nil, err
		}
	}
	if r.TLS != nil {
		c.Chain = r.TLS.PeerCertificates
	}
	scope, err := s.Guard.Admit(r.Context(), c, route.Right)
	if err != nil {
		return nil, err
	}
	end, err := s.Quota.Begin(scope.Caller())
	if err != nil {
		return scope, err
	}
	defer end()
	return scope, route.serve(s, w, r, scope)
}

func (*site) health(w http.ResponseWriter, _ *http.Request, _ *auth.Scope) error {
	fmt.Fprintln(w, "ok")
	return nil
}

func (s *site) metrics(w http.ResponseWriter, r *http.Request, _ *auth.Scope) error {
	promhttp.HandlerFor(s.Metrics, promhttp.HandlerOpts{}).ServeHTTP(w, r)
	return nil
}
