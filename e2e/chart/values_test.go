//go:build linux

package chart

import (
	"os/exec"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/churnctl/churnctl/internal/testutil"
)

func render(t *testing.T, values string, args ...string) (string, error) {
	testutil.Need(t, "helm")
	args = append([]string{"template", "churnctl", chartDir, "--set", "image.repository=example.test/churnctl"}, args...)
	out, err := exec.CommandContext(t.Context(), "helm", append(args, "--set="+values)...).CombinedOutput()
	return string(out), err
}

func TestMistakenValuesAreRefused(t *testing.T) {
	for values, want := range map[string]string{
		"agent.log=false":                           "log",
		"server.persistence.siz=1Ti":                "siz",
		"server.persistence.size=5Gi":               "must be less than",
		"server.retentionSize=1Ti":                  "must be less than",
		"server.tls.ca=x":                           "existingSecret",
		"remote.address=hub.test":                   "remote.secret",
		"remote.secret=hub":                         "remote.address",
		"remote.address=hub.test,remote.secret=hub": "clusterName",
		"server.fleet.bucket=s3://b":                "go together",
		"server.fleet.bucket=s3://b,server.fleet.database=postgres://db": "clusterName",
		"agent.spoolSize=256": "spoolSize",
	} {
		if out, err := render(t, values); err == nil || !strings.Contains(out, want) {
			t.Errorf("%s: got %.200q, %v", values, out, err)
		}
	}
}

func TestNoPasswordBecomesAnArgument(t *testing.T) {
	const fleet = "clusterName=hub,server.fleet.bucket=s3://b,server.fleet.database=postgres://u@db:5432/churn"
	_, err := render(t, fleet)
	must(t, err)
	for _, value := range []string{
		"database=postgres://u:hunter2@db", "database=postgres://u:a/hunter2@db", "database=postgres://u@corp:hunter2@db",
		"database=u:hunter2@db", "database=postgres://db?password=hunter2", "bucket=s3://key:hunter2@b",
	} {
		out, err := render(t, fleet+",server.fleet."+value)
		if err == nil || !strings.Contains(out, "server.fleet.secret") || strings.Contains(out, "hunter2") {
			t.Errorf("%s: got %.200q, %v", value, out, err)
		}
	}
}

func TestAStoresAuthorityIsMounted(t *testing.T) {
	out, err := render(t, "clusterName=hub,server.fleet.bucket=s3://b,server.fleet.database=postgres://u@db/churn,server.fleet.caSecret=private-ca")
	must(t, err)
	if !strings.Contains(out, `secretName: "private-ca"`) || !strings.Contains(out, "mountPath: /run/churnctl/store-ca") {
		t.Error(out)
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

func TestARenderingNeverChangesAndHoldsNoSecret(t *testing.T) {
	for _, values := range []string{
		"", "monitoring.enabled=true", "watcher.onDaemonSet=true", "server.tls.existingSecret=own",
	} {
		first, err := render(t, values)
		must(t, err)
		second, err := render(t, values)
		if must(t, err); first != second {
			t.Errorf("%s: two renderings differ", values)
		}
		for document := range strings.SplitSeq(first, "\n---\n") {
			var object corev1.Secret
			if must(t, yaml.Unmarshal([]byte(document), &object)); len(object.Data)+len(object.StringData) > 0 {
				t.Errorf("%s: the %s %s has data", values, object.Kind, object.Name)
			}
		}
	}
}

func TestMonitoringIsMadeWhereBothItsKindsAreServed(t *testing.T) {
	const group = "monitoring.coreos.com/v1"
	for served, want := range map[string]bool{
		"v1":  false,
		group: true,
		"v1/Pod," + group + "," + group + "/ServiceMonitor":                false,
		"v1/Pod," + group + "/PrometheusRule," + group + "/ServiceMonitor": true,
	} {
		out, err := render(t, "", "--api-versions", served)
		if must(t, err); strings.Contains(out, "kind: ServiceMonitor") != want {
			t.Errorf("%s: the ServiceMonitor's presence is not %v", served, want)
		}
	}
}
