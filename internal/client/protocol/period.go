package protocol

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/prometheus/common/model"
)

// DefaultPeriod is how much history a command or a page shows, unless it is told when to start.
const DefaultPeriod = time.Hour

// ParsePeriod reads the values of --since and --until, which a page's address spells alike.
// An empty one gives the zero time.
func ParsePeriod(since, until string, now time.Time) (start, end time.Time, err error) {
	if start, err = parseTime(since, now); err != nil {
		return time.Time{}, time.Time{}, err
	}
	if end, err = parseTime(until, now); err != nil {
		return time.Time{}, time.Time{}, err
	}
	// At noon, 11:00 to 13:00 ends later today, and not yesterday.
	if today, isTimeOfDay := timeToday(until, now); isTimeOfDay && !start.Before(end) {
		end = today
	}
	if !end.IsZero() && !start.Before(end) {
		return time.Time{}, time.Time{}, fmt.Errorf("the period starts at %s, which is not before its end at %s: "+
			"durations count back from now, so the longer one comes first", start.UTC().Format(time.RFC3339), end.UTC().Format(time.RFC3339))
	}
	return start, end, nil
}

// parseTime reads a duration before now, a date with a time, or the latest occurrence of a time of day.
// A time without a zone is in now's. The empty string is the zero time.
func parseTime(s string, now time.Time) (time.Time, error) {
	if s == "" {
		return time.Time{}, nil
	}
	at, ok := parseClock(s, now.Location(), "2006-01-02T", "2006-01-02 ")
	if d, err := model.ParseDuration(s); err == nil {
		at = now.Add(-time.Duration(d))
	} else if today, isTimeOfDay := timeToday(s, now); isTimeOfDay {
		if at = today; at.After(now) {
			at = at.AddDate(0, 0, -1)
		}
	} else if !ok {
		return time.Time{}, fmt.Errorf("%q is neither a duration in whole units such as 90m, 12h or 7d, "+
			"nor a time such as 03:15 or 2026-01-02T15:04:05Z", s)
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

// parseClock reads a time with or without seconds and a zone, after a date in one of the given layouts.
func parseClock(s string, local *time.Location, dates ...string) (time.Time, bool) {
	if clock, isUTC := strings.CutSuffix(s, "UTC"); isUTC {
		s = strings.TrimSpace(clock) + "Z"
	}
	for _, date := range dates {
		for _, clock := range []string{"15:04", "15:04:05", "15:04Z07:00", "15:04:05Z07:00"} {
			if at, err := time.ParseInLocation(date+clock, s, local); err == nil {
				return at, true
			}
		}
	}
	return time.Time{}, false
}

// timeToday places a time of day on the date that it now is in that time's zone.
func timeToday(s string, now time.Time) (time.Time, bool) {
	clock, ok := parseClock(s, now.Location(), "")
	year, month, day := now.In(clock.Location()).Date()
	return time.Date(year, month, day, clock.Hour(), clock.Minute(), clock.Second(), 0, clock.Location()), ok
}
