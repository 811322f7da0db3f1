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
	"github.com/churnctl/churnctl/internal/analysis/summary"
	"github.com/churnctl/churnctl/internal/report"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/server/internal/digest"
	"github.com/churnctl/churnctl/server/internal/panics"
	"github.com/churnctl/churnctl/storage"
)

// doubtWindows is how long an incident stays open while the data cannot tell.
const doubtWindows = 3

// Analyzer is analysis.Run.
type Analyzer func(*capture.Capture) (*report.Report, *report.Detail)

// Monitor analyses a sliding window, and keeps the ledger.
type Monitor struct {
	Store storage.Store
	// Replica names this process among those that share the store.
	Replica        string
	Summaries      *digest.Keeper
	Analyze        Analyzer
	Period, Window time.Duration
	// Retention is the age beyond which late data is not analysed, since it is not kept. Zero means none.
	Retention time.Duration
	Log       *slog.Logger

	succeeded, took, failures, rounds atomic.Int64
	// elsewhere has the clusters whose lease another replica held at the last try.
	elsewhere sync.Map
	// late has the late marks that each cluster had in its last round.
	late sync.Map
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

func (w window) request() digest.Request {
	return digest.Request{Cluster: w.cluster, Span: capture.Span{Start: w.since, End: w.until}, Whole: true}
}

// examination is a window with what was found in it.
type examination struct {
	window
	capture *capture.Capture
	report  *report.Report
	// lastSign is the latest time of which anything is known, and lastWatched the latest that a watch saw.
	lastSign, lastWatched int64
	// changes and evidence are filled when they are first needed.
	changes  summary.Summary
	evidence []*churnv1.Record
}

// examine analyses a window, and keeps its findings. It returns the window as its summaries cover it.
func (m *Monitor) examine(ctx context.Context, w window) (covered window, err error) {
	covered = w
	defer panics.Catch(&err) // One window must not hold up the others.
	x, err := m.load(ctx, w)
	if err != nil {
		return w, err
	}
	lasting := map[string]bool{}
	if x.lastSign != 0 {
		x.report, _ = m.Analyze(x.capture)
	}
	var observations []observation
	for i := range x.report.Findings {
		for _, s := range m.divide(x, m.observe(x.window, x.report, &x.report.Findings[i])) {
			lasting[s.finding.Fingerprint] = lasting[s.finding.Fingerprint] || s.lasting
			observations, err = append(observations, s), errors.Join(err, m.record(x, s))
		}
	}
	// The evidence is read anew, and should not share the memory with this copy.
	x.capture, x.changes = nil, nil
	for _, s := range observations {
		if x.book.wantsEvidence(s) {
			err = errors.Join(err, m.keepEvidence(ctx, x, s))
		}
	}
	if x.newest {
		err = errors.Join(err, m.endOthers(x, lasting))
	}
	return x.window, err
}

// endOthers ends the open incidents that do not last, if the data can tell.
func (m *Monitor) endOthers(x *examination, lasting map[string]bool) error {
	ended, err := x.book.end(func(in *churnv1.Incident) bool {
		if lasting[in.GetFingerprint()] {
			return false
		}
		lastSign := x.lastSign
		if in.GetPod() == "" {
			lastSign = x.lastWatched
		}
		// When the data stops with the loop, it is the agent that has stopped.
		dataStopped := lastSign-in.GetLastSeenUnixNano() < int64(m.Window/4)
		return !dataStopped && !inDoubt(x.report, in) || x.until-in.GetLastSeenUnixNano() > doubtWindows*int64(m.Window)
	})
	for _, in := range ended {
		m.Log.Info("incident ended", "fingerprint", in.GetFingerprint())
	}
	return err
}

// read leaves out records without a time: they come from imports, and would be in every window.
func (m *Monitor) read(ctx context.Context, w window, emit digest.Emit) (capture.Span, error) {
	return m.Summaries.Read(ctx, w.request(), func(r *churnv1.Record) error {
		if r.GetTimeUnixNano() == 0 {
			return nil
		}
		return emit(r)
	})
}

func (m *Monitor) load(ctx context.Context, w window) (*examination, error) {
	x, b := &examination{window: w, report: &report.Report{}}, capture.NewBuilder()
	span, err := m.read(ctx, w, func(r *churnv1.Record) error {
		x.lastSign, x.lastWatched = max(x.lastSign, r.GetTimeUnixNano()), max(x.lastWatched, r.GetCoverage().GetEndUnixNano())
		return b.Add(r)
	})
	x.since, x.until, x.capture = span.Start, span.End, b.Capture()
	for _, part := range x.capture.Summaries {
		x.lastWatched = max(x.lastWatched, part.V.Tally().Last)
	}
	x.lastSign = max(x.lastSign, x.lastWatched)
	return x, err
}

func (m *Monitor) observe(w window, r *report.Report, f *report.Finding) observation {
	s := observation{cluster: w.cluster, finding: f, start: w.since, end: w.until}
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

func (m *Monitor) record(x *examination, s observation) error {
	f := s.finding
	if f.Fingerprint == "" {
		return fmt.Errorf("a finding of cause %q has no fingerprint", f.Cause)
	}
	opened, err := x.book.note(s, int64(m.Period))
	if opened {
		m.Log.Warn("incident began", "cluster", x.cluster, "fingerprint", f.Fingerprint, "cause", f.Cause, "namespace", f.Namespace, "workload", f.Workload, "cores", f.Cores)
	}
	return err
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
