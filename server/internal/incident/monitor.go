package incident

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/churnctl/churnctl/internal/analysis/capture"
	"github.com/churnctl/churnctl/internal/report"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/storage"
)

const (
	// MaxChanges bounds the memory of one analysis.
	MaxChanges = 200_000
	// doubtWindows is how long an incident stays open while the data cannot tell.
	doubtWindows = 3
)

var errCrowded = errors.New("the window holds too many changes")

// Analyzer is analysis.Run.
type Analyzer func(*capture.Capture) (*report.Report, *report.Detail)

// Monitor analyses a sliding window, and keeps the ledger.
type Monitor struct {
	Store storage.Store
	// Replica names this process among those that share the store.
	Replica        string
	Query          func(context.Context, *churnv1.QueryRequest, func(*churnv1.Record) error) error
	Analyze        Analyzer
	Period, Window time.Duration
	// Retention is the age beyond which late data is not analysed, since it is not kept. Zero means none.
	Retention time.Duration
	Log       *slog.Logger

	succeeded, took, failures, rounds atomic.Int64
	// elsewhere has the clusters whose lease another replica held at the last try.
	elsewhere sync.Map
	// lastOpen stands in for the ledger while the store is away, so that alerts go on.
	lastOpen atomic.Pointer[[]*churnv1.Incident]
}

// window is a period of one cluster. An empty name is the unnamed cluster, not all.
type window struct {
	cluster      string
	book         *book
	since, until int64
	newest       bool
}

func (m *Monitor) examine(ctx context.Context, w window) error {
	clusters, err := m.load(ctx, w)
	if errors.Is(err, errCrowded) && w.until-w.since > int64(time.Second) {
		return m.examineHalves(ctx, w)
	}
	if err != nil {
		return err
	}
	lasting := map[string]bool{}
	for cluster, c := range clusters {
		r, _ := m.Analyze(c.builder.Capture())
		// The evidence is read anew, and should not share the memory with this copy.
		c.report, c.builder = r, nil
		for i := range r.Findings {
			observations, divideErr := m.divide(ctx, w, r, m.observe(w, cluster, r, &r.Findings[i]))
			if divideErr != nil {
				return errors.Join(err, divideErr)
			}
			for _, s := range observations {
				lasting[s.finding.Fingerprint] = lasting[s.finding.Fingerprint] || s.lasting
				err = errors.Join(err, m.record(ctx, w, r, s))
			}
		}
	}
	if !w.newest {
		return err
	}
	ended, endErr := w.book.end(func(in *churnv1.Incident) bool {
		if lasting[in.GetFingerprint()] {
			return false
		}
		c := clusters[in.GetCluster()]
		// When the data stops with the loop, it is the agent that has stopped.
		dataStopped := c == nil || c.lastSignFor(in)-in.GetLastSeenUnixNano() < int64(m.Window/4)
		return !dataStopped && !inDoubt(c.report, in) || w.until-in.GetLastSeenUnixNano() > doubtWindows*int64(m.Window)
	})
	for _, in := range ended {
		m.Log.Info("incident ended", "fingerprint", in.GetFingerprint())
	}
	return errors.Join(err, endErr)
}

// examineHalves skips the first half of the newest window, which earlier rounds have seen.
func (m *Monitor) examineHalves(ctx context.Context, w window) (err error) {
	middle := w.since + (w.until-w.since)/2
	if !w.newest {
		err = m.examine(ctx, window{w.cluster, w.book, w.since, middle, false})
	}
	return errors.Join(err, m.examine(ctx, window{w.cluster, w.book, middle, w.until, w.newest}))
}

// read leaves out records without a time: they come from imports, and would be in every window.
func (m *Monitor) read(ctx context.Context, w window, emit func(*churnv1.Record) error) error {
	return m.Query(ctx, &churnv1.QueryRequest{Cluster: w.cluster, SinceUnixNano: w.since, UntilUnixNano: w.until}, func(r *churnv1.Record) error {
		if r.GetCluster() != w.cluster || r.GetTimeUnixNano() == 0 || !clampCoverage(r, w.since, w.until) {
			return nil
		}
		return emit(r)
	})
}

