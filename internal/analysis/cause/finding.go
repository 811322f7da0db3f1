package cause

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/inventory"
	"github.com/churnctl/churnctl/internal/analysis/process"
	"github.com/churnctl/churnctl/internal/analysis/scene"
	"github.com/churnctl/churnctl/internal/report"
)

// Finding is a report's finding, with the facts behind it.
type Finding struct {
	report.Finding
	// Process is nil if the cause is tied to none.
	Process *process.Process
	// Churn is the loop among objects behind it, if any.
	Churn *scene.Loop
	// Follows is the finding that this one results from, if any.
	Follows *Finding
	// Parts are the uses of CPU that go away with the cause.
	Parts []code.Part
	// Wasted is the share of Cores that no earlier finding counts.
	Wasted float64
	// Identity tells it from others of its cause in the same workload, and outlasts a restart.
	Identity string

	controller *process.Controller
	victims    []*process.Process
	// priced says that the detector has set Cores itself.
	priced bool
	// limit says that the cause holds CPU back, and wastes none.
	limit bool
}

func newFinding(p *process.Process, c *process.Controller, confidence report.Confidence) *Finding {
	f := &Finding{Process: p, controller: c}
	f.Confidence = confidence
	return f
}

// Involves reports whether a process is the finding's own, or one that it keeps busy.
func (f *Finding) Involves(p *process.Process) bool {
	return f.Process == p || slices.Contains(f.victims, p)
}

func (f *Finding) evidence(format string, args ...any) {
	f.Evidence = append(f.Evidence, fmt.Sprintf(format, args...))
}

func (f *Finding) addVictim(p *process.Process) {
	f.victims, f.Victims = append(f.victims, p), append(f.Victims, p.Name())
}

// atMost lowers the confidence.
func (f *Finding) atMost(c report.Confidence) {
	if f.Confidence == report.High || c == report.Low {
		f.Confidence = c
	}
}

func (f *Finding) complete(c report.Cause, inv *inventory.Inventory) {
	f.Cause, f.Fix, f.Mitigation = c.Name, cmp.Or(f.Fix, c.Fix), cmp.Or(f.Mitigation, c.Mitigation)
	if f.controller != nil {
		f.Controller, f.PassesPerSecond = f.controller.Name, f.controller.Rate()
	}
	if p := f.Process; p != nil {
		f.Namespace, f.Pod, f.Container, f.Workload = p.Target.GetNamespace(), p.Target.GetPod(), p.Pod.Container, p.Pod.WorkloadName()
	}
	for i, o := range f.Objects {
		if whole := inv.Get(KeyOf(o)); whole != nil && o.APIVersion == "" {
			f.Objects[i].APIVersion = apiVersion(whole.GetRef())
		}
	}
}
