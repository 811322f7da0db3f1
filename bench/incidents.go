package main

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/churnctl/churnctl/bench/internal/proc"
)

func init() { registerOnInputs("incidents", 30, analyzeIncidents) }

func analyzeIncidents(ctx context.Context, e *env, in *inputs) ([]result, error) {
	var all []proc.Usage
	var slowest proc.Usage
	var name string
	for _, dir := range in.incidents {
		u, _, err := e.churnctl(ctx, "analyze", dir)
		if err != nil {
			return nil, err
		}
		if all = append(all, u); u.Wall > slowest.Wall {
			slowest, name = u, filepath.Base(strings.TrimSuffix(dir, "/capture"))
		}
	}
	return []result{{
		measure: fmt.Sprintf("analyze of the slowest of %d incidents", len(in.incidents)), target: "under 1 s", met: slowest.Wall < time.Second,
		got: fmt.Sprintf("%s (%s of CPU), %s", seconds(slowest.Wall), seconds(slowest.CPU), name), beside: "their median: " + seconds(proc.Median(all).Wall),
	}}, nil
}
