package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"runtime/pprof"
	"slices"
	"strconv"
	"time"

	"github.com/churnctl/churnctl/bench/internal/proc"
	"github.com/churnctl/churnctl/bench/internal/replay"
	"github.com/churnctl/churnctl/bench/internal/synth"
	"github.com/churnctl/churnctl/lab/cluster"
)

// A simulated day holds as much work as a real one, and is done as fast as the agent goes.
func init() {
	register(row{"week-scrape", 210, scrapeAWeek})
	register(row{"week-watch", 211, watchAWeek})
}

const daysInWeek = 7

// scrapeAWeek runs the default schedule 300 times as fast. Each day has the scrapes of one
// operator's day, spread over many pods, which are then all replaced. Some are busy, and get bursts.
func scrapeAWeek(ctx context.Context, e *env) ([]result, error) {
	const quietPods, busyPods = 20, 4
	scrapesADay := scale(e, int(24*time.Hour/(15*time.Second)), 1000)
	quiet, busy, err := e.weekHandlers()
	if err == nil {
		_, err = e.binary(ctx, agentPackage)
	}
	if err != nil {
		return nil, err
	}
	c, err := cluster.Start(ctx, cluster.Options{})
	if err != nil {
		return nil, err
	}
	e.onCleanup(c.Stop)
	_, agent, err := e.startScraper(ctx, c, "--listen", "127.0.0.1:0", "--metrics-interval", "50ms",
		"--profile-interval", "1s", "--profile-duration", "1s", "--burst-duration", "2s", "--burst-cooldown", "2s",
		"--discovery-interval", "200ms", "--context-interval", "1s")
	if err != nil {
		return nil, err
	}
	w := &agentWeek{agent: agent}
	for day := range daysInWeek {
		deleteQuiet, err := e.deployServing(ctx, c, fmt.Sprint("quiet-", day), quietPods, quiet)
		if err != nil {
			return nil, err
		}
		deleteBusy, err := e.deployServing(ctx, c, fmt.Sprint("busy-", day), busyPods, busy)
		if err != nil {
			return nil, err
		}
		const scrapes = `churn_agent_scrapes_total{result="success",signal="metrics"}`
		before := w.metric(scrapes)
		if err := errors.Join(w.passDay(ctx, scrapes, before+scrapesADay), deleteQuiet(), deleteBusy()); err != nil {
			return nil, err
		}
	}
	count := func(signal string) int {
		return w.metric(`churn_agent_scrapes_total{result="success",signal="` + signal + `"}`)
	}
	if count("cpu") == 0 || count("trace") == 0 {
		return nil, fmt.Errorf("the agent took %d profiles and %d traces", count("cpu"), count("trace"))
	}
	work := fmt.Sprintf("%d scrapes, %d profiles and %d bursts of %d pods",
		count("metrics"), count("cpu"), w.metric("churn_agent_bursts_total"), daysInWeek*(quietPods+busyPods))
	return w.results("Scraping agent", work), nil
}

func (e *env) weekHandlers() (quiet, busy http.Handler, _ error) {
	in, err := makeInputs(e)
	if err != nil {
		return nil, nil, err
	}
	dir, err := e.tempDir("trace")
	if err != nil {
		return nil, nil, err
	}
	var heap bytes.Buffer
	if err := errors.Join(synth.WriteTrace(filepath.Join(dir, "trace"), 2000), pprof.WriteHeapProfile(&heap)); err != nil {
		return nil, nil, err
	}
	trace, err := os.ReadFile(filepath.Join(dir, "trace"))
	in.quiet.metrics = synth.MetricsPage(1, time.Hour, 0)
	working, started := in.quiet.serving(in.series), time.Now()
	working.Handle("/debug/pprof/trace", inTurn(trace))
	working.Handle("/debug/pprof/heap", inTurn(heap.Bytes()))
	working.HandleFunc("GET /metrics", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write(synth.MetricsPage(1, time.Since(started), 0.5))
	})
	return in.quiet.serving(in.quiet.cpu), working, err
}

// watchAWeek replays a cluster that has a change every three seconds, to objects that come and go.
func watchAWeek(ctx context.Context, e *env) ([]result, error) {
	changesADay := scale(e, int(24*time.Hour/(3*time.Second)), 1000)
	s, err := e.startServer(ctx, "--analysis-period", "0")
	if err != nil {
		return nil, err
	}
	load := replay.Load{Objects: 20_000, Resources: 4, Changes: daysInWeek * changesADay, Passing: true}
	api, agent, err := e.startWatcher(ctx, s, load, "--listen", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	api.Play()
	w := &agentWeek{agent: agent}
	for day := range daysInWeek {
		if err := w.passDay(ctx, "churn_agent_records_sent_total", (day+1)*changesADay); err != nil {
			return nil, err
		}
	}
	return w.results("Watching agent", fmt.Sprint(load.Changes, " changes")), nil
}

// agentWeek follows what an agent holds.
type agentWeek struct {
	agent *proc.Process
	// page is its latest metrics.
	page []byte
	// These have each day's median.
	memory, goroutines, files []int
}

var servingMetrics = regexp.MustCompile(`serving probes and metrics.*(127\.0\.0\.1:\d+)`)

func (w *agentWeek) metric(series string) int {
	_, rest, _ := bytes.Cut(w.page, []byte("\n"+series+" "))
	text, _, _ := bytes.Cut(rest, []byte("\n"))
	value, _ := strconv.ParseFloat(string(text), 64) // A counter is absent until it counts.
	return int(value)
}

func (w *agentWeek) readMetrics() error {
	address := servingMetrics.FindStringSubmatch(w.agent.Output())
	if address == nil {
		return fmt.Errorf("the agent serves no metrics: %.1000s", w.agent.Output())
	}
	reply, err := http.Get("http://" + address[1] + "/metrics")
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	w.page, err = io.ReadAll(reply.Body)
	return err
}

// passDay takes readings until one of the agent's counters has reached a value.
func (w *agentWeek) passDay(ctx context.Context, counter string, until int) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	var memory, goroutines, files []int
	for len(memory) == 0 || w.metric(counter) < until {
		err := pause(ctx, 500*time.Millisecond)
		u, usageErr := w.agent.Usage()
		if err = errors.Join(err, usageErr, w.readMetrics()); err != nil {
			return fmt.Errorf("with %s at %d of %d: %w", counter, w.metric(counter), until, err)
		}
		memory = append(memory, int(u.HeapBytes))
		goroutines, files = append(goroutines, w.metric("go_goroutines")), append(files, w.metric("process_open_fds"))
	}
	median := func(values []int) int { return slices.Sorted(slices.Values(values))[len(values)/2] }
	w.memory = append(w.memory, median(memory))
	w.goroutines, w.files = append(w.goroutines, median(goroutines)), append(w.files, median(files))
	return nil
}

// results compare the last two days with the first four, in which the agent's caches fill.
func (w *agentWeek) results(who, work string) (results []result) {
	add := func(what string, days []int, show func(int) string, beside string) {
		early, late := slices.Max(days[:4]), slices.Max(days[daysInWeek-2:])
		results = append(results, result{
			measure: who + "'s " + what + " over a simulated week", target: "flat, within 10%", met: early > 0 && late <= early+early/10,
			got: show(late) + " on days 6 and 7", beside: show(early) + " at most on days 1 to 4" + beside,
		})
	}
	add("memory", w.memory, func(n int) string { return fmt.Sprintf("%.1f MiB", float64(n)/(1<<20)) }, "; "+work)
	add("goroutines", w.goroutines, strconv.Itoa, "")
	add("open files", w.files, strconv.Itoa, "")
	return results
}
