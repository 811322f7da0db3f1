package scene

import (
	"math"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/churn"
	"github.com/churnctl/churnctl/internal/analysis/process"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// SomeLoad is the real changes a second from which they can be the reason for a process's work.
const SomeLoad = 0.5

// KindOf returns the kind that a controller is named after, if the capture has such a kind.
func (s *Scene) KindOf(c *process.Controller) string {
	kind, known := s.kinds[c]
	if known || c == nil {
		return kind
	}
	// "clusterrolebinding" must not be taken for a Role's controller, so the longest wins.
	consider := func(k string) {
		if (len(k) > len(kind) || len(k) == len(kind) && k < kind) && c.Serves(k) {
			kind = k
		}
	}
	for k := range s.Inventory.Kinds() {
		consider(k)
	}
	for _, k := range s.Sight.Kinds {
		consider(k)
	}
	for i, o := range s.History.Objects {
		if i == 0 || s.History.Objects[i-1].Kind != o.Kind {
			consider(o.Kind)
		}
	}
	s.kinds[c] = kind
	return kind
}

// Concerning returns the changed objects that are likely to wake a controller,
// which may be nil. If nothing tells what it reconciles, any object may.
func (s *Scene) Concerning(p *process.Process, c *process.Controller) []*churn.Object {
	if s.KindOf(c) != "" {
		return s.tiedTo(p, c)
	}
	return s.changed
}

func changedIn(h *churn.History) []*churn.Object {
	return slices.DeleteFunc(slices.Clone(h.Objects), func(o *churn.Object) bool { return len(o.Events) == 0 || o.IsBookkeeping() })
}

// tiedTo returns the changed objects of a controller's kind, those that its
// log names, and their children. For an unknown kind, what it manages stands in.
func (s *Scene) tiedTo(p *process.Process, c *process.Controller) []*churn.Object {
	key := concern{p, s.KindOf(c)}
	if objects, ok := s.tied[key]; ok {
		return objects
	}
	names := Names(p)
	manages := func(m *churnv1.Manager) bool { return slices.Contains(names, m.GetName()) }
	s.tied[key] = slices.DeleteFunc(slices.Clone(s.changed), func(o *churn.Object) bool {
		return !slices.ContainsFunc(o.Lineage(), func(o *churn.Object) bool {
			return o.Kind == key.kind || p.Mentions(o.Key) > 0 || key.kind == "" && slices.ContainsFunc(o.Managers(), manages)
		})
	})
	return s.tied[key]
}

type concern struct {
	process *process.Process
	kind    string
}

// Load returns the real changes a second that may wake a controller.
func (s *Scene) Load(p *process.Process, c *process.Controller) float64 {
	key := concern{p, s.KindOf(c)}
	if _, known := s.loads[key]; !known {
		s.loads[key] = s.rate(p, s.Concerning(p, c), (*churn.Event).IsProgress)
	}
	return s.loads[key]
}

// KnownLoad counts only those that something ties to it.
func (s *Scene) KnownLoad(p *process.Process, c *process.Controller) float64 {
	return s.rate(p, s.tiedTo(p, c), (*churn.Event).IsProgress)
}

// Events returns all changes a second that may wake a controller, real or not.
func (s *Scene) Events(p *process.Process, c *process.Controller) float64 {
	return s.rate(p, s.Concerning(p, c), func(*churn.Event) bool { return true })
}

// HeardShare returns how many of those a process takes in at most, by its traces. Traces during which nothing changed do not tell.
func (s *Scene) HeardShare(p *process.Process, c *process.Controller) float64 {
	var times []int64
	for _, o := range s.Concerning(p, c) {
		for _, e := range o.Events {
			times = append(times, e.At)
		}
	}
	slices.Sort(times)
	heard, _ := p.Heard()
	if n := eventsIn(p, times); n > 0 {
		return min(1, heard*p.TracedSeconds()/float64(n))
	}
	return 1
}

// OwnChanges returns the changes a second that a process may have made: those
// under a name like its own, and strangers' on the objects that concern it.
func (s *Scene) OwnChanges(p *process.Process) float64 {
	if rate, known := s.own[p]; known {
		return rate
	}
	odds := map[string]int{}
	anyAbove := func(least int, writers []string) bool {
		return slices.ContainsFunc(writers, func(w string) bool {
			if _, ok := odds[w]; !ok {
				odds[w], _ = nameOdds(w, nil, p)
			}
			return odds[w] > least
		})
	}
	named := func(e *churn.Event) bool {
		return len(e.Writers()) == 0 && len(e.GetFields()) > 0 || anyAbove(0, e.Writers())
	}
	s.own[p] = s.rate(p, s.History.Objects, named) + s.rate(p, s.Concerning(p, p.Busiest()), func(e *churn.Event) bool {
		return !named(e) && (len(e.Writers()) == 0 || anyAbove(-telling, e.Writers()))
	})
	return s.own[p]
}

// rate counts events a second. For a pod that came or went, it looks only at the time in which its counters were read.
func (s *Scene) rate(p *process.Process, objects []*churn.Object, counts func(*churn.Event) bool) float64 {
	from, to, seconds := int64(math.MinInt64), int64(math.MaxInt64), s.History.Seconds()
	if life := p.Usage; life.Seconds() >= 1 && life[0].At != 0 && life.Seconds() < 0.6*seconds {
		from, to, seconds = life[0].At, life[len(life)-1].At, life.Seconds()
	}
	n := 0
	for _, o := range objects {
		for _, e := range o.Events {
			if (!e.Timed || e.At >= from && e.At <= to) && counts(e) {
				n++
			}
		}
	}
	return float64(n) / seconds
}
