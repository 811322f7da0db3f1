package report

import (
	"time"

	"github.com/churnctl/churnctl/internal/extract/stacks"
)

// Detail is what exports show beyond the report.
type Detail struct {
	Stacks *stacks.Table
	// Samples holds every CPU sample once, the cost of the capture itself included.
	Samples []Sample
	// Profiled is how long each of Report.Processes was profiled.
	Profiled []time.Duration
	// Timelines holds one timeline for each of Report.Findings, or a single one when there is none.
	Timelines []Timeline
	// Manifests holds, for each of Report.Findings, its first object and that object's owner, where captured.
	Manifests [][]Manifest
}

// Sample is CPU time and what it was spent for.
type Sample struct {
	// Process is an index into Report.Processes.
	Process int
	// Finding is an index into Report.Findings, or NoFinding.
	Finding int
	// Part is a controller, "informers", "garbage collection" or the like.
	Part string
	// Stack is as observed. Whole is the same with its root grafted back, if it was cut.
	Stack, Whole stacks.ID
	Nanos        int64
}

// CapturePart is the Part of the CPU that a process spent on being scraped.
const CapturePart = "this capture"

// NoFinding marks CPU that no finding explains.
const NoFinding = -1

// Timeline shows activity over the window. A series without data is empty.
type Timeline struct {
	Cores, Reconciles, Changes []Point
}

// Point is an average over a period: cores, or events a second.
type Point struct {
	Window
	Value float64
}

// Manifest is a whole object.
type Manifest struct {
	Kind, Namespace, Name string
	JSON                  []byte
}
