package scene

import (
	"cmp"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/churn"
	"github.com/churnctl/churnctl/internal/analysis/process"
)

// fold leaves one loop for each cause, with its twins and echoes inside it.
func (s *Scene) fold() {
	slices.SortStableFunc(s.Loops, func(a, b *Loop) int { return slices.Compare(precedence(a), precedence(b)) })
	var sources []*Loop
	for _, l := range s.Loops {
		i := slices.IndexFunc(sources, func(source *Loop) bool { return isTwin(l, source) || isEcho(l, source) })
		switch {
		case i < 0:
			sources = append(sources, l)
		case isTwin(l, sources[i]):
			sources[i].Twins = append(sources[i].Twins, l)
		default:
			sources[i].Echoes = append(sources[i].Echoes, l)
		}
	}
	slices.SortStableFunc(sources, func(a, b *Loop) int { return cmp.Compare(b.TotalRate(), a.TotalRate()) })
	s.Loops = sources
}

// precedence puts what can be a source before what can be its echo. A status
// follows a spec, and a rollout follows the change of a pod template.
func precedence(l *Loop) []int {
	rank := func(later bool) int {
		if later {
			return 1
		}
		return 0
	}
	return []int{rank(!l.Alive), rank(l.Writer == nil), rank(l.InStatus()), int(l.Pattern), -len(l.Steps)}
}

// isTwin reports whether two loops are one mistake, made on two kinds or under two owners.
func isTwin(l, source *Loop) bool {
	if l.Pattern != source.Pattern || l.Alive != source.Alive || l.InStatus() != source.InStatus() || (l.Writer == nil) != (source.Writer == nil) {
		return false
	}
	sameMistake := slices.Equal(l.Fields[:min(1, len(l.Fields))], source.Fields[:min(1, len(source.Fields))]) && slices.Equal(l.Writers(), source.Writers())
	if l.Writer == nil {
		return sameMistake
	}
	a, b := l.Writer, source.Writer
	if a.Process != b.Process {
		return false
	}
	if a.Proven && b.Proven {
		return a.Site == b.Site || sameMistake && a.Site.Part == b.Site.Part
	}
	return sameMistake && a.Controller == b.Controller || related(l, source) && sameReconciler(a, b)
}

func isEcho(l, source *Loop) bool {
	if l.Members[0].IsBookkeeping() || !source.Alive && (l.Alive || source.Members[0].IsBookkeeping()) {
		return false
	}
	if l.Writer == nil || !l.Alive {
		return related(l, source)
	}
	if source.Writer == nil {
		return false
	}
	if l.Writer.Process != source.Writer.Process {
		// Another operator's status only reports what is done to the object.
		return l.InStatus() && !source.InStatus() && related(l, source)
	}
	if l.Writer.Site == nil && len(l.Writer.Process.Controllers) == 0 {
		return related(l, source)
	}
	return sameReconciler(l.Writer, source.Writer) && (related(l, source) || l.Members[0].Owner == nil && l.Pattern > churn.Flip)
}

// sameReconciler is true unless the data shows two.
func sameReconciler(a, b *Tie) bool {
	if a.Site != nil && b.Site != nil && len(a.Candidates)+len(b.Candidates) == 0 {
		return a.Site.Part == b.Site.Part
	}
	return a.Controller == b.Controller
}

// related reports whether most of a loop's objects share a top owner with the source's.
func related(l, source *Loop) bool {
	roots := map[*churn.Object]bool{}
	for _, twin := range source.WithTwins() {
		for _, m := range twin.Members {
			roots[m.Root()] = true
		}
	}
	n := 0
	for _, m := range l.Members {
		if roots[m.Root()] {
			n++
		}
	}
	return 2*n >= len(l.Members)
}

// MayInvolve reports whether a process is busy enough to be a writer that the data could not tie to the loop.
func (l *Loop) MayInvolve(p *process.Process) bool {
	if p.Idle() || slices.ContainsFunc(p.Sites, func(s *process.Site) bool { return s.Calls > 0 }) {
		return false
	}
	if !slices.ContainsFunc(l.Sides(), func(s churn.Side) bool {
		odds, _ := nameOdds(s.Writer, peers(l), p)
		return s.Writer == "" || odds > -telling
	}) {
		return false
	}
	sent := p.Requests(process.Succeeded, process.Writes...)
	return !sent.Known() || sent.Rate() >= keepsUp*l.Rate()/float64(len(l.Sides()))
}
