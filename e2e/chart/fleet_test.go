//go:build linux

package chart

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/churnctl/churnctl/internal/testutil"
	"github.com/churnctl/churnctl/lab/cluster"
	"github.com/churnctl/churnctl/storage/fleet/fleettest"
)

func (in *installation) createSecret(t *testing.T, name string, data map[string]string) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, StringData: data}
	_, err := in.Client.CoreV1().Secrets(namespace).Create(t.Context(), secret, metav1.CreateOptions{})
	must(t, err)
}

func TestReplicasTakeTheAgentsOfAnotherCluster(t *testing.T) {
	store := fleettest.Start(t)
	hub, east := prepare(t, cluster.Options{Nodes: 2}), prepare(t, cluster.Options{})
	const token = "0123456789abcdef-east"

	variables := map[string]string{"PGPASSWORD": store.Password}
	for _, variable := range store.Env() {
		key, value, _ := strings.Cut(variable, "=")
		variables[key] = value
	}
	database, err := url.Parse(store.Database)
	must(t, err)
	database.User = url.User(database.User.Username())
	hub.createSecret(t, "store", variables)
	hub.createSecret(t, "tokens", map[string]string{"tokens": token + " east write east/*\n"})
	hub.helm(t, "install", chartDir, "-f", "testdata/values.yaml", "--set", "server.fleet.secret=store,server.tokensSecret=tokens",
		"--set", "server.fleet.bucket="+store.Bucket, "--set-literal", "server.fleet.database="+database.String())
	if claims := hub.kubectl(t, "", "get", "persistentvolumeclaims", "-o", "name"); claims != "" {
		t.Errorf("the replicas claim %s", claims)
	}
	first, second := hub.Run(t, "server", hub.Nodes()[0], nil), hub.Run(t, "server", hub.Nodes()[1], nil)
	hub.Run(t, "watcher", hub.Nodes()[0], first)

	east.createSecret(t, "hub", map[string]string{"token": token, "ca.crt": hub.Authority(t)})
	east.helm(t, "install", chartDir, "--set", "image.repository=registry.example/churnctl,clusterName=east",
		"--set", "remote.address=churnctl-server.churnctl.svc:7443,remote.secret=hub")
	if made := east.kubectl(t, "", "get", "deployments,services,serviceaccounts,persistentvolumeclaims", "-o", "name"); strings.Contains(made, "server") {
		t.Errorf("with agents only, the chart makes\n%s", made)
	}
	east.Run(t, "watcher", east.Nodes()[0], second)

	// The chart's reader sees every cluster, whichever replica answers.
	reader, err := hub.ServiceAccount(t.Context(), "default", "reader")
	must(t, err)
	kubeconfig, err := hub.WriteKubeconfig(reader, "default")
	must(t, err)
	for _, name := range []string{"lab", "east"} {
		testutil.Retry(t, func() error {
			out := hub.churnctl(t, kubeconfig, "targets", "--cluster-name", name, "-o", "json")
			if !strings.Contains(out, `"watching": true`) {
				return fmt.Errorf("nobody watches %s:\n%s", name, out)
			}
			return nil
		})
	}
}
