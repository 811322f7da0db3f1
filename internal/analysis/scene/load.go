package scene

import (
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/churn"
	"github.com/churnctl/churnctl/internal/analysis/process"
)

// KindOf returns the kind that a controller is named after, if the capture has such a kind.
func (s *Scene) KindOf(c *process.Controller) string {
	var kind string
	// "clusterrolebinding" must not be taken for a Role's controller, so the longest wins.
	consider := func(k string) {
		if (len(k) > len(kind) || len(k) == len(kind) && k < kind) && c.Serves(k) {
			kind = k
		}
	}
	if c == nil {
		return ""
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
	return kind
}

// Concerning returns the changed objects that are likely to wake a controller:
// those of its kind, their children, and what its log or managedFields tie to it.
// Without a known kind, any object may.
func (s *Scene) Concerning(p *process.Process, c *process.Controller) []*churn.Object {
	kind := s.KindOf(c)
	return slices.DeleteFunc(slices.Clone(s.History.Objects), func(o *churn.Object) bool {
		return len(o.Events) == 0 || o.IsBookkeeping() || kind != "" && !slices.ContainsFunc(o.Lineage(), func(o *churn.Object) bool {
			return o.Kind == kind || p.Mentions(o.Key) > 0
		})
	})
}

// Load returns the real changes a second that concern a controller, which may be nil.
func (s *Scene) Load(p *process.Process, c *process.Controller) float64 {
	return s.rate(s.Concerning(p, c), (*churn.Event).IsProgress)
}

// Events returns all changes a second that concern a controller, real or not.
func (s *Scene) Events(p *process.Process, c *process.Controller) float64 {
	return s.rate(s.Concerning(p, c), func(*churn.Event) bool { return true })
}

// OwnChanges returns the changes a second that a process may have made.
func (s *Scene) OwnChanges(p *process.Process) float64 {
	names := Names(p)
	return s.rate(s.History.Objects, func(e *churn.Event) bool {
		writers := e.Writers()
		return len(writers) == 0 || slices.ContainsFunc(writers, func(w string) bool {
			odds, _ := nameOdds(w, nil, p)
			return slices.Contains(names, w) || odds > -telling && !e.Object.IsBookkeeping()
		})
	})
}

func (s *Scene) rate(objects []*churn.Object, counts func(*churn.Event) bool) float64 {
	n := 0
	for _, o := range objects {
		for _, e := range o.Events {
			if counts(e) {
				n++
			}
		}
	}
	return float64(n) / s.History.Seconds()
}
