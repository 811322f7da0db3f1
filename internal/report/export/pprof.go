package export

import (
	"io"
	"slices"
	"time"

	"github.com/google/pprof/profile"

	"github.com/churnctl/churnctl/internal/extract/pprofwire"
	"github.com/churnctl/churnctl/internal/extract/stacks"
	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/internal/report/flame"
	"github.com/churnctl/churnctl/internal/report/phrase"
	"github.com/churnctl/churnctl/internal/report/safetext"
)

// writePprof keeps stacks as they were observed, so that every figure equals pprof's on the input.
func writePprof(w io.Writer, in input) error {
	cpu := &profile.ValueType{Type: "cpu", Unit: "nanoseconds"}
	p := symbols{
		Profile: &profile.Profile{
			SampleType: []*profile.ValueType{cpu}, PeriodType: cpu, Period: int64(10 * time.Millisecond),
			Comments: []string{pprofwire.ExportComment},
			// A mapping that has its symbols keeps pprof from looking for the binary.
			Mapping: []*profile.Mapping{{ID: 1, HasFunctions: true, HasFilenames: true, HasLineNumbers: true, HasInlineFrames: true}},
		},
		table: in.detail.Stacks, locations: map[stacks.FrameID]*profile.Location{}, functions: map[stacks.Frame]*profile.Function{},
	}
	if start := in.report.Window.Start; !start.IsZero() {
		p.TimeNanos = start.UnixNano()
	}
	if len(in.detail.Profiled) > 0 {
		p.DurationNanos = int64(slices.Max(in.detail.Profiled))
	}
	labels := map[report.Sample]map[string][]string{}
	for _, s := range in.detail.Samples {
		group := report.Sample{Process: s.Process, Finding: s.Finding, Part: s.Part}
		if labels[group] == nil && !in.Raw {
			labels[group] = labelsOf(in.report, s)
		}
		p.Sample = append(p.Sample, &profile.Sample{Location: p.stack(s.Stack), Value: []int64{s.Nanos}, Label: labels[group]})
	}
	return p.Write(w)
}

func labelsOf(r *report.Report, s report.Sample) map[string][]string {
	labels := map[string][]string{
		"trigger":    {safetext.Line(flame.TriggerName(r, s))},
		"controller": {safetext.Line(flame.PartName(s))},
		"pod":        {safetext.Line(phrase.Process(r.Processes[s.Process], r.Processes))},
	}
	if s.Finding != report.NoFinding {
		labels["cause"] = []string{safetext.Line(r.Findings[s.Finding].Cause)}
	}
	return labels
}

// symbols adds each location and function to a profile once.
type symbols struct {
	*profile.Profile
	table     *stacks.Table
	locations map[stacks.FrameID]*profile.Location
	functions map[stacks.Frame]*profile.Function
}

// stack returns a stack's locations, innermost first.
func (p symbols) stack(id stacks.ID) []*profile.Location {
	var out []*profile.Location
	for id != 0 {
		var frame stacks.FrameID
		id, frame = p.table.Pop(id)
		if p.locations[frame] == nil {
			f := p.table.Frame(frame)
			p.locations[frame] = &profile.Location{
				ID: uint64(len(p.Location)) + 1, Mapping: p.Mapping[0], Line: []profile.Line{{Function: p.function(f), Line: int64(f.Line)}},
			}
			p.Location = append(p.Location, p.locations[frame])
		}
		out = append(out, p.locations[frame])
	}
	return out
}

func (p symbols) function(f stacks.Frame) *profile.Function {
	f.Line = 0
	if p.functions[f] == nil {
		p.functions[f] = &profile.Function{ID: uint64(len(p.Function)) + 1, Name: safetext.Line(f.Function), Filename: safetext.Line(f.File)}
		p.Function = append(p.Function, p.functions[f])
	}
	return p.functions[f]
}
