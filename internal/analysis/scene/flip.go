package scene

import (
	"fmt"
	"math"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/churn"
	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/process"
)

// stays returns, for each value of each object, how many seconds it stood each time, in order of length.
func (l *Loop) stays() [][]float64 {
	type held struct {
		object *churn.Object
		path   string
		value  uint64
	}
	var all [][]float64
	index, last := map[held]int{}, map[*churn.Object]churn.Step{}
	for _, step := range l.Steps {
		if before, ok := last[step.Object]; ok && before.Timed && step.Timed {
			key := held{step.Object, before.Field.GetPath(), before.Field.GetAfter().GetTimelessHash()}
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

// followsPoll reports whether the values stand for whole numbers of one period, now more and now fewer.
// So does what one writer reads from outside on a timer. A fight changes the value at every turn.
func (l *Loop) followsPoll() bool {
	stays := l.stays()
	all := slices.Sorted(slices.Values(slices.Concat(stays...)))
	if len(all) < 5 || all[len(all)/10] < backToBack {
		return false
	}
	period := all[len(all)/10]
	off, varied := 0, 0
	for _, seconds := range stays {
		for _, s := range seconds {
			turns := math.Round(s / period)
			if math.Abs(s/period-turns) > 0.05+0.02*turns {
				off++
			} else if turns != math.Round(seconds[len(seconds)/2]/period) {
				varied++
			}
		}
	}
	return 10*off <= len(all) && 10*varied >= len(all)
}

// hasSecondWriter reports whether the flips under one manager's name are more than one writer's.
func (l *Loop) hasSecondWriter() bool {
	t := l.Writer
	// Two lines of one reconciler may be the two arms of one decision.
	elsewhere := func(s *process.Site) bool { return s.Part != t.Site.Part }
	if len(l.Accomplices) > 0 || slices.ContainsFunc(t.Partners, elsewhere) {
		return true
	}
	if sent := t.Process.Requests(process.Succeeded, verbsOf(t.Side)...); sent.Known() && sent.Seconds() >= l.Seconds()/2 {
		// Counts, since the changes may have come in a part of the window only.
		if sent.Increase()+2 < 0.7*l.Rate()*min(sent.Seconds(), l.Seconds()) {
			return true
		}
	}
	// A trace misses some calls, so this takes many events.
	return t.Locked() && len(t.Partners) == 0 && t.Fit.Events >= 2*enoughEvents && float64(t.Fit.Marks) <= 0.55*float64(t.Fit.Events)
}

// isUndone reports whether values are taken back sooner than a writer could have news: at once, or before its next pass.
func (l *Loop) isUndone() bool {
	stays := l.stays()
	all := slices.Sorted(slices.Values(slices.Concat(stays...)))
	round := l.round()
	if len(all) == 0 {
		return l.Period() < 0.6*round
	}
	short, long := all[len(all)/4], all[len(all)*3/4]
	brief := 0
	for _, seconds := range stays {
		// It is always the same value that gives way.
		if seconds[len(seconds)*3/4] < min(brisk, long/4) {
			brief += len(seconds)
		}
	}
	return 4*brief >= len(all) || short < 0.55*round
}

// round returns the least seconds in which the writer's controller comes back to an object, or zero if that is unknown.
func (l *Loop) round() float64 {
	t := l.Writer
	c := t.Controller
	if c == nil || c.Rate() < 0.2*l.Rate() || t.Site != nil && t.Site.Part.Kind != code.Pass || t.Site == nil && !c.OnTimer() {
		return 0
	}
	keys := map[*churn.Object]bool{}
	for _, m := range l.Members {
		if c.Serves(m.Kind) {
			keys[m.Object] = true
		} else {
			keys[m.Owner] = true
		}
	}
	return float64(len(keys)) / c.Rate()
}

// Unexplained describes a value that goes back and forth with no sign of a fight, or returns nothing.
func (l *Loop) Unexplained() string {
	if l.Alive || l.Writer == nil || l.Pattern != churn.Flip || !l.Substantive || l.Members[0].IsBookkeeping() {
		return ""
	}
	return fmt.Sprintf("%s of %s goes back and forth, but nothing shows a second writer, or that it wakes its own. It may follow something outside the cluster.", l.Fields[0], l.Members[0])
}
