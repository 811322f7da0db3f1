package source

import (
	"time"

	"github.com/churnctl/churnctl/internal/client/protocol"
)

// period is a span of a server's history. A zero bound is an open one.
type period struct{ since, until time.Time }

func parsePeriod(since, until string, now time.Time) (p period, err error) {
	p.since, p.until, err = protocol.ParsePeriod(since, until, now)
	return p, err
}

func (p period) String() string { return stamp(p.since) + " to " + stamp(p.until) }

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

func unixNano(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixNano()
}
