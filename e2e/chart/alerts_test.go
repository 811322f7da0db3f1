//go:build linux

package chart

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// alerts holds the server's present metrics for twenty minutes of Prometheus's
// time, and checks how many alerts of a name the installed rules fire.
func (in *installation) alerts(t *testing.T, name string, want int) error {
	metrics, err := in.Get(t, "https://"+in.server.Address(serverPort)+"/metrics", in.metricsToken)
	must(t, err)
	var series strings.Builder
	for line := range strings.Lines(metrics) {
		if i := strings.LastIndexByte(line, ' '); strings.HasPrefix(line, "churn_") {
			fmt.Fprintf(&series, "      - {series: %q, values: %sx20}\n", line[:i], strings.TrimSpace(line[i:]))
		}
	}
	resource := schema.GroupVersionResource{Group: "monitoring.coreos.com", Version: "v1", Resource: "prometheusrules"}
	installed, err := in.Dynamic.Resource(resource).Namespace(namespace).Get(t.Context(), "churnctl-server", metav1.GetOptions{})
	must(t, err)
	rules, err := json.Marshal(installed.Object["spec"])
	must(t, err)

	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "rules.yaml"), rules, 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "test.yaml"), fmt.Appendf(nil, `
rule_files: [rules.yaml]
tests:
  - interval: 1m
    input_series:
%s
    promql_expr_test:
      - expr: count(ALERTS{alertname=%q, alertstate="firing"}) or vector(0)
        eval_time: 20m
        exp_samples: [{value: %d}]
`, series.String(), name, want), 0o600))
	if out, err := exec.CommandContext(t.Context(), "promtool", "test", "rules", filepath.Join(dir, "test.yaml")).CombinedOutput(); err != nil {
		return fmt.Errorf("promtool: %w\n%s\n%s", err, out, series.String())
	}
	return nil
}
