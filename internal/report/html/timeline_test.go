package html

import (
	"testing"
	"time"

	"github.com/churnctl/churnctl/internal/report"
)

func TestShortBurstShowsInALongWindow(t *testing.T) {
	at := func(seconds int) time.Time { return time.Unix(int64(seconds), 0) }
	var points []report.Point
	for s := 0; s < 86400; s += 10 {
		points = append(points, report.Point{Window: report.Window{Start: at(s), End: at(s + 10)}})
	}
	points[len(points)/2].Value = 2
	path, peak := Area(points[len(points)/4:], report.Window{Start: at(0), End: at(86400)})
	if want := "M150 50H300V2.0H301V50.0H600V50"; path != want || peak != 2 {
		t.Errorf("got %q with peak %v, want %q with peak 2", path, peak, want)
	}
}
