package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/churnctl/churnctl/bench/internal/proc"
	"github.com/churnctl/churnctl/lab/cluster"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

const agentPackage = "./cmd/churn-agent"

func init() {
	registerOnInputs("agent-quiet", 50, agentQuiet)
	registerOnInputs("agent-scrape", 51, agentScrape)
}

// agentQuiet runs the default schedule. Routine profiles start at random moments, so
// any span holds its share; the two slow chores are brought forward into the span.
func agentQuiet(ctx context.Context, e *env, in *inputs) ([]result, error) {
	const targets = 10
	m, err := e.scrapeReplay(ctx, targets, in.quiet.serving(in.quiet.cpu), scale(e, 45*time.Second, 15*time.Second),
		"--discovery-interval", "40s", "--context-interval", "40s")
	if err != nil {
		return nil, err
	}
	return []result{{
		measure: "Agent with 10 quiet targets", target: "under 0.01 core and 48 MiB", met: m.cores < 0.01 && m.PeakBytes < 48<<20,
		got:    fmt.Sprintf("%.4f, %s", m.cores, mebibytes(m.PeakBytes)),
		beside: fmt.Sprintf("%d scrapes, %d CPU profiles; %s without mapped files", m.scrapes, m.profiles, mebibytes(m.HeapBytes)),
	}}, nil
}

// agentScrape takes a CPU and a goroutine profile of each target about every
// second, and counts only the first. A tenth of the targets shows how the cost grows.
func agentScrape(ctx context.Context, e *env, in *inputs) ([]result, error) {
	const targets = 120
	scrape := func(targets int) (scraping, error) {
		defer e.cleanUp()
		return e.scrapeReplay(ctx, targets, in.quiet.serving(in.series), scale(e, 15*time.Second, 4*time.Second), "--profile-interval", "1s", "--profile-duration", "1s")
	}
	tenth, err := scrape(targets / 10)
	if err != nil {
		return nil, err
	}
	m, err := scrape(targets)
	if err != nil {
		return nil, err
	}
	rate := float64(m.profiles) / m.span.Seconds()
	return []result{{
		measure: "Agent scraping 100 profiles a second", target: "under 0.3 core and 128 MiB", met: rate >= 100 && m.cores < 0.3 && m.PeakBytes < 128<<20,
		got: fmt.Sprintf("%.3f, %s", m.cores, mebibytes(m.PeakBytes)), beside: fmt.Sprintf("%.0f CPU profiles a second, replayed on loopback", rate),
	}, growth(fmt.Sprintf("Agent with %d targets", targets), tenth.Usage, m.Usage, proc.Usage{})}, nil
}

// scraping is what an agent used over a span, and what the server got from it.
type scraping struct {
	proc.Usage
	span              time.Duration
	cores             float64
	profiles, scrapes int
}

// scrapeReplay measures an agent on a real API server, whose pods all answer through one handler.
func (e *env) scrapeReplay(ctx context.Context, targets int, handler http.Handler, span time.Duration, args ...string) (m scraping, err error) {
	if _, err := e.binary(ctx, agentPackage); err != nil {
		return m, err
	}
	c, err := cluster.Start(ctx, cluster.Options{})
	if err != nil {
		return m, err
	}
	e.onCleanup(c.Stop)
	if _, err := e.deployServing(ctx, c, "operator", targets, handler); err != nil {
		return m, err
	}
	s, agent, err := e.startScraper(ctx, c, args...)
	if err != nil {
		return m, err
	}
	began := time.Now()
	err = awaitStored(ctx, s, began.Add(-time.Minute), targets, func(r *churnv1.Record) bool { return r.GetObject().GetRef().GetKind() == "Pod" })
	if err != nil {
		return m, fmt.Errorf("%w; the agent said: %.1000s", err, agent.Output())
	}

	since := time.Now()
	before, err := agent.Usage()
	if err != nil {
		return m, err
	}
	if err := pause(ctx, span); err != nil {
		return m, err
	}
	if m.Usage, err = agent.Usage(); err != nil {
		return m, err
	}
	until := time.Now()
	m.span = until.Sub(since)
	m.CPU -= before.CPU
	m.cores = m.CPU.Seconds() / m.span.Seconds()
	// Records arrive in order, so a later one shows that the span's are all there.
	later := func(r *churnv1.Record) bool { return r.GetMetrics() != nil && r.GetTimeUnixNano() > until.UnixNano() }
	if err := awaitStored(ctx, s, until, 1, later); err != nil {
		return m, err
	}
	agent.Stop()
	inSpan := func(r *churnv1.Record) bool {
		return r.GetTimeUnixNano() >= since.UnixNano() && r.GetProfile().GetKind() == churnv1.Profile_KIND_CPU
	}
	if m.profiles, err = s.count(ctx, since, until, inSpan); err != nil {
		return m, err
	}
	m.scrapes, err = s.count(ctx, since, until, func(r *churnv1.Record) bool { return r.GetMetrics() != nil })
	if err == nil && m.scrapes == 0 {
		err = errors.New("the agent scraped nothing")
	}
	return m, err
}

