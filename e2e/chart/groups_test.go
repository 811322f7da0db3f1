//go:build linux

package chart

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/churnctl/churnctl/internal/testutil"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

const (
	unwatchedAlert = "ChurnAPIGroupsUnwatched"
	lateGroup      = "late.example.com"
	// withheldGroup is in the default of watcher.rbac.excludeGroups.
	withheldGroup = "oauth.openshift.io"
)

func (in *installation) addGroups(t *testing.T) {
	for _, group := range []string{withheldGroup, lateGroup} {
		must(t, in.Apply(t.Context(), "", strings.ReplaceAll(read(t, "testdata/late.yaml"), lateGroup, group)))
	}
}

func (in *installation) laterGroup(t *testing.T) {
	const command = "helm upgrade churnctl CHART -n churnctl --reuse-values"
	must(t, in.alerts(t, unwatchedAlert, 0))
	in.addGroups(t)
	testutil.Retry(t, func() error {
		if !slices.ContainsFunc(in.records(t), func(r *churnv1.Record) bool {
			return strings.Contains(r.GetGap().GetReason(), lateGroup) && strings.Contains(r.GetGap().GetAdvice(), command)
		}) {
			return errors.New("no gap names the group and the command")
		}
		return in.alerts(t, unwatchedAlert, 1)
	})

	tenant, err := in.ServiceAccount(t.Context(), "default", "tenant")
	must(t, err)
	in.kubectl(t, "", "create", "rolebinding", "tenant", "-n", "default",
		"--clusterrole=churnctl-reader", "--serviceaccount=default:tenant")
	tenantKubeconfig, err := in.WriteKubeconfig(tenant, "default")
	must(t, err)
	page, err := in.Get(t, "https://"+in.server.Address(serverPort), tenant.BearerToken)
	must(t, err)
	for where, text := range map[string]string{
		"targets":              in.churnctl(t, in.readerKubeconfig, "targets", "-A"),
		"targets -o json":      in.churnctl(t, in.readerKubeconfig, "targets", "-A", "-o", "json"),
		"incidents":            in.churnctl(t, in.readerKubeconfig, "incidents", "-A"),
		"a tenant's incidents": in.churnctl(t, tenantKubeconfig, "incidents"),
		"a tenant's page":      page,
	} {
		if !strings.Contains(text, lateGroup) || !strings.Contains(text, command) || strings.Contains(text, withheldGroup) {
			t.Errorf("%s must name the command, and of the groups only %s:\n%s", where, lateGroup, text)
		}
	}

	keys := in.keys(t)
	in.helm(t, "upgrade", chartDir, "--reuse-values")
	testutil.Retry(t, func() error {
		// Any change of a CRD spares the test the watcher's wait of two minutes.
		in.kubectl(t, "", "annotate", "--overwrite", "crd", "things."+lateGroup, "at="+strconv.Itoa(time.Now().Second()))
		return in.alerts(t, unwatchedAlert, 0)
	})
	if in.may(t, "watcher", "list", withheldGroup, "things") {
		t.Error("the upgrade granted a withheld group")
	}
	if in.keys(t) != keys {
		t.Error("the upgrade replaced the keys")
	}
}

// renderedGroups installs without a look at the cluster, so that no custom group is granted.
func (in *installation) renderedGroups(t *testing.T) {
	in.addGroups(t)
	in.apply(t, chartDir)
	stop := in.runKeepers(t)
	const want = "(forbidden): " + lateGroup + ", monitoring.coreos.com\n"
	testutil.Retry(t, func() error {
		out := in.churnctl(t, in.Kubeconfig(), "incidents", "-A")
		if !strings.Contains(out, want) || !strings.Contains(out, "watcher.rbac.extraGroups") {
			return errors.New(out)
		}
		return nil
	})
	stop()

	in.apply(t, chartDir, "--api-versions", strings.Join(strings.Fields(in.kubectl(t, "", "api-versions")), ","))
	testutil.Retry(t, func() error {
		if !in.may(t, "watcher", "watch", lateGroup, "things") {
			return errors.New("the cluster's own list of groups did not grant it")
		}
		return nil
	})
}
