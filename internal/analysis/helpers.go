package analysis

import (
	"github.com/churnctl/churnctl/internal/analysis/cause"
	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/extract/stacks"
)

// helpers counts the frames of shared helpers in which the path to a finding's request ends.
func (a *analysis) helpers(f *cause.Finding) int {
	if f.Call == "" || f.Process == nil {
		return 0
	}
	var others [][]stacks.Frame
	for _, site := range f.Process.Sites {
		others = append(others, a.index.Frames(site.Stack))
	}
	return code.Helpers(f.RootCause, others)
}
