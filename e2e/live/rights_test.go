package live

import (
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/lab/scenario"
)

func TestRightsInOneNamespace(t *testing.T) {
	t.Parallel()
	s := start(t, "unstable-order", scenario.Options{Namespace: "one-namespace"})
	r := churnctl(t, s.user(t, "tenant", reading("*"), forwarding), s.analyze()...).report()
	expectText(t, "what was not watched", notes(r), "outside "+s.Namespace, "ClusterRole")
	expect(t, r, unstableOrder)
}

func TestNoRightToPortForward(t *testing.T) {
	t.Parallel()
	s := start(t, "self-changing-value", scenario.Options{Namespace: "no-forward"})
	kubeconfig := s.user(t, "viewer", reading("pods", "pods/log", "deployments", "replicasets", "apps"))
	r := churnctl(t, kubeconfig, s.analyze()...).report()
	expectText(t, "the missing rule", notes(r), "pods/portforward")
	if len(r.Findings) != 1 || r.Findings[0].Cause != early.cause || r.Findings[0].Objects[0].Name != "shop" {
		t.Errorf("the watch alone shows the loop, but the report is:\n%s", describe(r))
	}
}

func TestNoRightToWatchClusterScopedObjects(t *testing.T) {
	t.Parallel()
	s := start(t, "cluster-scoped-loop", scenario.Options{Namespace: "unwatched-fleets"})
	r := churnctl(t, s.user(t, "tenant", reading("*"), forwarding), s.analyze()...).report()
	expectCoverageGap(t, r, "fleets")
}

func TestNoRightToWatchSecrets(t *testing.T) {
	t.Parallel()
	s := start(t, "secret-loop", scenario.Options{Namespace: "unwatched-secrets"})
	kubeconfig := s.user(t, "viewer", forwarding)
	check(t, s.lab.GrantClusterWide(t.Context(), s.Namespace, "viewer", s.allButSecrets(t)))
	r := churnctl(t, kubeconfig, s.analyze()...).report()
	expectCoverageGap(t, r, "secrets")
}

func (s stage) allButSecrets(t *testing.T) rbacv1.PolicyRule {
	_, lists, err := s.lab.Client.Discovery().ServerGroupsAndResources()
	check(t, err)
	rule := reading()
	for _, list := range lists {
		for _, resource := range list.APIResources {
			if resource.Name != "secrets" {
				rule.Resources = append(rule.Resources, resource.Name)
			}
		}
	}
	return rule
}

// expectCoverageGap checks that a report accuses nobody and gives the rule that would let it see.
func expectCoverageGap(t *testing.T, r *report.Report, resource string) {
	t.Helper()
	if r.Verdict != report.Inconclusive {
		t.Errorf("want inconclusive, not:\n%s", describe(r))
	}
	expectText(t, "the missing rule", strings.Join(r.Missing, "\n"), `\b`+resource+`\b`, "watch")
}
