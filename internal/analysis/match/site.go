package match

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/capture"
	"github.com/churnctl/churnctl/internal/analysis/changes"
	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/inventory"
	"github.com/churnctl/churnctl/internal/analysis/measure"
	"github.com/churnctl/churnctl/internal/analysis/timing"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

const (
	// correlated is the score at which timing is no accident. The search tries some
	// thousands of offsets, which buys chance about 8; this leaves 1 in 1,000 beyond that.
	correlated = 15
	// distinct is the lead in score, about 150 to 1, by which one site rules another out.
	distinct = 5
	// Fewer events than this in a trace prove nothing by their absence of fit.
	enoughEvents = 15
)

// Line is the call site of some requests, as far as the data tells.
type Line struct {
	// Site is the likeliest, or nil if no stack shows one.
	Site *measure.Site
	// Candidates are the others that cannot be ruled out.
	Candidates []*measure.Site
	// Partners also write in the loop.
	Partners []*measure.Site
	// Basis says how Site was found, and Proven that a trace singles it out.
	Basis  string
	Proven bool
	// Ambiguous says that Site is no likelier than the Candidates, and only stands in for them.
	Ambiguous bool
	Fit       timing.Fit
}

// Correlated reports whether the site's calls line up with the events beyond chance.
func (l Line) Correlated() bool { return l.Site != nil && l.Fit.Score >= correlated }

// ExplainsHalf reports whether the site's calls line up with only about half of the events. A trace
// misses some calls, so this takes many events.
func (l Line) ExplainsHalf() bool {
	const aboutHalf = 0.55
	many := l.Fit.Events >= 2*enoughEvents
	return l.Correlated() && len(l.Partners) == 0 && many && float64(l.Fit.Marks) <= aboutHalf*float64(l.Fit.Events)
}

// ByElimination returns the line that the signals suggest when timing does not
// tell. sites are those that fit, the likeliest first.
func ByElimination(p *measure.Process, sites []*measure.Site) Line {
	if len(sites) == 0 {
		return Line{}
	}
	line := Line{Site: sites[0], Candidates: sites[1:], Proven: len(sites) == 1 && sites[0].Calls > 0}
	switch site := sites[0]; {
	case site.Calls > 0:
		line.Basis = fmt.Sprintf("%d calls in %.0f s of trace", site.Calls, p.TracedSeconds())
	case site.Snapshots > 0:
		line.Basis = fmt.Sprintf("seen %d times in %d goroutine profiles", site.Snapshots, len(p.Goroutines))
	default:
		line.Basis = fmt.Sprintf("%.1f%% of the CPU samples", 100*p.Split.ShareOf(site.Nanos))
	}
	if len(sites) == 1 {
		line.Basis += ", the only such call seen"
	}
	return line
}

// canWrite reports whether a site's request can be the one behind a side's events.
func canWrite(site *measure.Site, side changes.Side) bool {
	step := side.Steps[0]
	if !site.Writes() || site.Verb != code.Unknown && !slices.Contains(verbsOf(side), site.Verb) {
		return false
	}
	if site.Resource != "" && site.Resource != step.Object.Ref.GetResource() && !inventory.IsResourceOf(site.Resource, step.Object.Kind) {
		return false
	}
	// Without managedFields, nothing tells whether the kind has a status subresource.
	mayBeStatus := len(step.Managers) == 0 && step.InStatus()
	return site.Reach.Reaches(step.Subresource()) || mayBeStatus && site.Reach.Reaches("status")
}

// weighLine finds the site behind a side's events, and weighs what that says of the process.
func (w *Writer) weighLine(x *code.Index, f *changes.Flow) {
	p, events := w.Process, w.Side.Times()
	sites := slices.DeleteFunc(slices.Clone(p.Sites), func(s *measure.Site) bool { return !canWrite(s, w.Side) })
	traced := slices.DeleteFunc(slices.Clone(sites), func(s *measure.Site) bool { return s.Calls == 0 })
	// A request whose verb is unknown is mostly a read, and stands in only for want of a known write.
	if known := slices.DeleteFunc(slices.Clone(traced), func(s *measure.Site) bool { return s.Verb == code.Unknown }); len(known) > 0 {
		traced = known
	}
	expected := w.TracedEvents()
	if len(traced) == 0 {
		w.Line = bySamples(x, p, likeliest(p, sites, f), events)
		switch {
		case expected >= enoughEvents && slices.ContainsFunc(p.Sites, func(s *measure.Site) bool { return s.Calls > 0 }):
			w.add(-conclusive, 0, "")
		case len(sites) > 0:
			w.add(hint, measure.Profile, "its profiles show such a write")
		}
		return
	}
	fits := map[*measure.Site]timing.Fit{}
	for _, site := range traced {
		fits[site] = align(p, events, func(tr *capture.Trace) []int64 { return callMarks(x, tr, site, (*churnv1.Trace_Call).GetEndOffsetNano) })
	}
	slices.SortStableFunc(traced, func(a, b *measure.Site) int { return cmp.Compare(fits[b].Score, fits[a].Score) })
	best := fits[traced[0]]
	if best.Score < correlated {
		w.weighCounts(f, traced, expected)
		w.Fit = best
		return
	}
	w.Line = Line{Site: traced[0], Fit: best, Basis: fmt.Sprintf("%d calls and %d events in %.0f s of trace", best.Marks, best.Events, p.TracedSeconds())}
	// At an offset of its choosing, any call of a steady reconcile fits fairly well, and only the jitter tells.
	lead := max(distinct, 0.05*best.Score)
	if !best.Agreed {
		lead = max(2*distinct, 0.2*best.Score)
	}
	for _, site := range traced[1:] {
		if w.sharesEvents(x, site, events) {
			w.Partners = append(w.Partners, site)
		} else if fits[site].Score > best.Score-lead {
			w.Candidates = append(w.Candidates, site)
		}
	}
	w.Proven = len(w.Candidates) == 0
	// A call that an event sets off is in step with it too. Only clocks that agree show which came first.
	if w.stranger && (!best.Agreed || best.Offset < -usualDuration(x, p, w.Site)/2) {
		return
	}
	w.add(telling+hint, measure.Trace, "its traced calls return as the events arrive")
}