// deployServing starts an operator's pods, which have a handler in place of a process. The result deletes them.
func (e *env) deployServing(ctx context.Context, c *cluster.Cluster, name string, replicas int, handler http.Handler) (func() error, error) {
	w := cluster.Workload{Namespace: "bench", Name: name, Replicas: replicas}
	w.Template.Spec.Containers = []corev1.Container{{Name: "manager", Image: "example.com/" + name, Args: []string{"--leader-elect", "--metrics-bind-address=:8080"}}}
	pods, err := c.Deploy(ctx, w)
	if err != nil {
		return nil, err
	}
	serving := &http.Server{Handler: handler}
	e.onCleanup(func() { serving.Close() })
	for _, pod := range pods {
		listener, err := net.Listen("tcp", pod.Address(8080))
		if err != nil {
			return nil, err
		}
		go func() { _ = serving.Serve(listener) }()
	}
	return func() (err error) {
		for _, pod := range pods {
			err = errors.Join(err, pod.Delete(ctx))
		}
		return errors.Join(err, serving.Close())
	}, nil
}

// startScraper runs a server, and an agent for the first node with its spool on disk.
func (e *env) startScraper(ctx context.Context, c *cluster.Cluster, args ...string) (*server, *proc.Process, error) {
	s, err := e.startServer(ctx, "--max-ingest-rate", "0", "--analysis-period", "0")
	if err != nil {
		return nil, nil, err
	}
	spool, err := e.tempDir("spool")
	if err != nil {
		return nil, nil, err
	}
	agent, err := e.start(ctx, agentPackage, append([]string{
		"--kubeconfig", c.Kubeconfig(), "--roles", "scrape", "--node", c.Nodes()[0], "--server", s.address, "--insecure", "--spool-dir", spool,
	}, args...)...)
	return s, agent, err
}

// awaitStored waits until the server has n matching records.
func awaitStored(ctx context.Context, s *server, since time.Time, n int, match func(*churnv1.Record) bool) error {
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); {
		if got, err := s.count(ctx, since, time.Now(), match); err != nil || got >= n {
			return err
		}
		if err := pause(ctx, 200*time.Millisecond); err != nil {
			return err
		}
	}
	return fmt.Errorf("the server never got %d of the records awaited", n)
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err()
}

// serving replies with some CPU profiles, and with the quiet operator's metrics and goroutine profiles.
func (q quietOperator) serving(cpu [][]byte) *http.ServeMux {
	mux := http.NewServeMux()
	mux.Handle("/metrics", inTurn(q.metrics))
	mux.Handle("/debug/pprof/goroutine", inTurn(q.goroutines...))
	mux.Handle("/debug/pprof/profile", inTurn(cpu...))
	return mux
}

// inTurn gives one reply after another, each after as many seconds as were asked for.
func inTurn(replies ...[]byte) http.HandlerFunc {
	var next atomic.Int64
	return func(w http.ResponseWriter, r *http.Request) {
		seconds, _ := strconv.ParseFloat(r.FormValue("seconds"), 64)
		if pause(r.Context(), time.Duration(seconds*float64(time.Second))) == nil {
			_, _ = w.Write(replies[next.Add(1)%int64(len(replies))])
		}
	}
}
