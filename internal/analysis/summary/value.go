package summary

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

var (
	// quantity is a number with a short unit, if any.
	quantity = regexp.MustCompile(`^(-?\d+(?:\.\d+)?)[A-Za-zµ]{0,2}$`)
	// fraction is "40%", "12/100" or "12 of 100".
	fraction = regexp.MustCompile(`(\d+(?:\.\d+)?)(?: ?%|(?: ?/ ?| of | out of )(\d+))`)
	digest   = regexp.MustCompile(`^(?:[a-z0-9]+:)?[A-Za-z0-9+/_=-]{7,}$`)
)

func number(text string) (float64, bool) {
	m := quantity.FindStringSubmatch(text)
	if m == nil {
		return 0, false
	}
	n, err := strconv.ParseFloat(m[1], 64)
	return n, err == nil
}

func isCount(text string) bool {
	_, err := strconv.ParseUint(text, 10, 63)
	return err == nil
}

func isDigest(text string) bool {
	return strings.ContainsAny(text, "0123456789") && digest.MatchString(text)
}

// advances reports whether a text such as "12 of 100" has moved towards its total, and not past it.
func advances(before, after string) bool {
	left, ok := remaining(after)
	if !ok || left < 0 {
		return false
	}
	was, known := remaining(before)
	return !known || left < was
}

func remaining(text string) (float64, bool) {
	if !strings.ContainsAny(text, "%/") && !strings.Contains(text, " of ") {
		return 0, false
	}
	m := fraction.FindStringSubmatch(text)
	if m == nil {
		return 0, false
	}
	done, _ := strconv.ParseFloat(m[1], 64)
	total, _ := strconv.ParseFloat(cmp.Or(m[2], "100"), 64)
	return total - done, true
}

// isClock reports whether only a time moved: a timestamp in a text, or a number that is about the Unix time.
func isClock(at int64, before, after *churnv1.Value) bool {
	if before == nil || after == nil {
		return false
	}
	if before.GetTimelessHash() == after.GetTimelessHash() {
		return true
	}
	n, err := strconv.ParseFloat(after.GetText(), 64)
	units := []time.Duration{time.Second, time.Millisecond, time.Microsecond, time.Nanosecond}
	return err == nil && at != 0 && slices.ContainsFunc(units, func(unit time.Duration) bool {
		return math.Abs(n*float64(unit)-float64(at)) < float64(24*time.Hour)
	})
}
