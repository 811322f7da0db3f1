package timestamp

import "testing"

var spellings = []string{
	"2026-01-02T03:04:05.25Z", "2026-01-02T04:04:05.250+01:00", "2026-01-02T04:04:05.25+0100", "2026-01-02 03:04:05,250",
	"2026-01-02 03:04:05.25 +0000 UTC", "2026/01/02 03:04:05.25", "1.76732304525e+09", "1767323045250", "1767323045250000000",
}

func TestParse(t *testing.T) {
	for _, s := range spellings {
		if at, ok := Parse(s); !ok || at.UnixMicro() != 1767323045250000 {
			t.Errorf("Parse(%q) = %v, %v", s, at, ok)
		}
	}
	for _, s := range []string{"", "8080", "NaN", "01/02/2026 03:04:05", "0001-01-01T00:00:00Z", "2026-13-02T03:04:05Z"} {
		if at, ok := Parse(s); ok || !at.IsZero() {
			t.Errorf("Parse(%q) = %v, %v", s, at, ok)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, s := range spellings {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		if at, ok := Parse(s); ok && at.UnixNano() <= 0 {
			t.Errorf("Parse(%q) = %v, which records cannot hold", s, at)
		}
	})
}
