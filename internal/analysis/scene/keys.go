package scene

import (
	"github.com/churnctl/churnctl/internal/analysis/process"
)

const (
	// TightPeriod is, in seconds, the longest period that is polling and not a resync.
	TightPeriod = 2
	// TightRate is the fewest passes a second that cost anything worth a report.
	TightRate = 3
	// Unprompted is the most events there may be for each pass that nothing is said to prompt.
	Unprompted = 0.2
)

// Keys returns how many keys a controller has. If they were not counted, it has at least so many.
func (s *Scene) Keys(c *process.Controller, logged []process.Tally) (keys int, counted bool) {
	kind := s.KindOf(c)
	if len(logged) > 0 {
		// A few keys that spin stand out among many that do not, so the key that counts is that of the median pass.
		rate := process.TotalRate(logged)
		i := 0
		for sum := logged[0].Rate(); sum < rate/2; sum += logged[i].Rate() {
			i++
		}
		if t := logged[i]; len(logged[0].Lines) >= 5 && t.Rate() > 0 && (c == nil || rate >= 0.1*c.Rate()) {
			return max(1, int(rate/t.Rate()+0.5)), true
		}
	}
	if kind == "" && len(s.Sight.Census) > 0 {
		// Whatever its kind is, it has no more keys than the commonest custom kind has objects.
		return max(1, len(logged), s.Sight.MostCustom), true
	}
	keys = max(len(logged), s.Sight.Census[kind], len(s.Inventory.Kinds()[kind]))
	for _, objects := range s.Inventory.Kinds() {
		if kind == "" && IsCustom(objects[0].GetRef().GetGroup()) {
			keys = max(keys, len(objects))
		}
	}
	return keys, s.Sight.Census[kind] > 0
}

// MayPoll reports whether a timer keeps a controller busy while nothing bounds the number of its keys, without which its pace means nothing.
func (s *Scene) MayPoll(p *process.Process, c *process.Controller) bool {
	bounded := len(s.Sight.Census) > 0 || len(p.Reconciled()) > 0 || len(s.Inventory.Kinds()[s.KindOf(c)]) > 0
	return !bounded && c.OnTimer() && c.Passes.Even() && s.Load(p, c) < Unprompted*c.Rate() &&
		max(c.Rate(), p.Requests(nil, process.Writes...).Rate()) >= TightRate
}

// Busy returns the share of time in which the workers that a controller's keys can occupy were in a pass.
func (s *Scene) Busy(p *process.Process, c *process.Controller) float64 {
	if c.Workers > 1 {
		if keys, counted := s.Keys(c, process.LinesOf(c, p.Reconciled())); counted {
			return c.BusyWith(keys)
		}
	}
	return c.Busy
}
