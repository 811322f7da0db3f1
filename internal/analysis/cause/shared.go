package cause

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/measure"
	"github.com/churnctl/churnctl/internal/extract/stacks"
)

// setShared accuses none of some sites: all are candidates, and the root-cause path is what they share.
func (f *Finding) setShared(x *code.Index, sites []*measure.Site) {
	for _, site := range sites {
		f.Candidates = append(f.Candidates, x.Frames(site.Stack))
		if site.Call() != f.Call {
			f.Call = ""
		}
	}
	// The order of the source suggests no ranking.
	slices.SortStableFunc(f.Candidates, func(a, b []stacks.Frame) int {
		return slices.CompareFunc(a, b, func(a, b stacks.Frame) int { return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line)) })
	})
	// A short report shows few candidates, but the whole basis.
	f.RootCause, f.Basis = shared(f.Candidates), f.Basis+". They part at "+forks(f.Candidates)
	if len(f.RootCause) == 0 {
		f.Call = ""
		f.evidence("%s", f.Basis)
	}
}

// shared returns the frames whose function is in all the paths, in order. A line stays only if they agree on it.
func shared(paths [][]stacks.Frame) []stacks.Frame {
	common := slices.Clone(paths[0])
	for _, rest := range paths[1:] {
		var kept []stacks.Frame
		for _, frame := range common {
			i := slices.IndexFunc(rest, func(f stacks.Frame) bool { return f.Function == frame.Function })
			if i < 0 {
				continue
			}
			if rest[i].Line != frame.Line {
				frame.Line = 0
			}
			kept, rest = append(kept, frame), rest[i+1:]
		}
		common = kept
	}
	return common
}

// forks lists the lines at which each of some paths, which are in order, leaves the last of the others.
func forks(paths [][]stacks.Frame) string {
	var places []string
	var file string
	for i, p := range paths {
		depth := 0
		for j := max(i-1, 0); j < min(i+2, len(paths)); j++ {
			for j != i && depth < min(len(p)-1, len(paths[j])) && slices.Equal(p[:depth+1], paths[j][:depth+1]) {
				depth++
			}
		}
		place := fmt.Sprint(p[depth].Line)
		if p[depth].File != file {
			file, place = p[depth].File, path.Base(p[depth].File)+":"+place
		}
		places = append(places, place)
	}
	return strings.Join(places, ", ")
}
