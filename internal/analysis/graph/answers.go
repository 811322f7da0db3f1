package graph

import (
	"math"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/changes"
	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/match"
	"github.com/churnctl/churnctl/internal/analysis/measure"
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
	p := n.Writer.Process
	return slices.ContainsFunc(g.unrelatedNews(n, suspects), func(news []*changes.Flow) bool {
		if !n.IsPartial() && !slices.ContainsFunc(news, (*changes.Flow).IsPartial) {
			return false
		}
		causes, busiest := float64(countOf(news)), n.Members[0].Changes
		if match.InStep(causes, float64(n.Count)) || match.InStep(causes, float64(busiest)) {
			return true
		}
		// The listed changes of a faster flow still show a part of the copies, and of the wake-ups.
		listed := timesOf(news, busiest)
		copied := copies(n.Flow, news) * causes / float64(max(len(listed), 1))
		return len(listed) > 0 && (copied >= threshold.Most || wakesByOthers(p) && g.WakesWith(listed, p))
	})
}

// wakesByOthers reports whether a trace shows a watch on objects that the process does not own.
func wakesByOthers(p *measure.Process) bool {
	return p.Wakes[code.ByMappedWatch]+p.Wakes[code.ByHandler] > 0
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
	if oneForOne(times, all) || oneForOne(times, busiest) || copies(n.Flow, news) >= threshold.Most {
		return true
	}
	// A faster flow comes before every write by chance, so it must be seen to wake the process.
	if !outpaces(times, busiest) || !wakesByOthers(w.Process) {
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

// copies returns the share of a flow's new values that the news brought just before.
func copies(f *changes.Flow, news []*changes.Flow) float64 {
	if f.Pattern != changes.Drift {
		return 0
	}
	brought := map[uint32][]int64{}
	for _, source := range news {
		for _, step := range source.Steps() {
			if step.Value != 0 {
				brought[step.Value] = append(brought[step.Value], step.At)
			}
		}
	}
	copied := 0
	for _, step := range f.Steps() {
		justBefore := func(at int64) bool { return at <= step.At && step.At-at < threshold.Settling*1e9 }
		if slices.ContainsFunc(brought[step.Value], justBefore) {
			copied++
		}
	}
	return float64(copied) / float64(len(f.Steps()))
}