// clusterData is one cluster's part of a window.
type clusterData struct {
	builder *capture.Builder
	report  *report.Report
	// lastSign is the latest time of which anything is known, and lastWatched the latest that a watch saw.
	lastSign, lastWatched int64
}

// lastSignFor returns the time of the newest data that could show an incident.
func (c *clusterData) lastSignFor(in *churnv1.Incident) int64 {
	if in.GetPod() == "" {
		return c.lastWatched
	}
	return c.lastSign
}

func (m *Monitor) load(ctx context.Context, w window) (map[string]*clusterData, error) {
	clusters, changes := map[string]*clusterData{}, 0
	return clusters, m.read(ctx, w, func(r *churnv1.Record) error {
		if r.GetChange() != nil {
			if changes++; changes > MaxChanges {
				return errCrowded
			}
		}
		c := clusters[r.GetCluster()]
		if c == nil {
			c = &clusterData{builder: capture.NewBuilder()}
			clusters[r.GetCluster()] = c
		}
		until := max(r.GetTimeUnixNano(), r.GetCoverage().GetEndUnixNano())
		if c.lastSign = max(c.lastSign, until); r.GetChange() != nil || r.GetCoverage() != nil {
			c.lastWatched = max(c.lastWatched, until)
		}
		return c.builder.Add(r)
	})
}

func (m *Monitor) observe(w window, cluster string, r *report.Report, f *report.Finding) observation {
	s := observation{cluster: cluster, finding: f, start: w.since, end: w.until}
	for _, seen := range []report.Window{r.Window, f.Window} {
		if !seen.End.IsZero() {
			s.end = min(seen.End.UnixNano(), w.until)
			s.start = min(max(seen.Start.UnixNano(), w.since), s.end)
		}
	}
	s.lasting = m.lasts(w, s.end)
	for _, p := range r.Processes {
		samePod := f.Pod != "" && p.Namespace == f.Namespace && p.Pod == f.Pod
		if samePod && (f.Container == "" || p.Container == f.Container) {
			s.image = p.Image
		}
	}
	return s
}

// lasts tells whether a loop still runs. One that has stopped is still found until it slides out of the window.
func (m *Monitor) lasts(w window, lastSeen int64) bool {
	return w.newest && w.until-lastSeen <= int64(m.Window/2)
}

func (m *Monitor) record(ctx context.Context, w window, r *report.Report, s observation) error {
	f := s.finding
	if f.Fingerprint == "" {
		return fmt.Errorf("a finding of cause %q has no fingerprint", f.Cause)
	}
	opened, err := w.book.note(s, int64(m.Period))
	if opened {
		m.Log.Warn("incident began", "cluster", w.cluster, "fingerprint", f.Fingerprint, "cause", f.Cause, "namespace", f.Namespace, "workload", f.Workload, "cores", f.Cores)
	}
	if err != nil || !w.book.wantsEvidence(s) {
		return err
	}
	kept := newSelection(r)
	err = m.read(ctx, w, func(record *churnv1.Record) error {
		if record.GetCluster() == s.cluster && (s.onlyNamespace == "" || confine(record, s.onlyNamespace)) {
			kept.add(record)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return w.book.keepEvidence(s, shorten(kept.records(), s.start+(s.end-s.start)/2, maxEvidenceBytes))
}

// inDoubt tells whether a report without the finding may merely lack the data to show it.
func inDoubt(r *report.Report, in *churnv1.Incident) bool {
	if in.GetPod() == "" {
		return r.Verdict == report.Inconclusive
	}
	replicas := slices.DeleteFunc(slices.Clone(r.Processes), func(p report.Process) bool {
		sameWorkload := p.Workload != "" && p.Workload == in.GetWorkload()
		return p.Namespace != in.GetNamespace() || p.Pod != in.GetPod() && !sameWorkload
	})
	// An idle standby says nothing of the pod that looped, or of the one that now leads.
	if witness := func(p report.Process) bool { return p.Pod == in.GetPod() || p.Leader }; slices.ContainsFunc(replicas, witness) {
		replicas = slices.DeleteFunc(replicas, func(p report.Process) bool { return !witness(p) })
	}
	// With no word on the workload, its agent may be down as well as its pods gone.
	return !slices.ContainsFunc(replicas, func(p report.Process) bool { return p.Verdict != report.Inconclusive })
}
