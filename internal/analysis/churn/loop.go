package churn

import (
	"cmp"
	"math"
	"slices"
)

// Loop is changes of one kind of object that go nowhere.
type Loop struct {
	Pattern Pattern
	// Members come busiest first. Those of a Runaway are the children.
	Members []*Member
	// Steps holds one for each event, in order.
	Steps []Step
	// Fields are general paths, the one that defines the loop first.
	Fields []string
	// Substantive says that more than status, labels or annotations moves.
	Substantive bool
	// Progresses says that a number in it moves towards an end.
	Progresses bool
	// Renamed says that a Recreate gives each life a fresh name.
	Renamed bool
}

// Member is an object in a loop.
type Member struct {
	*Object
	Count int
}

// Side is the steps of one writer with one sort of request.
type Side struct {
	Writer string
	Steps  []Step
}

// Kind returns the kind of the loop's objects.
func (l *Loop) Kind() string { return l.Members[0].Kind }

// Objects returns the members' objects.
func (l *Loop) Objects() []*Object {
	objects := make([]*Object, len(l.Members))
	for i, m := range l.Members {
		objects[i] = m.Object
	}
	return objects
}

// InStatus reports whether the defining field lies in the status.
func (l *Loop) InStatus() bool { return l.Pattern > Runaway && IsStatus(l.Fields[0]) }

// Seconds returns the time from the first step to the last.
func (l *Loop) Seconds() float64 { return float64(l.Steps[len(l.Steps)-1].At-l.Steps[0].At) / 1e9 }

// Rate returns the steps a second, or zero if their times are unknown.
func (l *Loop) Rate() float64 {
	if l.Seconds() == 0 {
		return 0
	}
	return float64(len(l.Steps)-1) / l.Seconds()
}

// Period returns the usual seconds between two events of one member.
func (l *Loop) Period() float64 {
	var periods []float64
	for _, m := range l.Members {
		if n := len(m.Events); n > 1 {
			periods = append(periods, float64(m.Events[n-1].At-m.Events[0].At)/1e9/float64(n-1))
		}
	}
	if len(periods) == 0 {
		return l.Seconds() / float64(len(l.Steps))
	}
	slices.Sort(periods)
	return periods[len(periods)/2]
}

// Ticks reports whether the period is one that a person would give a timer.
func (l *Loop) Ticks() bool {
	if !l.Steps[0].Timed {
		// The stamps of managedFields are whole seconds.
		return isRound(l.Period(), roundness+1/max(l.Seconds(), 10))
	}
	return isRound(l.Period(), roundness)
}

// roundness is by what share a timer's measured period may miss its setting.
const roundness = 0.025

func isRound(period, within float64) bool {
	return slices.ContainsFunc([]float64{0.1, 0.2, 0.25, 0.5, 1, 2, 3, 5, 10, 15, 20, 30, 60}, func(round float64) bool {
		return math.Abs(period-round) < within*round
	})
}

// Compared counts the members' events whose fields could be compared with a previous version.
func (l *Loop) Compared() int {
	n := 0
	for _, m := range l.Members {
		for _, e := range m.Events {
			if len(e.GetFields()) > 0 || e.Loop == l {
				n++
			}
		}
	}
	return n
}

// Sides splits the steps by writer and type of event, leaving out visitors. The largest comes first.
func (l *Loop) Sides() []Side {
	var sides []Side
	for _, step := range l.Steps {
		i := slices.IndexFunc(sides, func(s Side) bool { return s.Writer == step.Writer && s.Steps[0].GetType() == step.GetType() })
		if i < 0 {
			i, sides = len(sides), append(sides, Side{Writer: step.Writer})
		}
		sides[i].Steps = append(sides[i].Steps, step)
	}
	slices.SortFunc(sides, func(a, b Side) int {
		return cmp.Or(cmp.Compare(len(b.Steps), len(a.Steps)), cmp.Compare(a.Writer, b.Writer))
	})
	largest := float64(len(sides[0].Steps))
	return slices.DeleteFunc(sides, func(s Side) bool { return float64(len(s.Steps)) < party*largest })
}

// Writers returns the sides' known managers, in order.
func (l *Loop) Writers() []string {
	var names []string
	for _, side := range l.Sides() {
		names = append(names, side.Writer)
	}
	return distinct(names)
}

// Suspects returns the members' other managers, one of whom may be an unknown side.
func (l *Loop) Suspects() []string { return suspects(l.Objects(), l.Writers(), l.InStatus()) }

// Times returns when the side's events arrived, in order.
func (s Side) Times() []int64 { return Times(s.Steps) }

// TimesOf returns those of one object.
func (s Side) TimesOf(o *Object) []int64 {
	return Times(slices.DeleteFunc(slices.Clone(s.Steps), func(step Step) bool { return step.Object != o }))
}

// Times returns when the steps' events arrived, of those where that is known.
func Times(steps []Step) []int64 {
	var times []int64
	for _, step := range steps {
		if step.Timed {
			times = append(times, step.At)
		}
	}
	return times
}

// finish orders the steps, claims their events and counts the members.
func (l *Loop) finish() *Loop {
	slices.SortStableFunc(l.Steps, func(a, b Step) int { return cmp.Compare(a.At, b.At) })
	members := map[*Object]*Member{}
	for _, step := range l.Steps {
		step.Loop = l
		if members[step.Object] == nil {
			members[step.Object] = &Member{Object: step.Object}
			l.Members = append(l.Members, members[step.Object])
		}
		members[step.Object].Count++
	}
	slices.SortFunc(l.Members, func(a, b *Member) int { return cmp.Or(cmp.Compare(b.Count, a.Count), compareKeys(a.Key, b.Key)) })
	return l
}
