package logs

import (
	"math"
	"strconv"
	"strings"
	"time"
)

var layouts = []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05"}

// cutTime takes a date and time, or zap's epoch float, from the start of s.
// A time without a zone is taken as UTC, which is what containers use.
func cutTime(s string) (at time.Time, rest string, ok bool) {
	body := strings.TrimPrefix(s, "[")
	if len(body) < 10 || body[0] != '1' && body[0] != '2' {
		return at, s, false
	}
	from := 0
	if len(body) >= 19 && (body[4] == '-' || body[4] == '/') {
		from = 11 // The date may end in a space.
	}
	end := len(body)
	if i := strings.IndexAny(body[from:], " \t]"); i >= 0 {
		end = from + i
	}
	if from == 0 && !strings.Contains(body[:end], ".") {
		return at, s, false
	}
	if at, ok = parseTime(body[:end]); !ok {
		return at, s, false
	}
	return at, trimBlanks(strings.TrimPrefix(body[end:], "]")), true
}

func parseTime(s string) (time.Time, bool) {
	if len(s) < 19 || len(s) > 40 || s[4] != '-' && s[4] != '/' {
		return epoch(s)
	}
	if s[4] == '/' || s[10] == ' ' {
		s = strings.ReplaceAll(s[:10], "/", "-") + "T" + strings.ReplaceAll(strings.TrimSuffix(s[11:], " UTC"), " ", "")
	}
	for _, layout := range layouts {
		if at, err := time.Parse(layout, s); err == nil {
			return at, at.Year() >= 2000 && at.Year() < 2200
		}
	}
	return time.Time{}, false
}

// epoch reads seconds, or a thousandth, millionth or billionth of them.
func epoch(s string) (time.Time, bool) {
	f, err := strconv.ParseFloat(s, 64)
	if err != nil {
		return time.Time{}, false
	}
	for _, perSecond := range []float64{1, 1e3, 1e6, 1e9} {
		if sec := f / perSecond; sec >= 1e9 && sec < 7e9 {
			return time.UnixMicro(int64(math.Round(sec * 1e6))), true
		}
	}
	return time.Time{}, false
}

// withYear puts t in the latest year that leaves it at most a month after now.
func withYear(t, now time.Time) time.Time {
	limit := now.UTC().AddDate(0, 1, 0)
	for year := limit.Year(); ; year-- {
		if at := t.AddDate(year-t.Year(), 0, 0); !at.After(limit) && at.Day() == t.Day() {
			return at
		}
	}
}

func trimBlanks(s string) string { return strings.TrimLeft(s, " \t") }

// cutWord splits s at its first run of blanks.
func cutWord(s string) (word, rest string) {
	if i := strings.IndexAny(s, " \t"); i >= 0 {
		return s[:i], trimBlanks(s[i:])
	}
	return s, ""
}
