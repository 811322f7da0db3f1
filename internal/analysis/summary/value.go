package summary

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// fraction is "40%", "12/100" or "12 of 100".
var fraction = regexp.MustCompile(`(\d+(?:\.\d+)?)(?: ?%|(?: ?/ ?| of | out of )(\d+))`)

// Each changed value passes the tests below, so they do without regular expressions.

func isDigit(r rune) bool { return '0' <= r && r <= '9' }

func isLetter(r rune) bool { return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' }

// consistsOf reports whether a text has some characters, and all of one sort.
func consistsOf(text string, is func(rune) bool) bool {
	return text != "" && strings.TrimLeftFunc(text, is) == ""
}

// number reads a decimal number with a unit of up to two letters, if any.
func number(text string) (float64, bool) {
	bare := strings.TrimRightFunc(text, func(r rune) bool { return isLetter(r) || r == 'µ' })
	whole, decimals, hasPoint := strings.Cut(strings.TrimPrefix(bare, "-"), ".")
	isDecimal := consistsOf(whole, isDigit) && (!hasPoint || consistsOf(decimals, isDigit))
	if !isDecimal || utf8.RuneCountInString(text[len(bare):]) > 2 {
		return 0, false
	}
	n, err := strconv.ParseFloat(bare, 64)
	return n, err == nil
}

func isCount(text string) bool {
	_, err := strconv.ParseUint(text, 10, 63)
	return err == nil
}

// isDigest reports whether a text is seven or more characters of base64, perhaps after a prefix such as "sha256:".
func isDigest(text string) bool {
	sum := text
	if algorithm, rest, found := strings.Cut(text, ":"); found {
		if sum = rest; !consistsOf(algorithm, func(r rune) bool { return isDigit(r) || 'a' <= r && r <= 'z' }) {
			return false
		}
	}
	isBase64 := func(r rune) bool { return isDigit(r) || isLetter(r) || strings.ContainsRune("+/_=-", r) }
	return len(sum) >= 7 && consistsOf(sum, isBase64) && strings.ContainsFunc(text, isDigit)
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
	if text := after.GetText(); text == "" || !isDigit(rune(text[0])) {
		return false
	}
	n, err := strconv.ParseFloat(after.GetText(), 64)
	units := []time.Duration{time.Second, time.Millisecond, time.Microsecond, time.Nanosecond}
	return err == nil && at != 0 && slices.ContainsFunc(units, func(unit time.Duration) bool {
		return math.Abs(n*float64(unit)-float64(at)) < float64(24*time.Hour)
	})
}
