package synth

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/churnctl/churnctl/internal/extract/pprofwire"
)

// reconcile is how a reconcile begins, outermost first.
var reconcile = []string{
	"sigs.k8s.io/controller-runtime/pkg/internal/controller.(*Controller[...]).processNextWorkItem",
	"sigs.k8s.io/controller-runtime/pkg/internal/controller.(*Controller[...]).reconcileHandler",
	"sigs.k8s.io/controller-runtime/pkg/internal/controller.(*Controller[...]).Reconcile",
	"example.com/operator/controllers.(*WidgetReconciler).Reconcile",
}

// Program is a random call graph under a reconciler. As in a real operator,
// many of each profile's stacks have not been seen before.
type Program struct {
	profile pprofwire.Profile
	callees [][]uint32
	random  *rand.Rand
}

// NewProgram returns a build whose symbols no other build has.
func NewProgram(build int) *Program {
	const functions = 800
	p := &Program{random: rand.New(rand.NewPCG(uint64(build), 0))}
	text := func(s string) pprofwire.String {
		p.profile.Strings = append(p.profile.Strings, []byte(s))
		return pprofwire.String(len(p.profile.Strings) - 1)
	}
	text("")
	cpu := pprofwire.ValueType{Type: text("cpu"), Unit: text("nanoseconds")}
	p.profile.SampleTypes = []pprofwire.ValueType{{Type: text("samples"), Unit: text("count")}, cpu}
	p.profile.PeriodType, p.profile.Period, p.profile.DurationNanos = cpu, 1e7, 1e10
	p.profile.Mappings = []pprofwire.Mapping{{Start: 0x400000, Limit: 0x2000000, File: text("/manager"), Has: 1}}
	for i := range functions {
		name, file := fmt.Sprintf("example.com/operator/pkg%d.step%x", i%40, p.random.Uint32()), fmt.Sprintf("pkg%d/steps.go", i%40)
		var callees []uint32
		for range 1 + p.random.IntN(3) {
			callees = append(callees, uint32(len(reconcile)+p.random.IntN(functions-len(reconcile))))
		}
		if i < len(reconcile) {
			name, file, callees = reconcile[i], "controller.go", []uint32{uint32(i + 1)}
		}
		symbol := text(name)
		p.callees = append(p.callees, callees)
		p.profile.Functions = append(p.profile.Functions, pprofwire.Function{Name: symbol, SystemName: symbol, File: text(file)})
		p.profile.Locations = append(p.profile.Locations, pprofwire.Location{
			Mapping: 1, Address: 0x400000 + p.random.Uint64N(1<<24), Lines: []pprofwire.Line{{Function: uint32(i), Line: 1 + p.random.Int64N(500)}},
		})
	}
	return p
}

// Profile returns the next ten seconds of CPU, at 0.4 cores.
func (p *Program) Profile(at time.Time) []byte {
	p.profile.TimeNanos, p.profile.Samples = at.UnixNano(), p.profile.Samples[:0]
	for range 400 {
		stack := make([]uint32, 8+p.random.IntN(32))
		for i := 1; i < len(stack); i++ {
			callees := p.callees[stack[i-1]]
			stack[i] = callees[min(p.random.IntN(len(callees)), p.random.IntN(len(callees)), p.random.IntN(len(callees)))]
		}
		slices.Reverse(stack)
		p.profile.Samples = append(p.profile.Samples, pprofwire.Sample{Locations: stack, Values: []int64{1, 1e7}})
	}
	return p.profile.Append(nil)
}
