package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"sigs.k8s.io/yaml"
)

const chartDir = "deploy/chart"

// chartVersion returns the version of the programs, which the chart states for all.
func chartVersion(root string) (string, error) {
	data, err := os.ReadFile(filepath.Join(root, chartDir, "Chart.yaml"))
	if err != nil {
		return "", fmt.Errorf("run this in the root of the checkout: %w", err)
	}
	var chart struct{ AppVersion string }
	err = yaml.Unmarshal(data, &chart)
	return chart.AppVersion, err
}

// chart packages a copy of the chart that names the pushed image, so that it installs with no values.
func (r *release) chart(ctx context.Context) error {
	dir := filepath.Join(r.work, "chart")
	if err := os.CopyFS(dir, os.DirFS(filepath.Join(r.root, chartDir))); err != nil {
		return err
	}
	path := filepath.Join(dir, "values.yaml")
	values, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	// As text, to keep the comments that `helm show values` prints.
	values = bytes.Replace(values, []byte(`repository: ""`), fmt.Appendf(nil, "repository: %q", r.repository), 1)
	if err := os.WriteFile(path, values, 0o644); err != nil {
		return err
	}
	r.files = append(r.files, "churnctl-"+r.version+".tgz")
	return r.run(exec.CommandContext(ctx, "helm", "package", dir, "--version", r.version, "--destination", r.out))
}
