// Package phrase words the parts of a report, so that every format says the
// same thing in the same way. What it returns is not escaped.
package phrase

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/churnctl/churnctl/internal/report"
)

// CoreCount is a number of cores without its unit, as precise as sampling allows.
func CoreCount(cores float64) string {
	switch size := math.Abs(cores); {
	case size == 0:
		return "0"
	case size < 0.0005:
		return "<0.001"
	case size < 0.0095:
		return fmt.Sprintf("%.3f", cores)
	}
	return fmt.Sprintf("%.2f", cores)
}

// Cores is "0.50 cores".
func Cores(cores float64) string { return CoreCount(cores) + " cores" }

// Delta is a change in cores with its sign: "+0.25".
func Delta(cores float64) string {
	switch {
	case cores >= 0.0005:
		return "+" + CoreCount(cores)
	case cores <= -0.0005:
		return CoreCount(cores)
	}
	return "0"
}

// Rate is a number of events a second, without its unit.
func Rate(perSecond float64) string {
	switch {
	case perSecond == 0 || perSecond >= 9.95:
		return fmt.Sprintf("%.0f", perSecond)
	case perSecond >= 0.95:
		return fmt.Sprintf("%.1f", perSecond)
	case perSecond >= 0.005:
		return fmt.Sprintf("%.2f", perSecond)
	}
	return "<0.01"
}

// ByteRate is "12 KiB/s".
func ByteRate(bytes float64) string {
	switch {
	case bytes >= 1<<20:
		return fmt.Sprintf("%.1f MiB/s", bytes/(1<<20))
	case bytes >= 1<<10:
		return fmt.Sprintf("%.0f KiB/s", bytes/(1<<10))
	}
	return fmt.Sprintf("%.0f B/s", bytes)
}

// Percent is a share from 0 to 1 as "64%" or "2.5%".
func Percent(share float64) string {
	if share > 0 && share < 0.0995 {
		return fmt.Sprintf("%.1f%%", 100*share)
	}
	return fmt.Sprintf("%.0f%%", 100*share)
}

// Seconds is a length of time in the unit that suits it: "71 ms", "40 s", "12 min".
func Seconds(s float64) string {
	switch {
	case s < 0.00995:
		return fmt.Sprintf("%.1f ms", 1000*s)
	case s < 0.9995:
		return fmt.Sprintf("%.0f ms", 1000*s)
	case s < 9.95:
		return fmt.Sprintf("%.1f s", s)
	case s < 180:
		return fmt.Sprintf("%.0f s", s)
	case s < 3*3600:
		return fmt.Sprintf("%.0f min", s/60)
	case s < 72*3600:
		return fmt.Sprintf("%.0f h", s/3600)
	}
	return fmt.Sprintf("%.0f days", s/86400)
}

// Window is "40 s from 2026-03-01 08:39:03 UTC", or empty if the data has no times.
func Window(w report.Window) string {
	if w.Start.IsZero() {
		return ""
	}
	start := w.Start.UTC().Format(time.DateTime) + " UTC"
	if !w.End.After(w.Start) {
		return "one moment, " + start
	}
	return Seconds(w.End.Sub(w.Start).Seconds()) + " from " + start
}

// Count is "1 finding" or "2 findings".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// Join joins the parts that are not empty.
func Join(separator string, parts ...string) string {
	var kept []string
	for _, p := range parts {
		if p != "" {
			kept = append(kept, p)
		}
	}
	return strings.Join(kept, separator)
}

// Few is "a, b, c", or "a, b and 5 more" past limit items.
func Few(items []string, limit int) string {
	if len(items) > limit {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:limit], ", "), len(items)-limit)
	}
	return strings.Join(items, ", ")
}

// List is Few with "and" before the last item.
func List(items []string, limit int) string {
	if n := len(items); 1 < n && n <= limit {
		return strings.Join(items[:n-1], ", ") + " and " + items[n-1]
	}
	return Few(items, limit)
}
