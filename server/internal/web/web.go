// Package web serves the pages, /metrics and /healthz.
package web

import (
	"bytes"
	"embed"
	"fmt"
	"html/template"
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"google.golang.org/grpc/codes"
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
	// Analyze makes the reports. That of an operator covers the last Window.
	Analyze incident.Analyzer
	Window  time.Duration
	Log     *slog.Logger
}

//go:embed *.tmpl page.css
var files embed.FS

var templates = template.Must(template.New("").Funcs(formats).ParseFS(files, "*.tmpl"))

const policy = "default-src 'none'; style-src 'self'; img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

type site struct {
	Config
	sessions sessions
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
	{"POST /sign-in", "", true, (*site).signIn},
	{"POST /sign-out", "", true, (*site).signOut},
	{"GET /{$}", auth.Read, true, (*site).overview},
	{"GET /incidents/{fingerprint}", auth.Read, true, (*site).incidentReport},
	{"GET /operator", auth.Read, true, (*site).operatorReport},
}

// New returns the HTTP server.
func New(c Config) *http.Server {
	s := &site{c, sessions{c.Sessions}, make(chan struct{}, 2)}
	mux := http.NewServeMux()
	for _, route := range Routes {
		mux.HandleFunc(route.Pattern, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Security-Policy", policy)
			w.Header().Set("X-Frame-Options", "DENY")
			w.Header().Set("X-Content-Type-Options", "nosniff")
			w.Header().Set("Cache-Control", "no-store")
			if err := s.handle(route, w, r); err != nil {
				s.refuse(route, w, r, status.Convert(err))
			}
		})
	}
	return &http.Server{
		Handler:        http.NewCrossOriginProtection().Handler(mux),
		ReadTimeout:    time.Minute,
		WriteTimeout:   5 * time.Minute,
		IdleTimeout:    2 * time.Minute,
		MaxHeaderBytes: 64 << 10,
		ErrorLog:       slog.NewLogLogger(c.Log.Handler(), slog.LevelError),
	}
}

func (s *site) handle(route Route, w http.ResponseWriter, r *http.Request) error {
	if route.Right == "" {
		return route.serve(s, w, r, nil)
	}
	c := auth.Credential{Token: auth.Bearer(r.Header.Get("Authorization"))}
	if c.Token == "" {
		var err error
		if c.Token, err = s.sessions.lookUp(r); err != nil {
			return err
		}
	}
	if r.TLS != nil {
		c.Chain = r.TLS.PeerCertificates
	}
	scope, err := s.Guard.Admit(r.Context(), c, route.Right)
	if err != nil {
		return err
	}
	end, err := s.Quota.Begin(scope.Caller())
	if err != nil {
		return err
	}
	defer end()
	return route.serve(s, w, r, scope)
}

var httpStatus = map[codes.Code]int{
	codes.Unauthenticated:   http.StatusUnauthorized,
	codes.PermissionDenied:  http.StatusForbidden,
	codes.NotFound:          http.StatusNotFound,
	codes.InvalidArgument:   http.StatusBadRequest,
	codes.OutOfRange:        http.StatusBadRequest,
	codes.ResourceExhausted: http.StatusTooManyRequests,
	codes.Unavailable:       http.StatusServiceUnavailable,
	codes.Canceled:          http.StatusRequestTimeout,
}

// refusal is the page for an error. Where another token would help, it is the sign-in form.
type refusal struct {
	Title, Message, Next string
	SignIn               bool
}

func (s *site) refuse(route Route, w http.ResponseWriter, r *http.Request, why *status.Status) {
	code, ok := httpStatus[why.Code()]
	if !ok {
		code = http.StatusInternalServerError
		s.Log.Error("cannot serve a page", "path", r.URL.Path, "error", why.Message())
	}
	if code == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", `Bearer realm="churn-server"`)
	}
	page := refusal{Title: http.StatusText(code), Message: why.Message(), Next: r.URL.RequestURI()}
	if code == http.StatusUnauthorized || code == http.StatusForbidden {
		page.Title, page.SignIn = "Sign in", true
	}
	if r.Method == http.MethodPost {
		page.Next = r.PostFormValue("next")
	} else if why.Message() == status.Convert(auth.ErrNoCredential).Message() {
		page.Message = ""
	}
	if !route.page || render(w, code, "refusal.tmpl", page) != nil {
		http.Error(w, why.Message(), code)
	}
}

// render writes nothing if the template fails.
func render[T refusal | overview](w http.ResponseWriter, code int, name string, data T) error {
	var page bytes.Buffer
	if err := templates.ExecuteTemplate(&page, name, data); err != nil {
		return err
	}
	send(w, code, &page)
	return nil
}

func send(w http.ResponseWriter, code int, page *bytes.Buffer) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(code)
	_, _ = page.WriteTo(w) // fails only when the browser has left
}

func (*site) health(w http.ResponseWriter, _ *http.Request, _ *auth.Scope) error {
	fmt.Fprintln(w, "ok")
	return nil
}

func (s *site) metrics(w http.ResponseWriter, r *http.Request, _ *auth.Scope) error {
	promhttp.HandlerFor(s.Metrics, promhttp.HandlerOpts{}).ServeHTTP(w, r)
	return nil
}

func (*site) style(w http.ResponseWriter, r *http.Request, _ *auth.Scope) error {
	http.ServeFileFS(w, r, files, "page.css")
	return nil
}
