package agent

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/churnctl/churnctl/agent/internal/pause"
	"github.com/churnctl/churnctl/agent/internal/podlog"
	"github.com/churnctl/churnctl/agent/internal/target"
)

// LocalProcess is the name that a [Local] has in place of a pod's. It has no namespace.
const LocalProcess = target.LocalName

// startPatience lets a process that was started just before the capture open its ports.
const startPatience = 10 * time.Second

// Local names an operator that runs outside the cluster, as it does under `make run` or envtest.
type Local struct{ PprofURL, MetricsURL, LogFile string }

// Given reports whether there is such a process.
func (p Local) Given() bool { return p != Local{} }

// target checks all that needs no connection. It returns nil if no process is given.
func (p Local) target() (*target.Target, error) {
	if !p.Given() {
		return nil, nil
	}
	if p.LogFile != "" {
		if err := podlog.CheckFile(p.LogFile); err != nil {
			return nil, fmt.Errorf("--log-file cannot be followed (%w): send the process's output to a file, as in `make run 2>&1 | tee operator.log`", err)
		}
	}
	return target.Local(p.PprofURL, p.MetricsURL, p.LogFile)
}

// reachLocal fails if a URL does not serve what it was given for. A capture without it would hide the slip.
func (l *live) reachLocal(ctx context.Context) error {
	if l.local == nil {
		return nil
	}
	s := l.scrapers([]*target.Target{l.local}, discard)[0]
	defer s.Close()
	starting, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	for !s.Listens(starting) && pause.For(starting, time.Second/10) {
	}
	switch pprof, metrics := s.Find(ctx); {
	case l.Local.PprofURL != "" && pprof.Reason != "":
		return errors.New(pprof.Reason + ". " + pprof.Advice)
	case l.Local.MetricsURL != "" && metrics.Reason != "":
		return errors.New(metrics.Reason + ". " + metrics.Advice)
	}
	return nil
}
