package mask

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/churnctl/churnctl/internal/extract/sample"
	"github.com/churnctl/churnctl/internal/extract/timestamp"
)

// ranks replaces numbers by their places in order, so that a counter still counts.
type ranks []float64

const (
	// long is the least number that may be an account's or a card's, and so is never kept.
	long = 1e9
	// digestLike is the least number with enough digits to be taken for a digest.
	digestLike = 1e6
)

var decimal = regexp.MustCompile(`\d+(?:\.\d+)?`)

// note takes the numbers in a text.
func (r *ranks) note(text string) {
	if !hasDigit(text) || timeShape.MatchString(text) {
		return
	}
	for _, digits := range decimal.FindAllString(text, -1) {
		if n, _ := strconv.ParseFloat(digits, 64); n > 0 {
			*r = append(*r, n)
		}
	}
}

func (r *ranks) sort() {
	slices.Sort(*r)
	*r = slices.Compact(*r)
}

// of returns the rank of a number without a sign. Zero stays, and a number of many digits still has many.
func (r ranks) of(digits string) string {
	n, _ := strconv.ParseFloat(digits, 64)
	rank, _ := slices.BinarySearch(r, n)
	switch {
	case n == 0:
		return "0"
	case n >= long:
		rank += long
	case n >= digestLike:
		rank += digestLike
	}
	return strconv.Itoa(rank + 1)
}

const (
	timePattern = `\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d{1,9})?(?:Z| ?[+-]\d\d:?\d\d)?(?: UTC)?`
	unitPattern = `[numkKMGTPE]|[KMGTPE]i|[kKMGT]i?B|[nuµm]?s|[hd%]`
)

var (
	timeShape = regexp.MustCompile(`^` + timePattern + `$`)
	// quantityShape is a sign, a number and a unit.
	quantityShape = regexp.MustCompile(`^(-?)(\d+(?:\.\d+)?)(` + unitPattern + `)?$`)
	// measureShape is a duration or a fraction.
	measureShape = regexp.MustCompile(`^(?:(?:\d{1,4}[hm]){1,2}\d{1,2}(?:\.\d{1,9})?[ms]|\d{1,9}/\d{1,9})$`)
)

// quantity masks a number with or without a unit. It reports false for any other text.
func (w *rewriter) quantity(at place, text string) (string, bool) {
	m := quantityShape.FindStringSubmatch(text)
	if m == nil {
		return "", false
	}
	sign, digits, unit := m[1], m[2], m[3]
	n, _ := strconv.ParseFloat(digits, 64)
	switch {
	case at.keepsNumbers() && n < long, at.isResource() && at.context,
		unit == "%" && n <= 100,
		at.isCurrentTime(text):
		return text, true
	}
	return sign + w.ranks.of(digits) + unit, true
}

// keepsNumbers reports whether a number here is on the allow-list.
func (p place) keepsNumbers() bool {
	key := p.key()
	// The children of an owner that asks for many are no flood, whoever it is.
	countsChildren := sample.CountWord(key) == "replicas" || sample.CountWord(key) != "" && p.isUnder("spec")
	return !p.opaque && (p.involved || countsChildren || standardCounts[key])
}

var standardCounts = setOf("generation exitCode currentNumberScheduled")

// isResource reports whether this is a container's request or limit.
func (p place) isResource() bool {
	return !p.opaque && (p.parent() == "limits" || p.parent() == "requests") && resourceNames[p.key()]
}

// isCurrentTime reports whether a number is the time of the change, counted from 1970.
func (p place) isCurrentTime(text string) bool {
	clock, ok := timestamp.Parse(text)
	return ok && clock.Sub(time.Unix(0, p.time)).Abs() < 24*time.Hour
}

// isSetting tells a flag's value such as 2, 30s or 512Mi from a number that may be a PIN.
func isSetting(text string) bool {
	m := quantityShape.FindStringSubmatch(text)
	if m == nil {
		return constants[text] || measureShape.MatchString(text) && !strings.Contains(text, "/")
	}
	return len(m[2]) <= 3 || m[3] != "" && len(m[2]) <= 5
}
