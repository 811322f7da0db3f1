package source

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/churnctl/churnctl/agent"
)

// ResolvePair is Resolve for the two sides of a comparison. A side may also be
// [WORKLOAD]@FROM..TO or [WORKLOAD]@VERSION: a part of a server's history.
// If the flags name a local process, it is the second side, and there is one argument.
func (f *Flags) ResolvePair(args []string) ([2]*Source, error) {
	var pair [2]*Source
	switch err := f.validate(); {
	case err != nil:
		return pair, err
	case f.local.Given() && len(args) != 1:
		return pair, fmt.Errorf("--%s makes the local process AFTER: name only BEFORE", f.firstGiven(localFlags...))
	case f.local.Given():
		pair[1] = &Source{flags: f, live: true, local: f.local}
	case len(args) != 2:
		return pair, errors.New("AFTER is missing: write `churnctl diff BEFORE AFTER`, or name a local process with --pprof-url")
	case args[0] == "-" && args[1] == "-":
		return pair, errors.New("standard input can be read only once: save one side to a file")
	}
	bounded := false
	for i, arg := range args {
		s, err := f.parseSide(arg)
		if err != nil {
			return pair, err
		}
		pair[i], bounded = s, bounded || s.history != nil && !s.history.ownPeriod
	}
	if name := f.firstGiven("since", "until"); name != "" && !bounded && (pair[0].isServer() || pair[1].isServer()) {
		return pair, fmt.Errorf("--%s does not apply to a side that has its own period: drop it", name)
	}
	return pair, f.refuseIdle(pair[:]...)
}

func (f *Flags) parseSide(arg string) (*Source, error) {
	name, part, found := strings.Cut(arg, "@")
	workload, isWorkload := workloadOf(name)
	if !found || name != "" && !isWorkload {
		return f.parse([]string{arg}, agent.Local{})
	}
	if _, err := os.Lstat(arg); err == nil {
		return nil, fmt.Errorf("%s is both a path and a part of a server's history: write ./%[1]s for the path", arg)
	}
	s := &Source{flags: f}
	if isWorkload {
		s.workloads = append(s.workloads, workload)
	}
	var err error
	if s.history, err = f.newHistory(); err != nil {
		return nil, err
	}
	since, until, isPeriod := strings.Cut(part, "..")
	switch {
	case part == "" || isPeriod && since == "":
		return nil, fmt.Errorf("%s: after @ write a period such as 3h..2h or 1h.., or an image's tag", arg)
	case isPeriod:
		s.history.ownPeriod = true
		if s.history.period, err = parsePeriod(since, until, f.env.Now()); err != nil {
			return nil, fmt.Errorf("%s: %w", arg, err)
		}
	default:
		s.history.version = part
	}
	return s, nil
}
