package match

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/measure"
	"github.com/churnctl/churnctl/internal/analysis/timing"
	"github.com/churnctl/churnctl/internal/extract/stacks"
)

const (
	// maxLag bounds a write's way to the watcher, and what the two clocks may differ by.
	maxLag = int64(250 * time.Millisecond)
	lagBin = int64(250 * time.Microsecond)
	// oneCall is the gap under which two samples are taken for the same request's.
	oneCall = int64(time.Millisecond)
	// Fewer samples than fewSamples can be fitted to anything; more than manySamples add only time.
	fewSamples, manySamples = 8, 1000
	// tighter is the rank test's z, about 1 in 700 by chance, at which one site's replies rule out another's.
	tighter = 3
)

// sampledSite holds the moments at which the node's sampler caught a site at either end of its request.
type sampledSite struct {
	*measure.Site
	encoding, decoding []int64
	sent               lagFit
	// misses holds how far each decoding is from an event, at the lag that suits them best.
	misses []int64
}

// bySamples finds the site behind some events from timed CPU samples, or else returns line as it is.
//
// A change must follow the site's encoding of a request more often than chance
// allows. In a steady reconcile that holds of every call, but only the guilty one's
// reply leaves the API server together with the event, so its decoding varies least against it.
func bySamples(x *code.Index, p *measure.Process, line Line, events []int64) Line {
	if line.Site == nil || !p.Sampled {
		return line
	}
	sites := sampledSites(x, p, append([]*measure.Site{line.Site}, line.Candidates...))
	var best *sampledSite
	for _, s := range sites {
		s.sent = fitLag(s.encoding, events)
		if len(s.decoding) >= fewSamples {
			s.misses = missesAt(s.decoding, events, fitLag(s.decoding, events).lag)
		}
		precedesEvents := s.sent.score >= correlated && s.sent.lag > 0
		fitsBetter := best == nil || cmp.Or(cmp.Compare(best.spread(), s.spread()), cmp.Compare(s.sent.score, best.sent.score)) > 0
		if precedesEvents && fitsBetter {
			best = s
		}
	}
	if best == nil || slices.ContainsFunc(sites, func(s *sampledSite) bool { return rankZ(s.misses, best.misses) >= tighter }) {
		return line
	}
	found := Line{Site: best.Site, Basis: fmt.Sprintf("a change follows %d of %d samples of its encoding by %.1f ± %.1f ms; chance would give %.0f",
		best.sent.matched, len(best.encoding), float64(best.sent.lag)/1e6, float64(best.sent.reach)/1e6, best.sent.chance)}
	slices.SortStableFunc(sites, func(a, b *sampledSite) int { return cmp.Compare(a.spread(), b.spread()) })
	for _, s := range sites {
		// With as many samples as the best has, a site in step would have shown it.
		outOfStep := len(s.encoding) >= max(enoughEvents, len(best.encoding)/2) && s.sent.score < correlated && s.sent.score < best.sent.score/4
		if s != best && !outOfStep && rankZ(best.misses, s.misses) < tighter {
			found.Candidates = append(found.Candidates, s.Site)
		}
	}
	if len(found.Candidates) > 0 {
		// Being in step is true of them all, so it is evidence against none.
		return found.Undecided(p)
	}
	if found.Proven = true; len(sites) > 1 {
		found.Basis += "; the other calls are out of step, or their replies vary more against the changes"
	}
	return found
}

func (s *sampledSite) spread() int64 {
	if len(s.misses) == 0 {
		return math.MaxInt64
	}
	return s.misses[len(s.misses)/2]
}

func sampledSites(x *code.Index, p *measure.Process, sites []*measure.Site) []*sampledSite {
	var all []*sampledSite
	for _, site := range sites {
		all = append(all, &sampledSite{Site: site})
	}
	lists := map[stacks.ID]*[]int64{}
	for _, profile := range p.CPU {
		for _, sample := range profile.V.Timed {
			list, known := lists[sample.Stack]
			if !known {
				if i := slices.IndexFunc(all, func(s *sampledSite) bool { return s.Is(x, sample.Stack) }); i >= 0 {
					list = all[i].listFor(x, sample.Stack)
				}
				lists[sample.Stack] = list
			}
			if list != nil {
				*list = append(*list, sample.UnixNano)
			}
		}
	}
	for _, s := range all {
		s.encoding, s.decoding = oncePerCall(s.encoding), oncePerCall(s.decoding)
	}
	return all
}

