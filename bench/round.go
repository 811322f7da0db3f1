package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/churnctl/churnctl/bench/internal/proc"
	"github.com/churnctl/churnctl/bench/internal/synth"
	"github.com/churnctl/churnctl/internal/report"
)

// storm is ten minutes of 50 busy operators, of which one loops, and of other changes at a rate.
type storm struct {
	rate, objects int
	memory        int64
}

func init() {
	register(row{"round-many", 190, storm{1000, 0, 256 << 20}.run})
	register(row{"round-hot", 191, storm{1000, 2000, 256 << 20}.run})
	register(row{"round-storm", 192, storm{10_000, 0, 512 << 20}.run})
	register(row{"history", 193, history})
}

var openIncident = regexp.MustCompile(`(?m)^churn_incident_open.*self-changing-value.*operator-0.* 1$`)

func (c storm) run(ctx context.Context, e *env) ([]result, error) {
	length := scale(e, 10*time.Minute, 2*time.Minute)
	// The window holds those minutes however long it takes to send them.
	s, err := e.startServer(ctx, "--max-ingest-rate", "0", "--max-request-rate", "0", "--analysis-period", "10s", "--analysis-window", "1h")
	if err != nil {
		return nil, err
	}
	f := &synth.Fleet{
		Start: time.Now().Add(-length - time.Minute).Truncate(time.Minute), Operators: 50, Fields: 16,
		LoopRate: synth.ReconcileRate, OtherRate: c.rate - synth.ReconcileRate, OtherObjects: c.objects,
	}
	agent, err := s.feed(ctx, f, length)
	if err != nil {
		return nil, err
	}
	round, err := s.medianRound(ctx)
	if err != nil {
		return nil, err
	}
	if metrics, err := s.metrics(); err != nil || !openIncident.Match(metrics) {
		return nil, fmt.Errorf("the server opened no incident for the loop: %s (%w)", s.Output(), err)
	}
	_, r, err := s.analyze(ctx, e, f.Start, length)
	if err != nil {
		return nil, err
	}
	if counted, sent := changeRate(r), float64(c.rate); math.Abs(counted/sent-1) > 0.001 {
		return nil, fmt.Errorf("the report counts %.1f of %.0f changes a second", counted, sent)
	}
	// One late change has its whole minute summarised again, while nothing else arrives.
	before, err := s.progress()
	if err != nil {
		return nil, err
	}
	if err := agent.send(synth.Change("late", 1, f.Start.Add(time.Minute))); err != nil {
		return nil, err
	}
	after, err := s.await(ctx, func(p progress) bool { return p.pending == 0 })
	if err == nil {
		after, err = s.await(ctx, func(p progress) bool { return p.rounds > after.rounds && p.succeeded > after.succeeded })
	}
	if err != nil {
		return nil, err
	}
	cores := (after.CPU - before.CPU - time.Duration(after.rounds-before.rounds)*round).Seconds() / 60
	objects, most := "each to a new object", 0.1*float64(c.rate)/1000
	if c.objects > 0 {
		objects = fmt.Sprintf("to %d objects", c.objects)
	}
	return []result{{
		measure: fmt.Sprintf("A round of 50 operators and %d changes a second of 16 fields, %s", c.rate, objects),
		target:  fmt.Sprintf("1 s of CPU, %s; summarising under %.1f core", mebibytes(c.memory), most),
		got:     fmt.Sprintf("%s of CPU, %s; %.3f core", seconds(round), mebibytes(after.PeakBytes), cores),
		beside:  "the report counts every change",
		met:     round <= time.Second && after.PeakBytes <= c.memory && cores < most,
	}}, nil
}

// history analyses a day of one loop from a server, and a sixth of it.
func history(ctx context.Context, e *env) ([]result, error) {
	const rate = 17
	day := scale(e, 24*time.Hour, 9*time.Hour)
	s, err := e.startServer(ctx, "--max-ingest-rate", "0", "--max-request-rate", "0", "--analysis-period", "0")
	if err != nil {
		return nil, err
	}
	f := &synth.Fleet{Start: time.Now().Add(-day - time.Minute).Truncate(time.Minute), Operators: 1, LoopRate: rate, Fields: 1}
	if _, err := s.feed(ctx, f, day); err != nil {
		return nil, err
	}
	var used [2]proc.Usage
	for i, length := range []time.Duration{day, day / 6} {
		var r *report.Report
		if used[i], r, err = s.analyze(ctx, e, f.Start, length); err != nil {
			return nil, err
		}
		if len(r.Findings) != 1 || len(r.Findings[0].RootCause) == 0 || r.Churn[0].Changes != rate*int(length.Seconds()) {
			return nil, fmt.Errorf("over %s, the report lacks the loop's line or some of its changes: %s", length, r.Summary)
		}
	}
	whole, sixth := used[0], used[1]
	return []result{{
		measure: fmt.Sprintf("analyze --server over %.0f hours of one loop at %d a second", day.Hours(), rate),
		target:  "3 s and 200 MiB, and under twice a sixth's",
		got:     fmt.Sprintf("%s of CPU with the server's, %s; %s by the clock", seconds(whole.CPU), mebibytes(whole.PeakBytes), seconds(whole.Wall)),
		beside:  fmt.Sprintf("a sixth: %s of CPU, %s", seconds(sixth.CPU), mebibytes(sixth.PeakBytes)),
		met:     max(whole.Wall, whole.CPU) <= 3*time.Second && whole.PeakBytes <= 200<<20 && whole.CPU < 2*sixth.CPU && whole.PeakBytes < 2*sixth.PeakBytes,
	}}, nil
}

