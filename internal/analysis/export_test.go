package analysis

import (
	"slices"
	"testing"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// Analyse is for the tests outside the package.
var Analyse = analyse

// EachScenario runs a subtest on the records of every scenario.
func EachScenario(t *testing.T, run func(*testing.T, []*churnv1.Record)) {
	for _, s := range slices.Concat(loops, costs, kinds) {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			run(t, s.records(t))
		})
	}
}
