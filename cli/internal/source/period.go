package source

import (
	"fmt"
	"math"
	"time"

	"github.com/prometheus/common/model"
)

// period is a span of a server's history. A zero bound is an open one.
type period struct{ since, until time.Time }

// parseTime reads a duration before now or an RFC 3339 time. The empty string is the zero time.
func parseTime(s string, now time.Time) (time.Time, error) {
	if s == "" {
		return time.Time{}, nil
	}
	at, err := time.Parse(time.RFC3339, s)
	if d, notDuration := model.ParseDuration(s); notDuration == nil {
		at = now.Add(-time.Duration(d))
	} else if err != nil {
		return time.Time{}, fmt.Errorf("%q is neither a duration in whole units such as 90m, 12h or 7d, nor a time such as 2026-01-02T15:04:05Z", s)
	}
	// The API counts Unix nanoseconds, and zero means no bound.
	if first := time.Unix(0, 1); at.Before(first) {
		return first, nil
	}
	if last := time.Unix(0, math.MaxInt64); at.After(last) {
		return last, nil
	}
	return at, nil
}

func parsePeriod(since, until string, now time.Time) (p period, err error) {
	if p.since, err = parseTime(since, now); err != nil {
		return period{}, err
	}
	if p.until, err = parseTime(until, now); err != nil {
		return period{}, err
	}
	if !p.until.IsZero() && !p.since.Before(p.until) {
		return period{}, fmt.Errorf("the period starts at %s, which is not before its end at %s: durations count back from now, so the longer one comes first", stamp(p.since), stamp(p.until))
	}
	return p, nil
}

func (p period) String() string { return stamp(p.since) + " to " + stamp(p.until) }

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

func unixNano(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixNano()
}
