package files

import (
	"path"
	"regexp"
	"strconv"
	"time"
)

var (
	dateInName  = regexp.MustCompile(`(?:^|\D)(20\d\d)-?(\d\d)-?(\d\d)[T_ -]?(\d\d)[:._-]?(\d\d)[:._-]?(\d\d)(\.\d{1,9})?(Z|[+-]\d\d:\d\d|\+\d{4})?(?:\D|$)`)
	epochInName = regexp.MustCompile(`(?:^|[_.-])([12]\d{9})(\d{3}|\d{6}|\d{9})?(?:[_.-]|$)`)
)

// timeOr returns the time in the file's name, or else that of its content. A
// name without a zone may be in local time, so it yields to the content.
func (f *file) timeOr(content int64) int64 {
	at, zoned := nameTime(path.Base(f.Name))
	if at.IsZero() || !zoned && content != 0 {
		return content
	}
	return at.UnixNano()
}

func nameTime(name string) (at time.Time, zoned bool) {
	if m := dateInName.FindStringSubmatch(name); m != nil {
		clock := m[1] + m[2] + m[3] + "T" + m[4] + m[5] + m[6] + m[7] + m[8]
		for _, layout := range []string{"20060102T150405Z07:00", "20060102T150405Z0700", "20060102T150405"} {
			if at, err := time.Parse(layout, clock); err == nil {
				return at, m[8] != ""
			}
		}
	}
	// Ten digits may be something else, such as a ticket's number.
	if m := epochInName.FindStringSubmatch(name); m != nil && m[1] >= "15" {
		nanos, _ := strconv.ParseInt((m[1] + m[2] + "000000000")[:19], 10, 64)
		return time.Unix(0, nanos), false
	}
	return time.Time{}, false
}

func unixNano(t time.Time) int64 {
	if t.Year() < 1971 || t.Year() > 2200 {
		return 0
	}
	return t.UnixNano()
}
