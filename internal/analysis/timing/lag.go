package timing

import "time"

const (
	// timerJitter is how late a timer fires on a busy machine.
	timerJitter = 3 * ms
	// fewPairs is the least number of pairs that show a lag, and commonShare the share of the causes that must have it.
	fewPairs, commonShare = 5, 0.7
	// lagSearch is how many of the first causes suggest the lags that are tried.
	lagSearch = 3
)

// CommonLag returns the shortest time after which most causes have an effect, beyond chance.
// Both are in order and on one clock.
func CommonLag(causes, effects []int64) (time.Duration, bool) {
	if len(causes) < fewPairs || len(effects) < fewPairs {
		return 0, false
	}
	end := effects[len(effects)-1]
	if chance := float64(2*timerJitter) * float64(len(effects)) / float64(end-effects[0]+1); chance > 1-commonShare {
		return 0, false
	}
	for _, first := range causes[:lagSearch] {
		// A lag of most of the span would rest on the first few causes alone.
		for _, effect := range Between(effects, first+timerJitter, first+(end-causes[0])/2) {
			lag := effect - first
			due, matched := Between(causes, causes[0], end-lag+timerJitter), 0
			for _, at := range due {
				matched += min(1, len(Between(effects, at+lag-timerJitter, at+lag+timerJitter)))
			}
			if matched >= fewPairs && float64(matched) >= commonShare*float64(len(due)) {
				return time.Duration(lag), true
			}
		}
	}
	return 0, false
}
