package main

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/churnctl/churnctl/internal/report"
)

func init() { register(row{"source", 35, searchSource}) }

func searchSource(ctx context.Context, e *env) ([]result, error) {
	churnctl, err := e.binary(ctx, "./cmd/churnctl")
	if err != nil {
		return nil, err
	}
	cache, err := e.tempDir("gocache")
	if err != nil {
		return nil, err
	}
	without, _, err := e.measure(ctx, churnctl, "analyze", e.capture)
	if err != nil {
		return nil, err
	}
	u, out, err := e.measure(ctx, "env", "GOCACHE="+cache, churnctl, "analyze", e.capture, "--source", e.checkout, "-o", "json")
	if err != nil {
		return nil, err
	}
	var r report.Report
	if err := json.Unmarshal(out, &r); err != nil {
		return nil, err
	}
	if len(r.Findings) == 0 {
		return nil, fmt.Errorf("%s shows no fault", e.capture)
	}
	if f := r.Findings[0]; len(f.Defects) == 0 {
		return nil, fmt.Errorf("no defect was found: %s", f.NoDefect)
	}
	return []result{{
		measure: "analyze --source " + e.checkout, target: "under 60 s of CPU and 2 GiB", met: u.CPU < time.Minute && u.PeakBytes < 2<<30,
		got:    fmt.Sprintf("%s of CPU, %s", seconds(u.CPU), mebibytes(u.PeakBytes)),
		beside: fmt.Sprintf("without --source: %s, %s", seconds(without.CPU), mebibytes(without.PeakBytes)),
	}}, nil
}
