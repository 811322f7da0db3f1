package cli

import (
	"slices"
	"testing"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

func TestADeletedPodIsMarkedAndGetsNoAdvice(t *testing.T) {
	for _, gone := range []bool{false, true} {
		failure := &churnv1.TargetStatus_Scrape{Signal: churnv1.TargetStatus_SIGNAL_CPU, Error: "no pprof found"}
		got := targetListOf(&churnv1.ListTargetsResponse{Targets: []*churnv1.TargetState{{
			Target: &churnv1.Target{Namespace: "ops", Pod: "op-0"},
			Status: &churnv1.TargetStatus{Gone: gone, Scrapes: []*churnv1.TargetStatus_Scrape{failure}},
		}}}).Targets[0]
		if slices.Contains(got.row(), "(deleted)") != gone || (got.problems() == nil) != gone {
			t.Errorf("gone is %t, the row %q and the advice %q", gone, got.row(), got.problems())
		}
	}
}
