//go:build linux

package chart

import (
	"errors"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/churnctl/churnctl/e2e/internal/release"
)

// endpoint has only fields that a Prometheus with arbitraryFSAccessThroughSMs.deny takes, such as OpenShift's.
type endpoint struct {
	Port, Scheme  string
	HonorLabels   bool
	Relabelings   []any
	Authorization struct{ Credentials corev1.SecretKeySelector }
	TLSConfig     struct {
		ServerName string
		CA         struct{ ConfigMap corev1.ConfigMapKeySelector }
	}
}

// sharedPrometheus scrapes with nothing but what the ServiceMonitor refers to.
func (in *installation) sharedPrometheus(t *testing.T) {
	get := func(kind, name, path string) string {
		return in.kubectl(t, "", "get", kind, name, "-o", "jsonpath={"+path+"}")
	}
	in.helm(t, "install", chartDir, testValues)
	labels := get("prometheusrule", "churnctl-server", ".metadata.labels")
	var e endpoint
	must(t, yaml.UnmarshalStrict([]byte(get("servicemonitor", "churnctl-server", ".spec.endpoints[0]")), &e))

	in.server = in.Run(t, "server", in.Nodes()[0], nil)
	defer func() { must(t, in.server.Delete(t.Context())) }()
	if get("prometheusrule", "churnctl-server", ".metadata.labels") == labels {
		t.Error("nothing tells the Prometheus operator that the authority has arrived")
	}
	ca := e.TLSConfig.CA.ConfigMap
	if get("configmap", ca.Name, ".data."+strings.ReplaceAll(ca.Key, ".", `\.`)) != in.Authority(t) {
		t.Errorf("%v is not the server's authority", ca)
	}
	release.Eventually(t, func() error {
		token := in.secret(t, e.Authorization.Credentials.Name)[e.Authorization.Credentials.Key]
		metrics, err := in.Get(t, e.Scheme+"://"+in.server.Address(serverPort)+"/metrics", string(token))
		if err == nil && !strings.Contains(metrics, "\nchurn_agents_watching ") {
			err = errors.New(metrics)
		}
		return err
	})

	in.helm(t, "upgrade", chartDir, "--reuse-values", "--set=monitoring.tokenSecret=own")
	name := get("servicemonitor", "churnctl-server", ".spec.endpoints[0].authorization.credentials.name")
	if name != "own" {
		t.Errorf("with a Secret of the user's, the token comes from %q", name)
	}
}
