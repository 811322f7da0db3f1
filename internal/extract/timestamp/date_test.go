package timestamp

import (
	"testing"
	"time"
)

var dates = []string{
	"Tue Mar  3 14:20:00 UTC 2026", "Tue Mar  3 02:20:00 PM UTC 2026", "Tue 03 Mar 2026 02:20:00 PM UTC", "Tue, 03 Mar 2026 14:20:00 GMT",
	"Di 3. Mär 14:20:00 UTC 2026", "mar. 03 mars 2026 14:20:00 UTC", "Вт 03 мар 2026 17:20:00 +03", "2026年  3月  3日 火曜日 14:20:00 UTC",
}

func TestDatesInLocales(t *testing.T) {
	for _, s := range dates {
		if at, ok := ParseDate(s); !ok || !at.Equal(time.Date(2026, 3, 3, 14, 20, 0, 0, time.UTC)) {
			t.Errorf("%s: %v", s, at)
		}
	}
	for _, s := range []string{"it began at 14:20:00 UTC", "Mon Feb 30 14:20:00 UTC 2026"} {
		if at, ok := ParseDate(s); ok {
			t.Errorf("%s: %v", s, at)
		}
	}
}

func FuzzParseDate(f *testing.F) {
	for _, s := range dates {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		if at, ok := ParseDate(s); ok && (at.Year() < 1999 || at.Year() > 2200) {
			t.Errorf("%q: %v", s, at)
		}
	})
}
