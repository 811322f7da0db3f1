package timestamp

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

var (
	clock    = regexp.MustCompile(`(\d\d?):(\d\d):(\d\d)(?:[ \x{202f}]([AaPp])\.? ?[Mm]\b\.?)? ([A-Z]{3,5}|[+-]\d\d(?:\d\d)?)\b`)
	eastAsia = regexp.MustCompile(`(\d{4})[年년.] *(\d\d?)[月월.] *(\d\d?)`)
)

// months holds how each month's name starts, in the languages of western Europe and in Russian.
var months = [12][]string{
	{"jan", "ene", "gen", "янв"},
	{"feb", "fév", "fev", "фев"},
	{"mar", "mär", "mrt", "мар"},
	{"apr", "avr", "abr", "апр"},
	{"may", "mai", "mag", "mei", "maj", "мая", "май"},
	{"jun", "juin", "giu", "июн"},
	{"jul", "juil", "lug", "июл"},
	{"aug", "aoû", "ago", "авг"},
	{"sep", "set", "сен"},
	{"oct", "okt", "ott", "out", "окт"},
	{"nov", "ноя"},
	{"dec", "déc", "dez", "dic", "дек"},
}

// ParseDate reads what date(1) prints, in whatever order its locale puts the parts, and HTTP's dates.
// A zone's abbreviation is taken as UTC, since several zones share one.
func ParseDate(s string) (time.Time, bool) {
	c := clock.FindStringSubmatch(s)
	if c == nil {
		return time.Time{}, false
	}
	year, month, day := calendar(strings.Replace(s, c[0], " ", 1))
	hour, minute, second := number(c[1]), number(c[2]), number(c[3])
	switch strings.ToLower(c[4]) {
	case "a":
		hour %= 12
	case "p":
		hour = hour%12 + 12
	}
	at := time.Date(year, time.Month(month), day, hour, minute, second, 0, time.UTC)
	exists := int(at.Month()) == month && at.Day() == day && at.Minute() == minute
	if !exists || year < 2000 || year >= 2200 {
		return time.Time{}, false
	}
	if zone, err := time.Parse("-0700", (c[5] + "00")[:5]); err == nil {
		_, offset := zone.Zone()
		at = at.Add(-time.Duration(offset) * time.Second)
	}
	return at, true
}

// calendar returns zero for a part that it does not find.
func calendar(s string) (year, month, day int) {
	if m := eastAsia.FindStringSubmatch(s); m != nil {
		return number(m[1]), number(m[2]), number(m[3])
	}
	for word := range strings.FieldsSeq(strings.ToLower(s)) {
		word = strings.Trim(word, ".,")
		starts := func(prefix string) bool { return strings.HasPrefix(word, prefix) }
		switch n := number(word); {
		case n > 31:
			year = n
		case n > 0:
			day = n
		}
		// The last one counts, since a weekday such as "mar." comes first.
		for i, names := range months {
			if slices.ContainsFunc(names, starts) {
				month = i + 1
			}
		}
	}
	return year, month, day
}

func number(s string) int {
	n, _ := strconv.Atoi(s) // What is no number counts as zero.
	return n
}
