package defect

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/defect/checkout"
	"github.com/churnctl/churnctl/internal/extract/stacks"
	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/internal/report/phrase"
)

// toleratedMisfits is the share of the sampled lines that may differ, as they do in a build that adds a file for pprof.
// None may on the finding's own paths.
const toleratedMisfits = 0.1

// mismatch says how the checkout differs from the binary behind a finding, if it does.
func mismatch(c *checkout.Checkout, r *report.Report, d *report.Detail, finding int) string {
	f := &r.Findings[finding]
	process, _ := phrase.ProcessOf(r, *f)
	own := 0
	for _, path := range pathsOf(f) {
		for i, frame := range path {
			place := c.Locate(frame, i < len(path)-1 || f.Call != "" && len(f.Candidates) == 0)
			if place.Misfit != "" {
				return otherVersion(place.Misfit, process)
			}
			if place.File != "" {
				own++
			}
		}
	}
	var misfits []string
	for frame, calls := range sampledFrames(r, d, process) {
		if place := c.Locate(frame, calls); place.File != "" {
			if own++; place.Misfit != "" {
				misfits = append(misfits, place.Misfit)
			}
		}
	}
	switch {
	case own == 0 && len(f.RootCause) > 0:
		return fmt.Sprintf("The checkout is another program's: it has no package %s. %s",
			stacks.Package(f.RootCause[len(f.RootCause)-1].Function), whatToCheckOut(process))
	case float64(len(misfits)) > toleratedMisfits*float64(own):
		return otherVersion(slices.Min(misfits), process)
	}
	return ""
}

func otherVersion(misfit string, p report.Process) string {
	return fmt.Sprintf("The checkout is another version: %s. %s", misfit, whatToCheckOut(p))
}

func whatToCheckOut(p report.Process) string {
	if p.Image == "" {
		return "Check out the commit that the operator was built from."
	}
	name, _, _ := strings.Cut(p.Image, "@")
	_, tag, _ := strings.Cut(name[strings.LastIndex(name, "/")+1:], ":")
	if strings.ContainsAny(tag, "0123456789") {
		return fmt.Sprintf("Check out `%s`, or whichever commit the image %s was built from.", tag, p.Image)
	}
	return fmt.Sprintf("Check out the commit that the image %s was built from; its label org.opencontainers.image.revision may tell.", p.Image)
}

// sampledFrames returns the frames in a process's CPU samples, and whether the source must show a call at each.
func sampledFrames(r *report.Report, d *report.Detail, p report.Process) map[stacks.Frame]bool {
	frames, seen := map[stacks.Frame]bool{}, map[stacks.ID]bool{}
	for _, sample := range d.Samples {
		if q := &r.Processes[sample.Process]; q.Namespace != p.Namespace || q.Pod != p.Pod || q.Container != p.Container {
			continue
		}
		for id, calls := sample.Stack, false; id != 0 && !seen[id]; {
			seen[id] = true
			caller, at := d.Stacks.Pop(id)
			frame := d.Stacks.Frame(at)
			frames[frame] = frames[frame] || calls
			// The compiler adds calls of the runtime, which has no slash in its path.
			id, calls = caller, strings.Contains(frame.Function, "/") && !strings.HasPrefix(frame.Function, "internal/") && !strings.HasPrefix(frame.Function, "type:")
		}
	}
	maps.DeleteFunc(frames, func(f stacks.Frame, _ bool) bool { return f.Line == 0 })
	return frames
}
