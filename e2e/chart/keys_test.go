//go:build linux

package chart

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/churnctl/churnctl/internal/testutil"
	"github.com/churnctl/churnctl/lab/cluster"
)

const (
	// firstChart is the first release, which rendered its keys.
	firstChart = "testdata/churnctl-0.1.0.tgz"
	testValues = "--values=testdata/values.yaml"
)

// TestInstalls tries the ways to install and upgrade, each in a cluster that is cleared of the last.
func TestInstalls(t *testing.T) {
	in := prepare(t, cluster.Options{ControllerManager: true})
	for _, way := range []struct {
		name string
		test func(*testing.T)
	}{
		{"Helm upgrades the first release", func(t *testing.T) { in.helmUpgrade(t) }},
		{"Helm upgrades it without server-side apply", func(t *testing.T) { in.helmUpgrade(t, "--server-side=false") }},
		{"a rendering upgrades the first release", in.renderedUpgrade},
		{"a rendering cannot see custom groups", in.renderedGroups},
		{"certificates are replaced", in.certificates},
		{"a shared Prometheus can scrape", in.sharedPrometheus},
	} {
		t.Run(way.name, way.test)
		const kinds = "secrets,configmaps,serviceaccounts,services,deployments,daemonsets,roles,rolebindings," +
			"servicemonitors,prometheusrules"
		const ours = "--selector=app.kubernetes.io/name=churnctl"
		in.helm(t, "uninstall", "--ignore-not-found")
		in.kubectl(t, "", "delete", kinds, "--wait=false", ours)
		run(t, in.Kubeconfig(), "", "kubectl", "delete", "clusterroles,clusterrolebindings", ours)
	}
}

// apply installs as Argo CD and the like do. No controller would release a deleted claim, so it makes none.
func (in *installation) apply(t *testing.T, chart string, args ...string) {
	args = append([]string{chart, testValues, "--no-hooks", "--set=server.persistence.enabled=false"}, args...)
	in.kubectl(t, in.helm(t, "template", args...), "apply", "-f", "-")
}

// runKeepers runs the two pods that keep a key, until both have theirs.
func (in *installation) runKeepers(t *testing.T) (stop func()) {
	in.server = in.Run(t, "server", in.Nodes()[0], nil)
	in.watchers = []*cluster.Pod{in.Run(t, "watcher", in.Nodes()[0], in.server)}
	in.watching(t)
	return func() {
		must(t, in.watchers[0].Delete(t.Context()))
		must(t, in.server.Delete(t.Context()))
	}
}

type keys struct{ authority, certificate, privateKey, hashKey string }

func (in *installation) secret(t *testing.T, name string) map[string][]byte {
	t.Helper()
	secret, err := in.Client.CoreV1().Secrets(namespace).Get(t.Context(), name, metav1.GetOptions{})
	must(t, err)
	return secret.Data
}

func (in *installation) keysIn(t *testing.T, tlsSecret, hashSecret string) keys {
	t.Helper()
	tls := in.secret(t, tlsSecret)
	k := keys{in.Authority(t), string(tls["tls.crt"]), string(tls["tls.key"]), string(in.secret(t, hashSecret)["key"])}
	if k.authority == "" || k.certificate == "" || k.privateKey == "" || k.hashKey == "" {
		t.Fatal("a key is missing")
	}
	return k
}

func (in *installation) keys(t *testing.T) keys {
	t.Helper()
	return in.keysIn(t, "churnctl-server-key", "churnctl-hash-key")
}

func (in *installation) firstKeys(t *testing.T) keys {
	t.Helper()
	return in.keysIn(t, "churnctl-server-tls", "churnctl-hash")
}

// awaitServer waits until the published authority vouches for the running server.
func (in *installation) awaitServer(t *testing.T) {
	t.Helper()
	testutil.Retry(t, func() error {
		_, err := in.Get(t, "https://"+in.server.Address(serverPort)+"/healthz", "")
		return err
	})
}

func (in *installation) helmUpgrade(t *testing.T, flags ...string) {
	upgrade := func() { in.helm(t, "upgrade", append([]string{chartDir, "--reuse-values"}, flags...)...) }
	in.helm(t, "install", append([]string{firstChart, testValues}, flags...)...)
	want := in.firstKeys(t)

	// The new pods may not start at the first try, as with a wrong image.
	upgrade()
	upgrade()
	if in.firstKeys(t) != want {
		t.Fatal("the keys were lost before they were copied")
	}
	stop := in.runKeepers(t)
	if in.keys(t) != want {
		t.Error("the pods did not take over the keys")
	}

	upgrade()
	if in.awaitServer(t); in.keys(t) != want {
		t.Error("a later upgrade replaced the keys")
	}
	manifest := run(t, in.Kubeconfig(), "", "helm", "get", "manifest", "churnctl", "-n", namespace)
	if strings.Contains(manifest, "tls.key") {
		t.Error("the release still holds the private key")
	}
	stop()

	if in.helm(t, "rollback", "1"); in.firstKeys(t) != want {
		t.Error("a rollback did not bring the keys back")
	}
}

func (in *installation) renderedUpgrade(t *testing.T) {
	in.apply(t, firstChart)
	want := in.firstKeys(t)
	in.apply(t, chartDir)
	in.runKeepers(t)()
	in.kubectl(t, "", "delete", "secret", "churnctl-server-tls", "churnctl-hash")

	in.apply(t, chartDir)
	if in.keys(t) != want {
		t.Error("the second sync replaced the keys")
	}
	if in.runKeepers(t)(); in.keys(t) != want {
		t.Error("a restart replaced the keys")
	}
}

func (in *installation) certificates(t *testing.T) {
	in.helm(t, "install", chartDir, testValues)
	stop := in.runKeepers(t)
	generated := in.keys(t)
	in.kubectl(t, "", "patch", "secret", "churnctl-server-key", "-p", `{"data":null}`)
	testutil.Retry(t, func() error {
		if in.Authority(t) == generated.authority {
			return errors.New("the emptied Secret brought no new authority")
		}
		return nil
	})
	in.awaitServer(t)
	generated = in.keys(t)
	stop()

	pair, err := in.ServingCertificate("churnctl-server.churnctl.svc")
	must(t, err)
	for name, authority := range map[string][]byte{"with-authority": in.CA(), "without-authority": nil} {
		_, err := in.Client.CoreV1().Secrets(namespace).Create(t.Context(), &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Name: name}, Type: corev1.SecretTypeTLS,
			Data: map[string][]byte{"tls.crt": pair.Cert, "tls.key": pair.Key, "ca.crt": authority},
		}, metav1.CreateOptions{})
		must(t, err)
	}
	caFile := filepath.Join(t.TempDir(), "ca.crt")
	must(t, os.WriteFile(caFile, in.CA(), 0o600))
	for _, values := range [][]string{
		{"--set=server.tls.existingSecret=without-authority", "--set-file=server.tls.ca=" + caFile},
		{"--set=server.tls.existingSecret=with-authority"},
	} {
		in.helm(t, "upgrade", append([]string{chartDir, testValues}, values...)...)
		in.runKeepers(t)()
		if in.Authority(t) != string(in.CA()) {
			t.Errorf("%s: the user's authority is not published", values)
		}
		if string(in.secret(t, "churnctl-hash-key")["key"]) != generated.hashKey {
			t.Errorf("%s: the hash key changed", values)
		}
	}
}
