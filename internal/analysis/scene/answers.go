package scene

import (
	"math"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/churn"
	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/timing"
)

// minAnswers is how many changes must keep step with another writer's for that to be no accident.
const minAnswers = 12

// isAnswer reports whether a loop answers another writer, or goes along with one that does.
func (s *Scene) isAnswer(l *Loop) bool {
	return slices.ContainsFunc(s.Loops, func(o *Loop) bool {
		along := o.Writer != nil && o.Writer.Process == l.Writer.Process && o.Pattern >= churn.Clock && 2*len(o.Steps) > len(l.Steps) && related(l, o)
		return (o == l || along) && s.answersAnother(o)
	})
}

// answersAnother reports whether a loop's changes keep step with the real changes that some other
// writer makes to unrelated objects. They then answer those, through a watch that no owner reference shows.
func (s *Scene) answersAnother(l *Loop) bool {
	all, busiest := l.Writer.Side.Times(), l.Writer.Side.TimesOf(l.Members[0].Object)
	roots := map[*churn.Object]bool{}
	for _, m := range l.Members {
		roots[m.Root()] = true
	}
	// What a captured process writes may as well be the answer, and so may what Kubernetes does.
	captured := map[*churn.Loop]bool{}
	for _, other := range s.Loops {
		captured[other.Loop] = other.Writer != nil
	}
	type stream struct{ kind, writer string }
	streams, own := map[stream][]int64{}, append(Names(l.Writer.Process), l.Writer.Side.Writer)
	for _, o := range s.History.Objects {
		if roots[o.Root()] {
			continue
		}
		for _, e := range o.Events {
			if !e.Timed || !e.IsProgress() || !e.IsInput() || captured[e.Loop] {
				continue
			}
			key := stream{kind: o.Kind}
			// Within one second, a write that only a metadata watch saw moves no stamp.
			if managers, writers := e.GetManagers(), e.Writers(); len(managers) == 1 {
				key.writer = managers[0].GetName()
			} else if len(writers) == 1 {
				key.writer = writers[0]
			} else if len(managers) > 0 {
				continue
			}
			if !isKubernetes(key.writer) && !slices.Contains(own, key.writer) {
				streams[key] = append(streams[key], e.At)
			}
		}
	}
	for _, times := range streams {
		if slices.Sort(times); oneForOne(times, all) || oneForOne(times, busiest) {
			return true
		}
		// A faster stream comes before every write by chance, so it must be seen to wake the process.
		if p := l.Writer.Process; outpaces(times, busiest) && p.Wakes[code.ByMappedWatch]+p.Wakes[code.ByHandler] > 0 && s.followed(times, p).Score >= locked {
			return true
		}
	}
	return false
}

// oneForOne reports whether causes and answers, both in order, come in equal numbers and nearly always in turn.
func oneForOne(causes, answers []int64) bool {
	var single, surplus float64
	for i := 1; i < len(answers); i++ {
		n := len(timing.Between(causes, answers[i-1], answers[i]))
		if surplus += float64(n - 1); n == 1 {
			single++
		}
	}
	gaps := float64(len(answers) - 1)
	return len(answers) >= minAnswers && single >= 0.8*gaps && math.Abs(surplus) <= 1+0.02*gaps
}

// outpaces reports whether there are clearly more causes than answers, and one before nearly every answer.
func outpaces(causes, answers []int64) bool {
	caused := 0
	for i := 1; i < len(answers); i++ {
		caused += min(1, len(timing.Between(causes, answers[i-1], answers[i])))
	}
	return len(answers) >= minAnswers && 10*caused >= 9*(len(answers)-1) && 4*len(causes) > 5*len(answers)
}
