package scrape

import (
	"fmt"
	"testing"
	"time"
)

func TestPlanOfTheDefaultCapture(t *testing.T) {
	var got string
	for _, p := range plan(30 * time.Second) {
		got += fmt.Sprint(p.length, "/", p.trace, " ")
	}
	if want := "1s/0s 2s/0s 4s/0s 8s/0s 5s/4s 10s/9.7s "; got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
}

func TestEveryPlanFillsItsTimeAndTracesInTheSecondHalf(t *testing.T) {
	for d := time.Second; d <= 5*time.Minute; d += time.Second {
		var total time.Duration
		traces := 0
		for _, p := range plan(d) {
			if p.length > maxPiece || p.length%time.Second != 0 || p.trace >= p.length {
				t.Errorf("%s has the piece %v", d, p)
			}
			if p.trace > 0 {
				if traces++; total < min(d/2-time.Second, maxLeadIn) {
					t.Errorf("%s traces after only %s", d, total)
				}
			}
			total += p.length
		}
		if total != d || traces == 0 || traces > 2 {
			t.Errorf("%s: %s of profiles, %d traces", d, total, traces)
		}
	}
}
