// Package prose words the lists and numbers in a report's sentences.
package prose

import (
	"fmt"
	"strings"
)

// List joins names, and counts those past the first few.
func List(names []string) string {
	const shown = 3
	switch n := len(names); {
	case n > shown+1:
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), n-shown)
	case n > 1:
		return strings.Join(names[:n-1], ", ") + " and " + names[n-1]
	}
	return strings.Join(names, "")
}

// Rate writes a rate with two or three digits that mean something.
func Rate(rate float64) string {
	switch {
	case rate >= 10:
		return fmt.Sprintf("%.0f", rate)
	case rate >= 1:
		return fmt.Sprintf("%.1f", rate)
	case rate > 0 && rate < 0.005:
		return "under 0.01"
	}
	return fmt.Sprintf("%.2f", rate)
}

// Count writes a number of things, whose plural ends in s.
func Count(n int, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss", n, thing)
}

// Seconds writes a length of time in the unit that suits it.
func Seconds(seconds float64) string {
	switch {
	case seconds < 1:
		return fmt.Sprintf("%.0f ms", 1000*seconds)
	case seconds < 120:
		return strings.TrimSuffix(Rate(seconds), ".0") + " s"
	case seconds < 2*3600:
		return fmt.Sprintf("%.0f min", seconds/60)
	}
	return fmt.Sprintf("%.0f h", seconds/3600)
}

// Sentence ends a text with a full stop, unless it is empty.
func Sentence(s string) string {
	if s = strings.TrimSpace(s); s == "" || strings.ContainsAny(s[len(s)-1:], ".?!") {
		return s
	}
	return s + "."
}
