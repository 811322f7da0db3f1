package scrape

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/churnctl/churnctl/agent/internal/podlog"
	"github.com/churnctl/churnctl/agent/internal/reach"
	"github.com/churnctl/churnctl/agent/internal/target"
)

// A local process has no pod: its ports tell whether it lives, and its user can change its flags at once.

var localDeath = Problem{"the process ended during the capture, so its signals end early", "See its log for why, and capture while it runs."}

// Listens reports whether a local process has all the ports that were named for it open.
func (s *Scraper) Listens(ctx context.Context) bool {
	return !slices.ContainsFunc(slices.Concat(s.Target.Pprof, s.Target.Metrics), func(p target.Port) bool { return reach.IsClosed(ctx, p) })
}

// explainLocal words a failure to get "pprof" or "metrics" from a local process.
func (s *Scraper) explainLocal(what string, f *reach.Failure) Problem {
	option := map[string]string{"pprof": "`PprofBindAddress`", "metrics": "`Metrics.BindAddress`"}[what]
	serve := fmt.Sprintf("Have the process serve %s (in controller-runtime, %s), and give its address as `--%[1]s-url`.", what, option)
	if f.Endpoint.Port == 0 {
		return Problem{fmt.Sprintf("no --%s-url was given", what), serve}
	}
	p := Problem{fmt.Sprintf("%s on %s failed: %s", what, f.Endpoint, s.quote(f)), serve}
	switch f.Kind {
	case reach.Denied:
		p.Advice = s.admit(what, f.Endpoint)
	case reach.TooLong:
		p.Advice = raiseWriteTimeout
	case reach.Slow:
		p.Advice = "The process may be stuck, or stopped in a debugger."
	}
	return p
}

func (s *Scraper) followLogFile(ctx context.Context) {
	start := time.Now()
	var p Problem
	if s.Target.LogFile == "" {
		p = Problem{"no --log-file was given", "Send the process's output to a file, and give it as `--log-file`."}
	} else if err := s.unlessFlood(podlog.FollowFile(ctx, s.Target.LogFile, s.o.Redactor, s.emitLogs)); err != nil {
		p = Problem{Reason: "the log file could not be read: " + s.quote(err)}
	}
	s.note(logsSignal, start, "log file", p)
}
