package graph

import (
	"math"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/changes"
	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/match"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
	"github.com/churnctl/churnctl/internal/analysis/timing"
)

// answersAnother reports whether a flow, or one that its writer makes along with it, answers somebody
// else's changes of unrelated objects. It then has a watch on those that no owner reference shows.
func (g *Graph) answersAnother(n *Node, suspects []*Node) bool {
	return slices.ContainsFunc(suspects, func(o *Node) bool {
		along := o.Writes(n.Writer.Process) && o.Pattern >= changes.Clock && 2*o.Count > n.Count && n.IsRelatedTo(o.Flow)
		if o != n && !along {
			return false
		}
		return slices.ContainsFunc(g.unrelatedNews(o, suspects), func(news []*changes.Flow) bool { return g.answers(o, news) })
	})
}

// isOutpaced reports whether somebody else's changes of unrelated objects come before nearly every write of a flow.
func (g *Graph) isOutpaced(n *Node, suspects []*Node) bool {
	busiest := n.Writer.Side.TimesOf(n.Members[0].Object)
	return slices.ContainsFunc(g.unrelatedNews(n, suspects), func(news []*changes.Flow) bool {
		return outpaces(timesOf(news, len(busiest)), busiest)
	})
}

// mayAnswerUnlisted reports whether single changes that the summary does not list could show a flow to answer somebody else's.
func (g *Graph) mayAnswerUnlisted(n *Node, suspects []*Node) bool {
	wakes := n.Writer.Process.Wakes
	mayFollowFaster := n.Pattern == changes.Drift || wakes[code.ByMappedWatch]+wakes[code.ByHandler] > 0
	return slices.ContainsFunc(g.unrelatedNews(n, suspects), func(news []*changes.Flow) bool {
		causes, all, busiest := float64(countOf(news)), float64(n.Count), float64(n.Members[0].Changes)
		fits := match.InStep(causes, all) || match.InStep(causes, busiest) || mayFollowFaster && causes > busiest
		return fits && (n.IsPartial() || slices.ContainsFunc(news, (*changes.Flow).IsPartial))
	})
}

func countOf(flows []*changes.Flow) (count int) {
	for _, f := range flows {
		count += f.Count
	}
	return count
}

// timesOf returns when some flows' events arrived, in order. It reads none if they are far too few for some answers.
func timesOf(flows []*changes.Flow, answers int) (times []int64) {
	if float64(countOf(flows)) < threshold.Most*float64(answers) {
		return nil
	}
	for _, f := range flows {
		times = append(times, f.Times()...)
	}
	slices.Sort(times)
	return times
}

// unrelatedNews returns, for each kind and writer, the real changes outside a flow's families.
func (g *Graph) unrelatedNews(n *Node, suspects []*Node) (groups [][]*changes.Flow) {
	skip := map[*changes.Object]bool{}
	for _, m := range n.Members {
		skip[m.Root()] = true
	}
	// What a captured process writes may as well be the answer.
	for _, other := range suspects {
		for _, m := range other.Members {
			skip[m.Root()] = skip[m.Root()] || other.Writer != nil
		}
	}
	news := slices.DeleteFunc(slices.Clone(g.History.Streams), func(s *changes.Stream) bool {
		return skip[s.Object.Root()] || !s.Object.Timed || !isNewsFor(n.Writer.Process, s)
	})
	index := map[[2]string]int{}
	for _, f := range changes.Group(g.History, news, func(*changes.Stream) bool { return true }) {
		key := [2]string{f.Kind(), append(f.Managers(), "")[0]}
		if _, ok := index[key]; !ok {
			index[key], groups = len(groups), append(groups, nil)
		}
		groups[index[key]] = append(groups[index[key]], f)
	}
	return groups
}

func (g *Graph) answers(n *Node, news []*changes.Flow) bool {
	w := n.Writer
	all, busiest := w.Side.Times(), w.Side.TimesOf(n.Members[0].Object)
	times := timesOf(news, len(busiest))
	if len(times) == 0 {
		return false
	}
	if oneForOne(times, all) || oneForOne(times, busiest) || passesOn(n.Flow, news) {
		return true
	}
	// A faster flow comes before every write by chance, so it must be seen to wake the process.
	if !outpaces(times, busiest) || w.Process.Wakes[code.ByMappedWatch]+w.Process.Wakes[code.ByHandler] == 0 {
		return false
	}
	return g.WakesWith(times, w.Process)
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
	sameNumber := math.Abs(surplus) <= 1+threshold.TimerError*gaps
	return len(answers) >= 2*threshold.Repeats && single >= threshold.NearlyAll*gaps && sameNumber
}

// outpaces reports whether there are clearly more causes than answers, and one before nearly every answer.
func outpaces(causes, answers []int64) bool {
	var caused float64
	for i := 1; i < len(answers); i++ {
		caused += float64(min(1, len(timing.Between(causes, answers[i-1], answers[i]))))
	}
	more := float64(len(causes)) > (1+threshold.InStep)*float64(len(answers))
	return len(answers) >= 2*threshold.Repeats && caused >= threshold.NearlyAll*float64(len(answers)-1) && more
}

// passesOn reports whether most of a flow's values are copies of what the news brought just before.
func passesOn(f *changes.Flow, news []*changes.Flow) bool {
	brought := map[uint32][]int64{}
	for _, source := range news {
		for _, step := range source.Steps() {
			if step.Value != 0 {
				brought[step.Value] = append(brought[step.Value], step.At)
			}
		}
	}
	copies := 0
	for _, step := range f.Steps() {
		justBefore := func(at int64) bool { return at <= step.At && step.At-at < threshold.Settling*1e9 }
		if slices.ContainsFunc(brought[step.Value], justBefore) {
			copies++
		}
	}
	return f.Pattern == changes.Drift && float64(copies) >= threshold.Most*float64(len(f.Steps()))
}
