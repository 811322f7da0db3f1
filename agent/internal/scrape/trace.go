package scrape

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/churnctl/churnctl/agent/internal/reach"
	"github.com/churnctl/churnctl/internal/extract/tracedigest"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

const (
	// maxTrace bounds the memory that one busy target can take from the agent.
	maxTrace = 16 << 20
	// The tracer's buffers live in the target, and must not be what gets it killed.
	maxMemoryShare = 0.9
)

// digests lets one trace be digested at a time, since digesting takes far more memory than the trace.
var digests = make(chan struct{}, 1)

// unfitForTrace says why a trace could hurt the target now.
func (s *Scraper) unfitForTrace(ready bool) Problem {
	if !ready {
		return Problem{"the trace was skipped because the pod is not ready", s.seePod()}
	}
	if limit, used := s.Target.MemoryLimit(), s.meter.memory(); limit > 0 && used > maxMemoryShare*limit {
		return Problem{
			fmt.Sprintf("the trace was skipped because the container is within %.0f%% of its memory limit", 100-100*maxMemoryShare),
			"Raise the memory limit, which restarts the pod, and capture again.",
		}
	}
	return Problem{}
}

// rawTrace is a reply, whole or not.
type rawTrace struct {
	at       time.Time
	endpoint reach.Endpoint
	data     []byte
	err      error
}

// fetchTrace reads the reply as fast as it comes: whatever a slow reader leaves piles up in the target.
func (s *Scraper) fetchTrace(ctx context.Context, e reach.Endpoint, d time.Duration) rawTrace {
	raw := rawTrace{at: time.Now(), endpoint: e}
	ctx, cancel := context.WithTimeout(ctx, d+patience)
	defer cancel()
	body, err := s.client.Get(ctx, e, s.Target.PprofPage("trace"), "seconds="+strconv.FormatFloat(d.Seconds(), 'f', 2, 64))
	if raw.err = err; err != nil {
		return raw
	}
	defer body.Close()
	raw.data, raw.err = io.ReadAll(io.LimitReader(body, maxTrace))
	return raw
}

// digest emits what can be read of a trace. interrupted says that we cut it short ourselves.
func (s *Scraper) digest(raw rawTrace, interrupted bool) {
	var trace *churnv1.Trace
	err := raw.err
	if len(raw.data) > 0 {
		digests <- struct{}{}
		var digestErr error
		trace, digestErr = tracedigest.Digest(bytes.NewReader(raw.data))
		<-digests
		if err == nil {
			err = digestErr
		}
	}
	source := pprofSource(raw.endpoint)
	switch {
	case trace.GetDurationNano() > 0:
		s.meter.traced(trace)
		// An idle process has no samples, but its trace still names the profiler's goroutine.
		if len(trace.GetSamples()) == 0 && !bytes.Contains(raw.data, []byte("runtime/pprof.profileWriter")) {
			s.setTaken(false)
		}
		s.emit(raw.at, &churnv1.Record{Signal: &churnv1.Record_Trace{Trace: trace}})
		s.note(traceSignal, raw.at, source, Problem{})
	case !interrupted:
		s.note(traceSignal, raw.at, source, s.explainTrace(raw, err))
	}
}

func (s *Scraper) explainTrace(raw rawTrace, err error) Problem {
	switch {
	case len(raw.data) == maxTrace:
		return Problem{fmt.Sprintf("the trace passed %d MiB before any of it was whole", maxTrace>>20), "Profiles stand in for it; " + s.setting("--no-trace") + " spares the pod the attempt."}
	case raw.err != nil:
		f := reach.Classify(raw.endpoint, raw.err)
		if f.Kind == reach.InUse {
			return Problem{"another collector is tracing the process", "Capture again when it has finished."}
		}
		return s.explain("pprof", f)
	case err == nil:
		err = io.ErrUnexpectedEOF
	}
	return Problem{"the trace could not be read: " + s.quote(err), "If the operator was built with a newer Go than churnctl, upgrade churnctl."}
}