// feed sends some time of a fleet as fast as the server takes it, and waits for the summaries.
func (s *server) feed(ctx context.Context, f *synth.Fleet, length time.Duration) (*sender, error) {
	// An agent's batches have about a mebibyte. The next is made while one is stored.
	const ahead = 1
	size := 8000 / (2 + f.Fields)
	agent, err := s.newSender(ctx, "agent")
	batch := f.Second(0)
	for second := 1; second < int(length.Seconds()) && err == nil; second++ {
		for batch = append(batch, f.Second(second)...); len(batch) > size && err == nil; batch = batch[size:] {
			err = agent.sendAhead(ahead, batch[:size])
		}
	}
	if err == nil {
		err = agent.send(batch...)
	}
	if err == nil {
		_, err = s.await(ctx, func(p progress) bool { return p.pending == 0 })
	}
	return agent, err
}

// analyze runs the CLI on a period. The CPU time includes the server's.
func (s *server) analyze(ctx context.Context, e *env, since time.Time, length time.Duration) (proc.Usage, *report.Report, error) {
	before, err := s.Usage()
	if err != nil {
		return proc.Usage{}, nil, err
	}
	u, out, err := e.churnctl(ctx, "analyze", "-o", "json", "--server", s.address, "--insecure",
		"--since", since.Format(time.RFC3339), "--until", since.Add(length).Format(time.RFC3339))
	if err != nil {
		return u, nil, err
	}
	after, err := s.Usage()
	if err != nil {
		return u, nil, err
	}
	u.CPU += (after.CPU - before.CPU) / scale[time.Duration](e, runsOfMedian, 1)
	r := &report.Report{}
	return u, r, json.Unmarshal(out, r)
}

func changeRate(r *report.Report) (rate float64) {
	for _, c := range r.Clients {
		rate += c.ChangesPerSecond
	}
	return rate
}

// progress is what a server has used, and what its metrics tell of its work.
type progress struct {
	proc.Usage
	pending, rounds int
	succeeded       float64
}

func (s *server) progress() (p progress, err error) {
	metrics, err := s.metrics()
	if err != nil {
		return p, err
	}
	value := func(name string) (v float64) {
		if m := regexp.MustCompile(`(?m)^` + name + ` (.*)`).FindSubmatch(metrics); m != nil {
			v, _ = strconv.ParseFloat(string(m[1]), 64) // The server wrote a number.
		}
		return v
	}
	p.pending, p.rounds = int(value("churn_summaries_pending")), int(value("churn_analysis_rounds_total"))
	p.succeeded = value("churn_analysis_last_success_timestamp_seconds")
	if value("churn_analysis_failures_total") > 0 {
		return p, fmt.Errorf("a round failed: %s", s.Output())
	}
	p.Usage, err = s.Usage()
	return p, err
}

func (s *server) await(ctx context.Context, holds func(progress) bool) (progress, error) {
	for {
		p, err := s.progress()
		if err != nil || holds(p) {
			return p, err
		}
		if err := pause(ctx, 500*time.Millisecond); err != nil {
			return p, err
		}
	}
}

// medianRound returns the CPU time from the end of one round to the end of the next.
func (s *server) medianRound(ctx context.Context) (time.Duration, error) {
	var rounds []time.Duration
	last, err := s.progress()
	// The first one began before the last summaries were written.
	for len(rounds) <= runsOfMedian && err == nil {
		before := last
		last, err = s.await(ctx, func(p progress) bool { return p.succeeded > before.succeeded })
		rounds = append(rounds, (last.CPU-before.CPU)/time.Duration(max(1, last.rounds-before.rounds)))
	}
	if err != nil {
		return 0, err
	}
	return slices.Sorted(slices.Values(rounds[1:]))[runsOfMedian/2], nil
}

func (s *server) metrics() ([]byte, error) {
	reply, err := http.Get("http://" + s.address + "/metrics")
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	return io.ReadAll(reply.Body)
}