// listFor tells a stack's end of the request by its outermost telling frame: making a patch decodes too.
func (s *sampledSite) listFor(x *code.Index, id stacks.ID) (list *[]int64) {
	_, own := x.Pop(s.Stack)
	for caller, frame := x.Pop(id); frame != own && caller != 0; caller, frame = x.Pop(caller) {
		has := func(part string) bool { return strings.Contains(x.Frame(frame).Function, part) }
		if slices.ContainsFunc([]string{"rest.(*Request).Body", "Patch).Data", ".Encode", ".Marshal"}, has) {
			list = &s.encoding
		} else if slices.ContainsFunc([]string{"rest.(*Request).transformResponse", "rest.Result.", ".Decode", ".Unmarshal"}, has) {
			list = &s.decoding
		}
	}
	return list
}

// oncePerCall thins moments so that a long encoding does not count as many witnesses. It keeps the latest.
func oncePerCall(moments []int64) (kept []int64) {
	slices.Sort(moments)
	for i, at := range moments {
		if i == 0 || at-moments[i-1] > oneCall {
			kept = append(kept, at)
		}
	}
	return kept[max(0, len(kept)-manySamples):]
}

// lagFit says that an event comes lag ± reach after so many of some moments.
type lagFit struct {
	lag, reach int64
	matched    int
	chance     float64
	// score is the log of how much likelier that is if they are in step than by chance.
	score float64
}

func fitLag(moments, events []int64) (best lagFit) {
	if len(moments) < fewSamples {
		return best
	}
	// below[i] counts the pairs of a moment and an event whose lag is under the i-th bin.
	below := make([]int, 2*maxLag/lagBin+1)
	for _, at := range moments {
		for _, e := range timing.Between(events, at-maxLag, at+maxLag) {
			below[(e-at+maxLag)/lagBin+1]++
		}
	}
	for i := 1; i < len(below); i++ {
		below[i] += below[i-1]
	}
	for bins := 2; bins <= 256; bins *= 2 {
		from := 0
		for i := range len(below) - bins {
			if below[i+bins]-below[i] > below[from+bins]-below[from] {
				from = i
			}
		}
		reach := int64(bins) * lagBin / 2
		if fit := fitAt(moments, events, int64(from)*lagBin-maxLag+reach, reach); fit.score > best.score {
			best = fit
		}
	}
	return best
}

// fitAt takes chance from the events around each moment, so that a loop that comes and goes earns nothing by it.
func fitAt(moments, events []int64, lag, reach int64) lagFit {
	fit := lagFit{lag: lag, reach: reach}
	for _, at := range moments {
		fit.matched += min(1, len(timing.Between(events, at+lag-reach, at+lag+reach)))
		covered, until := int64(0), int64(math.MinInt64)
		for _, e := range timing.Between(events, at-maxLag, at+maxLag) {
			covered, until = covered+e+reach-max(e-reach, until), e+reach
		}
		fit.chance += min(1, float64(covered)/float64(2*maxLag))
	}
	if n, k := float64(len(moments)), float64(fit.matched); k > fit.chance && fit.chance > 0 {
		fit.score = k*math.Log(k/fit.chance) + (n-k)*math.Log(max(n-k, 1e-9)/(n-fit.chance))
	}
	return fit
}

// missesAt returns, in order, how far each moment is from the nearest event at a lag.
func missesAt(moments, events []int64, lag int64) (misses []int64) {
	for _, at := range moments {
		miss := maxLag
		i, _ := slices.BinarySearch(events, at+lag)
		for _, e := range events[max(i-1, 0):min(i+1, len(events))] {
			miss = min(miss, max(e-at-lag, at+lag-e))
		}
		misses = append(misses, miss)
	}
	slices.Sort(misses)
	return misses
}

// rankZ is Mann and Whitney's measure of how surely a's values are the smaller. Both are in order.
func rankZ(a, b []int64) float64 {
	var wins float64
	for _, v := range b {
		under, _ := slices.BinarySearch(a, v)
		upTo, _ := slices.BinarySearch(a, v+1)
		wins += float64(under+upTo) / 2
	}
	pairs := float64(len(a) * len(b))
	return (wins - pairs/2) / math.Sqrt(max(pairs, 1)*float64(len(a)+len(b)+1)/12)
}
