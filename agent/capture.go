package agent

import (
	"context"
	"errors"
)

// Capture records the chosen workloads and the cluster's changes for a while,
// and returns once the server has it all. It only reads from the cluster.
// Cancelling ctx ends it early, and what was collected is still delivered.
func Capture(context.Context, CaptureOptions) error {
	return errors.New("this build cannot capture from a live cluster")
}
