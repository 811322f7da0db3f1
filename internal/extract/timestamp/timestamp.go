// Package timestamp reads the times that loggers and exporters write.
package timestamp

import (
	"math"
	"strconv"
	"strings"
	"time"
)

var layouts = []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05"}

// Parse reads a date and time that starts with the year, or a count since 1970.
// A time without a zone is taken as UTC, which is what containers use.
func Parse(s string) (time.Time, bool) {
	if len(s) < 19 || len(s) > 40 || s[4] != '-' && s[4] != '/' {
		return epoch(s)
	}
	if s[4] == '/' || s[10] == ' ' {
		s = strings.ReplaceAll(s[:10], "/", "-") + "T" + strings.ReplaceAll(strings.TrimSuffix(s[11:], " UTC"), " ", "")
	}
	for _, layout := range layouts {
		if at, err := time.Parse(layout, s); err == nil && at.Year() >= 2000 && at.Year() < 2200 {
			return at, true
		}
	}
	return time.Time{}, false
}

// epoch reads seconds, or a thousandth, millionth or billionth of them.
func epoch(s string) (time.Time, bool) {
	if s == "" || s[0] < '1' || s[0] > '9' {
		return time.Time{}, false
	}
	f, _ := strconv.ParseFloat(s, 64)
	for _, perSecond := range []float64{1, 1e3, 1e6, 1e9} {
		if sec := f / perSecond; sec >= 1e9 && sec < 7e9 {
			return time.UnixMicro(int64(math.Round(sec * 1e6))), true
		}
	}
	return time.Time{}, false
}
