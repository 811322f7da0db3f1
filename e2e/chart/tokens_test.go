//go:build linux

package chart

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

// tokens shows the token of each account to each endpoint that serves metrics.
func (in *installation) tokens(t *testing.T) {
	node, err := in.Client.CoreV1().Nodes().Get(t.Context(), in.Nodes()[0], metav1.GetOptions{})
	must(t, err)
	kubelet := fmt.Sprintf("https://%s:%d/metrics/cadvisor",
		node.Status.Addresses[0].Address, node.Status.DaemonEndpoints.KubeletEndpoint.Port)

	got := map[string][]string{}
	for _, account := range []string{"metrics", "kubelet", "prometheus"} {
		config, err := in.ServiceAccount(t.Context(), namespace, "churnctl-"+account)
		must(t, err)
		client, err := rest.HTTPClientFor(config)
		must(t, err)
		// The API server guards its metrics by the same rule as an operator does.
		for door, url := range map[string]string{"guarded metrics": config.Host + "/metrics", "kubelet": kubelet} {
			reply, err := client.Get(url)
			must(t, err)
			if reply.Body.Close(); reply.StatusCode == http.StatusOK {
				got[account] = append(got[account], door)
			}
		}
		for _, path := range []string{"/metrics", "/"} {
			if _, err := in.Get(t, "https://"+in.server.Address(serverPort)+path, config.BearerToken); err == nil {
				got[account] = append(got[account], "server "+path)
			}
		}
	}
	want := map[string][]string{"metrics": {"guarded metrics"}, "kubelet": {"kubelet"}, "prometheus": {"server /metrics"}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	args := in.Template(t, "agent").Spec.Containers[0].Args
	for _, account := range []string{"metrics", "kubelet"} {
		if arg := fmt.Sprintf("--%s-service-account=churnctl/churnctl-%[1]s", account); !slices.Contains(args, arg) {
			t.Errorf("the agent lacks %s", arg)
		}
		if !in.may(t, "agent", "create", "", "serviceaccounts/token churnctl-"+account) {
			t.Errorf("the agent cannot get a token of churnctl-%s", account)
		}
	}
}
