package changes

import (
	"math"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/threshold"
)

// Period returns the usual seconds between two changes of one member.
func (f *Flow) Period() float64 {
	var periods []float64
	for _, m := range f.Members {
		if m.Count > 1 {
			periods = append(periods, m.Seconds()/float64(m.Count-1))
		}
	}
	if len(periods) == 0 {
		return f.Seconds() / float64(f.Count)
	}
	return Median(periods)
}

// Ticks reports whether the period is one that a person would give a timer.
func (f *Flow) Ticks() bool {
	if !f.Timed() {
		// The times in managedFields are whole seconds.
		return isRound(f.Period(), threshold.TimerError+1/max(f.Seconds(), 10))
	}
	return isRound(f.Period(), threshold.TimerError)
}

// IsQuick reports whether an object's changes come faster than a heartbeat's would.
func (f *Flow) IsQuick() bool {
	return f.Period() < threshold.BackToBack || f.Period() < threshold.RoundTrip && !f.Ticks()
}

// defaultLimits are the requests a second that client-go and controller-runtime have allowed by default.
var defaultLimits = []float64{5, 20}

// RateLimit returns the client's limit at whose pace the writes to several objects go out with no rest, or zero.
// Timers that ask for more than the limit look the same, and starve the client's other requests as a loop does.
func (f *Flow) RateLimit() float64 {
	times := f.Times()
	if len(f.Members) < 2 || len(times) < threshold.LongRun || f.longestPause() >= threshold.Settling/2 || f.IsPartial() {
		return 0
	}
	for _, limit := range defaultLimits {
		paced := 0
		for i := 1; i < len(times); i++ {
			if turns := float64(times[i]-times[i-1]) / 1e9 * limit; turns > threshold.Most && math.Abs(turns-math.Round(turns)) < threshold.InStep {
				paced++
			}
		}
		if f.Rate() >= threshold.Most*limit && float64(paced) >= threshold.Mostly*float64(len(times)) {
			return limit
		}
	}
	return 0
}

var roundPeriods = []float64{0.1, 0.2, 0.25, 0.5, 1, 2, 3, 5, 10, 15, 20, 30, 60}

func isRound(period, within float64) bool {
	return slices.ContainsFunc(roundPeriods, func(round float64) bool { return math.Abs(period-round) < within*round })
}

// Persists tells a state from a burst: the flow has lasted long, or had not stopped at some moment,
// which is the end of the watch or of its writer.
func (f *Flow) Persists(until int64) bool {
	if !f.Timed() || f.Seconds() >= threshold.Lasting {
		return true
	}
	watched := float64(until-f.history.Window.Start) / 1e9
	silence := float64(until-f.Last) / 1e9
	settled := f.Seconds() < min(threshold.Settling, watched/3)
	return !settled && silence <= max(f.Seconds()/2, f.longestPause()+threshold.Settling)
}

// longestPause returns the most seconds after which the flow has come back. What a timer sets off comes in bursts.
func (f *Flow) longestPause() (seconds float64) {
	if f.IsPartial() {
		return 0
	}
	times := f.Times()
	for i := 1; i < len(times); i++ {
		seconds = max(seconds, float64(times[i]-times[i-1])/1e9)
	}
	return seconds
}

// stays returns, for each value of each object, how many seconds it stood each time, in order of length.
func (f *Flow) stays() [][]float64 {
	type held struct {
		object *Object
		path   string
		value  uint32
	}
	var all [][]float64
	index, last := map[held]int{}, map[*Object]Step{}
	for _, step := range f.Steps() {
		before, ok := last[step.Object]
		if isNext := ok && before.skipped == 0; isNext && before.Field != nil && step.Object.Timed {
			key := held{step.Object, before.Path, before.Value}
			if _, ok := index[key]; !ok {
				index[key], all = len(all), append(all, nil)
			}
			all[index[key]] = append(all[index[key]], float64(step.At-before.At)/1e9)
		}
		last[step.Object] = step
	}
	for _, seconds := range all {
		slices.Sort(seconds)
	}
	return all
}

// IsPolled reports whether a value changes only at multiples of one interval, and not at every one.
// So does what one writer reads from outside on a timer. A fight changes the value at every turn.
func (f *Flow) IsPolled() bool {
	stays := f.stays()
	all := slices.Sorted(slices.Values(slices.Concat(stays...)))
	if len(all) < threshold.Repeats-1 {
		return false
	}
	// One stay in ten may be an accident, either way.
	accidents := len(all) / 10
	interval := all[accidents]
	offBeat, varied := 0, 0
	for _, seconds := range stays {
		for _, s := range seconds {
			turns := math.Round(s / interval)
			if math.Abs(s/interval-turns) > threshold.TimerError*(2+turns) {
				offBeat++
			} else if turns != math.Round(Median(seconds)/interval) {
				varied++
			}
		}
	}
	return interval >= threshold.BackToBack && offBeat <= accidents && varied > accidents
}

// IsUndone reports whether values are taken back sooner than their writer could have news: at once,
// or well within the seconds after which it comes round to the object again, if those are known.
func (f *Flow) IsUndone(round float64) bool {
	stays := f.stays()
	all := slices.Sorted(slices.Values(slices.Concat(stays...)))
	early := (0.5 + 2*threshold.TimerError) * round
	if len(all) == 0 {
		return f.Period() < early
	}
	short, long := all[len(all)/4], all[len(all)*3/4]
	brief := 0
	for _, seconds := range stays {
		// It is always the same value that gives way.
		if seconds[len(seconds)*3/4] < min(threshold.RoundTrip, long/4) {
			brief += len(seconds)
		}
	}
	return float64(brief) >= threshold.Party*float64(len(all)) || short < early
}

// Median returns the middle of some numbers, or zero of none.
func Median(numbers []float64) float64 {
	if len(numbers) == 0 {
		return 0
	}
	if !slices.IsSorted(numbers) {
		numbers = slices.Sorted(slices.Values(numbers))
	}
	return numbers[len(numbers)/2]
}
