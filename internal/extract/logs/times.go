package logs

import (
	"strings"
	"time"

	"github.com/churnctl/churnctl/internal/extract/timestamp"
)

// cutTime takes a date and time, or zap's epoch float, from the start of s.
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
	if at, ok = timestamp.Parse(body[:end]); !ok {
		return at, s, false
	}
	return at, trimBlanks(strings.TrimPrefix(body[end:], "]")), true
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
