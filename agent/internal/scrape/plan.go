package scrape

import "time"

const (
	// maxPiece is the longest CPU profile, and so the most that Ctrl-C or a crash of the target loses.
	maxPiece = 10 * time.Second
	// firstTrace holds a few reconciles of all but the slowest operators.
	firstTrace = 4 * time.Second
	// traceMargin keeps a trace inside its CPU profile at both ends.
	traceMargin = 150 * time.Millisecond
	// maxLeadIn is ample for the watch to turn to whatever is hot.
	maxLeadIn = 15 * time.Second
)

// piece is one CPU profile, and the trace to take during it.
type piece struct{ length, trace time.Duration }

// plan cuts a burst into CPU profiles of whole seconds. An interrupted profile
// is lost, so they start short and grow. Traces wait for the second half, when
// the hot objects are being watched in full.
func plan(d time.Duration) []piece {
	left := max(d.Round(time.Second), time.Second)
	var pieces []piece
	add := func(length, trace time.Duration) {
		if length = min(length, left); length > 0 {
			pieces, left = append(pieces, piece{length, min(trace, length-2*traceMargin)}), left-length
		}
	}
	lead := min((left / 2).Truncate(time.Second), maxLeadIn)
	for length := time.Second; lead > 0; length *= 2 {
		if lead < length+length/2 {
			length = lead
		}
		add(length, 0)
		lead -= length
	}
	if left < 2*firstTrace {
		add(left, firstTrace)
	}
	add(firstTrace+time.Second, firstTrace)
	if left > firstTrace {
		add(maxPiece, maxPiece)
	}
	for left > 0 {
		add(maxPiece, 0)
	}
	return pieces
}
