// Package capture gathers records into the analysis's input.
package capture

import (
	"time"

	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/inventory"
	"github.com/churnctl/churnctl/internal/analysis/summary"
	"github.com/churnctl/churnctl/internal/extract/stacks"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// Capture is all that is known of a period. Each list is in order of time,
// whatever order the records came in.
type Capture struct {
	Cluster string
	// Narrowed is set by a caller who left processes out, so that findings about others are too.
	Narrowed bool
	// Namespace is set with it if a whole namespace was asked about. Loops of its objects are then never left out.
	Namespace string
	// Subjects are the objects that the user asked about. They narrow it too, and a loop in one is a finding, whoever writes it.
	Subjects []inventory.Key
	// Focus is what the report is to lead with.
	Focus  Focus
	Stacks *stacks.Table
	// Code is what the analysis has learnt of the stacks. Another capture of the same profiles may take it over.
	Code      *code.Index
	Processes []*Process
	Changes   []Timed[*churnv1.Change]
	// Summaries stand for the dated changes, if a server sent those. Overview is set if the period was long.
	Summaries []Timed[summary.Summary]
	Overview  *Overview
	Audit     []Timed[*churnv1.AuditEvent]
	Coverage  []Timed[*churnv1.Coverage]
	Gaps      []Gap
	// Objects holds the latest version of each object, by kind, namespace and name.
	Objects []*churnv1.Object
}

// Focus is an incident whose evidence the capture is, or a workload. The zero value is neither.
type Focus struct {
	Incident *churnv1.Incident
	// Workload is spelled "Deployment/NAME", or "Pod/NAME" for a pod that has none.
	Namespace, Workload string
}

// Timed is a signal with its record's time, in Unix nanoseconds or zero.
type Timed[T any] struct {
	At int64
	V  T
}

// Gap is something missing, from one pod if Pod is set.
type Gap struct {
	*churnv1.Gap
	At  int64
	Pod string
}

// Process holds the signals of one target.
type Process struct {
	Target *churnv1.Target
	// Sampled tells that some CPU profiles came from the kernel and not from pprof.
	Sampled    bool
	CPU        []Timed[*stacks.Profile]
	Goroutines []Timed[*stacks.Profile]
	Heaps      []Timed[*stacks.Profile]
	Traces     []Timed[*Trace]
	Metrics    []Timed[*churnv1.Metrics]
	Logs       []*churnv1.LogLine
	Statuses   []Timed[*churnv1.TargetStatus]

	// merged holds the sums of CPU profiles that go with an overview.
	merged []Timed[*stacks.Profile]
}

// Trace is a trace digest whose stacks are in the capture's table.
type Trace struct {
	*churnv1.Trace
	// IDs translates the digest's stack indexes.
	IDs []stacks.ID
}

// Duration returns the trace's length.
func (t *Trace) Duration() time.Duration { return time.Duration(t.GetDurationNano()) }