// weighCounts is for a trace whose timing is too loose, or whose events are too few, to tell.
// A site must still be called as often as the events come, and one that is called just as often is the likeliest.
func (w *Writer) weighCounts(f *changes.Flow, traced []*measure.Site, events int) {
	often := slices.DeleteFunc(slices.Clone(traced), func(s *measure.Site) bool { return 3*s.Calls < events && events >= 6 })
	if len(often) == 0 {
		often = traced
	}
	misfit := func(s *measure.Site) float64 { return math.Abs(math.Log(float64(s.Calls) / float64(max(events, 1)))) }
	if events > 0 {
		slices.SortStableFunc(often, func(a, b *measure.Site) int { return cmp.Compare(misfit(a), misfit(b)) })
	}
	w.Line = likeliest(w.Process, often, f)
	switch {
	case events >= enoughEvents && misfit(often[0]) < 0.25:
		w.add(hint, measure.Trace, fmt.Sprintf("its trace has %d such writes for %d events", often[0].Calls, events))
	case events >= 2*enoughEvents:
		w.Proven = false
		w.add(-hint, 0, "")
	case events < enoughEvents:
		w.add(hint, measure.Trace, "its trace shows such a write")
	}
}

func usualDuration(x *code.Index, p *measure.Process, site *measure.Site) int64 {
	var durations []int64
	for _, t := range p.Traces {
		durations = append(durations, callMarks(x, t.V, site, func(c *churnv1.Trace_Call) int64 { return c.GetEndOffsetNano() - c.GetStartOffsetNano() })...)
	}
	slices.Sort(durations)
	return durations[len(durations)/2]
}

// sharesEvents reports whether a second site explains, at the same offset, many events that the first does not.
func (w *Writer) sharesEvents(x *code.Index, site *measure.Site, events []int64) bool {
	tr := w.Process.Traces[0]
	first := marksOf(tr, callMarks(x, tr.V, w.Site, (*churnv1.Trace_Call).GetEndOffsetNano))
	second := marksOf(tr, callMarks(x, tr.V, site, (*churnv1.Trace_Call).GetEndOffsetNano))
	fit := timing.Align(first, events)
	rest := slices.DeleteFunc(slices.Clone(timing.Between(events, first.Start+fit.Offset, first.End+fit.Offset)), func(at int64) bool { return first.Matches(at - fit.Offset) })
	return len(second.At) > 0 && 4*len(rest) >= fit.Events && timing.At(second, rest, fit.Offset).Score >= correlated
}

// likeliest picks among the sites that may write a flow. Those whose reconciler is named after its kind or an owner's come first.
func likeliest(p *measure.Process, sites []*measure.Site, f *changes.Flow) Line {
	slices.SortStableFunc(sites, func(a, b *measure.Site) int { return cmp.Compare(misnamed(a, f), misnamed(b, f)) })
	line := ByElimination(p, sites)
	if line.hasEqual(f) {
		return line.Undecided(p)
	}
	return line
}

func misnamed(s *measure.Site, f *changes.Flow) int {
	if slices.ContainsFunc(f.Members[0].Lineage(), func(o *changes.Object) bool { return measure.NamedAfter(s.Part.String(), o.Kind) }) {
		return 0
	}
	return 1
}

func callMarks(x *code.Index, t *capture.Trace, site *measure.Site, moment func(*churnv1.Trace_Call) int64) []int64 {
	var offsets []int64
	for _, call := range t.GetCalls() {
		if site.Is(x, t.IDs[call.GetStack()]) {
			offsets = append(offsets, moment(call))
		}
	}
	return offsets
}

// marksOf puts a trace's offsets on the collector's clock, which is known only as well as the request's latency.
func marksOf(t capture.Timed[*capture.Trace], offsets []int64) timing.Marks {
	m := timing.Marks{Start: t.At, End: t.At + t.V.GetDurationNano(), Agreed: t.V.GetStartUnixNano() - t.At}
	if m.HasClock = t.V.GetStartUnixNano() != 0 && math.Abs(float64(m.Agreed)) < float64(timing.MaxSkew); !m.HasClock {
		m.Agreed = 0
	}
	for _, offset := range offsets {
		m.At = append(m.At, t.At+offset)
	}
	slices.Sort(m.At)
	return m
}

// align adds up the fits of all of a process's traces. Its offset is against the process's own clock, where it has one.
func align(p *measure.Process, events []int64, offsets func(*capture.Trace) []int64) timing.Fit {
	var sum timing.Fit
	best := math.Inf(-1)
	for _, t := range p.Traces {
		m := marksOf(t, offsets(t.V))
		fit := timing.Align(m, events)
		if fit.Score > best {
			best, sum.Offset, sum.Agreed = fit.Score, fit.Offset-m.Agreed, fit.Agreed
		}
		// Each further search for an offset is a further chance to be lucky.
		sum.Score += max(0, fit.Score-correlated/2)
		sum.Marks, sum.Events, sum.Matched, sum.Chance = sum.Marks+fit.Marks, sum.Events+fit.Events, sum.Matched+fit.Matched, sum.Chance+fit.Chance
	}
	sum.Score += min(best, correlated/2)
	return sum
}
