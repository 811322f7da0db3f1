//go:build linux

package chart

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/churnctl/churnctl/e2e/internal/release"
)

func render(t *testing.T, values string) (string, error) {
	release.Need(t, "helm")
	out, err := exec.CommandContext(t.Context(), "helm", "template", "churnctl", chartDir, "--set", "image.repository=example.test/churnctl,"+values).CombinedOutput()
	return string(out), err
}

func TestMistakenValuesAreRefused(t *testing.T) {
	for values, want := range map[string]string{
		"agent.log=false":             "log",
		"server.persistence.siz=1Ti":  "siz",
		"server.persistence.size=5Gi": "must be less than",
		"server.retentionSize=1Ti":    "must be less than",
		"agent.spoolSize=256":         "spoolSize",
	} {
		if out, err := render(t, values); err == nil || !strings.Contains(out, want) {
			t.Errorf("%s: got %.200q, %v", values, out, err)
		}
	}
}

func TestTheMetricsTokenCanBeWithheld(t *testing.T) {
	for values, want := range map[string]bool{"agent.metricsToken=true": true, "agent.metricsToken=false": false} {
		out, err := render(t, values)
		if must(t, err); strings.Contains(out, "churnctl-metrics") != want {
			t.Errorf("%s: the account's presence is not %v", values, want)
		}
	}
}
