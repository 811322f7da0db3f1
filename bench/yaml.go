package main

import (
	"bytes"
	"context"
	"path/filepath"

	"github.com/churnctl/churnctl/bench/internal/synth"
)

func init() { register(row{"yaml", 35, hugeYAML}) }

// hugeYAML reads the shapes of list that cost most: as many values as fit, as many mappings as are allowed, and more.
func hugeYAML(ctx context.Context, e *env) (results []result, _ error) {
	dir, err := e.tempDir("yaml")
	if err != nil {
		return nil, err
	}
	for _, list := range []struct {
		of, item  string
		isRefused bool
	}{
		{"words", "  - a\n", false},
		{"mappings", "  - name: part-%d\n    kind: WidgetPart\n", false},
		{"tiny mappings", "  - a: 1\n", true},
	} {
		path := filepath.Join(dir, "widget.yaml")
		if err := synth.WriteYAMLList(path, 8_000_000, list.item); err != nil {
			return results, err
		}
		u, said, err := e.churnctl(ctx, "analyze", "-o", "json", path)
		if err != nil {
			return results, err
		}
		outcome := "read"
		if bytes.Contains(said, []byte("left out")) {
			outcome = "left out"
		}
		namesLimit := bytes.Contains(said, []byte("more than the limit of"))
		results = append(results, result{
			measure: "analyze of an 8 MB object with a list of " + list.of, target: "256 MiB, or refused by a stated limit",
			got: mebibytes(u.PeakBytes) + ", " + outcome, beside: seconds(u.CPU) + " of CPU",
			met: u.PeakBytes <= 256<<20 && namesLimit == list.isRefused && (outcome == "read") != list.isRefused,
		})
	}
	return results, nil
}
