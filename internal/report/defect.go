package report

import "github.com/churnctl/churnctl/internal/extract/stacks"

// Defect is a line of the operator's source that causes a finding. Its files are named from the checkout's root.
type Defect struct {
	stacks.Frame
	// Reason says what is wrong there, and Fix what to change.
	Reason string `json:"reason"`
	Fix    string `json:"fix"`
	// Source holds the line and its neighbours.
	Source []SourceLine `json:"source"`
	// Chain leads from the line to the write or the call that was observed.
	Chain []stacks.Frame `json:"chain"`
	// Diff is the repair as a unified diff, where that is mechanical.
	Diff string `json:"diff,omitempty"`
}

// SourceLine is one line of a file.
type SourceLine struct {
	Line int    `json:"line"`
	Text string `json:"text"`
}
