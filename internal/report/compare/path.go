package compare

import (
	"cmp"
	"slices"

	"github.com/churnctl/churnctl/internal/report/flame"
)

const (
	// So many paths are listed, but none that is minor beside the first.
	maxPaths = 3
	minor    = 0.1
	// A change counts if it is worth a look, a fair part of the path's CPU, and more than sampling noise.
	minCores  = 0.005
	minShare  = 0.05
	minSigmas = 3
	// A path is followed down for as long as it carries this much of the change.
	carried = 0.4
)

// Path is a call path whose CPU changed.
type Path struct {
	// DeltaCores is the largest change along it.
	DeltaCores float64 `json:"deltaCores"`
	// Steps come outermost first, without plumbing.
	Steps []Step `json:"steps"`
}

// Step is a function on a Path, with all that it calls.
type Step struct {
	Function    string  `json:"function"`
	File        string  `json:"file"`
	BeforeCores float64 `json:"beforeCores"`
	AfterCores  float64 `json:"afterCores"`
}

// paths returns the paths that changed most in one direction, one for each entry point.
func paths(t *flame.Tree, sign float64) []Path {
	out := []Path{}
	if t == nil {
		return out
	}
	change := func(n *flame.Node) float64 { return sign * (n.Weight - n.Before) }
	// The peak can lie deep: what grew in one callee may have shrunk in another.
	peaks := map[*flame.Node][]*flame.Node{}
	t.Walk(func(path []*flame.Node) bool {
		n := path[len(path)-1]
		if len(path) > 1 && change(n) >= max(minCores, minShare*n.Width(), minSigmas*t.Noise(n)) {
			if best := peaks[path[1]]; best == nil || change(n) > change(best[len(best)-1]) {
				peaks[path[1]] = slices.Clone(path[1:])
			}
		}
		return n.Width() >= minCores
	})
	for _, entry := range t.Root.Children {
		path := peaks[entry]
		if path == nil {
			continue
		}
		end := path[len(path)-1]
		peak := change(end)
		for len(end.Children) > 0 {
			end = slices.MaxFunc(end.Children, func(a, b *flame.Node) int { return cmp.Compare(change(a), change(b)) })
			if change(end) < carried*peak {
				break
			}
			path = append(path, end)
		}
		out = append(out, Path{DeltaCores: sign * peak, Steps: steps(path)})
	}
	slices.SortStableFunc(out, func(a, b Path) int { return cmp.Compare(sign*b.DeltaCores, sign*a.DeltaCores) })
	for len(out) > maxPaths || len(out) > 1 && out[len(out)-1].DeltaCores/out[0].DeltaCores < minor {
		out = out[:len(out)-1]
	}
	return out
}

// steps keeps the operator's own functions and the call that the last of them
// makes. Of a path that has none, it keeps the two ends.
func steps(path []*flame.Node) []Step {
	lastOwn := -1
	for i, n := range path {
		if n.Kind == flame.Own {
			lastOwn = i
		}
	}
	var out []Step
	for i, n := range path {
		if len(out) > 0 && out[len(out)-1].Function == n.Function {
			continue // Recursion adds nothing.
		}
		if n.Kind == flame.Own || i == lastOwn+1 || lastOwn < 0 && i == len(path)-1 {
			out = append(out, Step{n.Function, n.File, n.Before, n.Weight})
		}
	}
	return out
}
