package code

import (
	"cmp"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/extract/stacks"
)

// Step is a function of the operator that takes most of some CPU, from whichever callers.
type Step struct {
	// Stack is the way by which most of that CPU reaches it.
	Stack stacks.ID
	// Samples are those that pass through it, and Weight their sum.
	Samples []stacks.Sample
	Weight  int64
	// Distinct says that it is one thing to do, and not just the reconciler over work that is spread out.
	Distinct bool
}

// StepOf returns the innermost function that has a share of the samples' weight. It prefers the
// operator's own module to those it depends on, since the maintainer can change that.
func (x *Index) StepOf(samples []stacks.Sample, share float64) (Step, bool) {
	tree := x.Tree(samples)
	heaviest, enough := tree.Heaviest(0), share*float64(tree.Weight)
	weights := x.inclusive(tree, heaviest)
	var step Step
	for _, n := range heaviest {
		if float64(weights[n.Function]) < enough {
			continue
		}
		at, weight := x.observed(n)
		recurs := step.Stack != 0 && x.Calls(step.Stack, n.Function)
		if step.Stack == 0 || !recurs && (!x.inDependency(at) || x.inDependency(step.Stack)) {
			_, frame := x.Pop(at)
			isReconciler := x.traitsOf(frame)&(working|reconciling) != 0 || at == x.Entry(samples[0].Stack)
			oneLine := float64(weight) >= enough
			step = Step{Stack: at, Weight: weights[n.Function], Distinct: oneLine || !isReconciler}
		}
	}
	if step.Stack == 0 {
		return step, false
	}
	function := x.Last(step.Stack).Function
	step.Samples = slices.DeleteFunc(slices.Clone(samples), func(s stacks.Sample) bool { return !x.Calls(s.Stack, function) })
	return step, true
}

// inclusive weighs the functions of some nodes with all that they call, from whichever callers.
func (x *Index) inclusive(tree *Node, nodes []*Node) map[string]int64 {
	type tally struct {
		weight int64
		// last is the branch that was counted last, from 1, so that a recursion counts once.
		last int
	}
	byFunction, byFrame := map[string]*tally{}, map[stacks.FrameID]*tally{}
	for _, n := range nodes {
		byFunction[n.Function] = &tally{}
	}
	for i, b := range tree.branches {
		for _, frame := range b.frames {
			t, met := byFrame[frame]
			if !met {
				t = byFunction[x.Frame(frame).Function]
				byFrame[frame] = t
			}
			if t != nil && t.last != i+1 {
				t.weight, t.last = t.weight+b.weight, i+1
			}
		}
	}
	weights := map[string]int64{}
	for function, t := range byFunction {
		weights[function] = t.weight
	}
	return weights
}

// Calls reports whether one of the operator's own functions is on a stack.
func (x *Index) Calls(id stacks.ID, function string) bool {
	for id = x.Own(id); id != 0; id, _ = x.Pop(id) {
		if x.Last(id).Function == function {
			return true
		}
	}
	return false
}

// inDependency reads from its last file's path whether a stack ends in a module that the operator depends on.
func (x *Index) inDependency(id stacks.ID) bool {
	return containsAny(x.Last(id).File, "@v", "/vendor/")
}

// Setup is work that the libraries expect to be done once, and its result kept.
type Setup struct {
	// Name says what is done, and Fix how to do it once.
	Name, Fix string
	functions []string
}

var setups = []Setup{
	{
		"API discovery", "Make the client and its REST mapper once and keep them, or use a lazy mapper.",
		[]string{"k8s.io/client-go/discovery", "k8s.io/client-go/restmapper.", "k8s.io/client-go/openapi"},
	},
	{
		"making an API client", "Make the client once and keep it, so that its connections are reused.",
		[]string{"k8s.io/client-go/kubernetes.NewForConfig", "k8s.io/client-go/transport.New", "crypto/tls.(*Conn).clientHandshake"},
	},
	{
		"copying a whole kind out of the cache", "List through a field index or a label selector, or get the one object by name.",
		[]string{"sigs.k8s.io/controller-runtime/pkg/cache/internal.(*CacheReader).List"},
	},
	{"compiling regular expressions", "Compile them once and keep them.", []string{"regexp.compile"}},
	{"parsing templates", "Parse them once and keep them.", []string{"text/template.(*Template).Parse"}},
}

// SetupIn returns the setup work that has a share of the samples' weight, if any does.
func (x *Index) SetupIn(samples []stacks.Sample, share float64) (Setup, bool) {
	var total int64
	weights := make([]int64, len(setups))
	for _, s := range samples {
		total += s.Value
		seen := x.factsOf(s.Stack).seen
		for i := range setups {
			if seen&(settingUp<<i) != 0 {
				weights[i] += s.Value
				break
			}
		}
	}
	most := slices.Index(weights, slices.MaxFunc(weights, cmp.Compare))
	return setups[most], total > 0 && float64(weights[most]) >= share*float64(total)
}

func setupTraits(function string) (t traits) {
	for i, setup := range setups {
		if slices.ContainsFunc(setup.functions, func(prefix string) bool { return strings.HasPrefix(function, prefix) }) {
			t |= settingUp << i
		}
	}
	return t
}
