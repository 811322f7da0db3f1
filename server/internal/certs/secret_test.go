//go:build linux

package certs

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/churnctl/churnctl/internal/kube"
	"github.com/churnctl/churnctl/lab/cluster"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestSecret(t *testing.T) {
	c := must(cluster.Start(t.Context(), cluster.Options{}))
	t.Cleanup(c.Stop)
	log, core := slog.New(slog.DiscardHandler), c.Client.CoreV1()
	must(core.ConfigMaps("default").Create(t.Context(),
		&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "ca"}}, metav1.CreateOptions{}))

	old := must(issue(serving(nil), time.Hour, nil))
	noAuthority := kube.SecretData{"tls.crt": certificatePEM(old), "tls.key": must(keyPEM(old))}
	expiring := kube.SecretData{"tls.crt": certificatePEM(old), "tls.key": must(keyPEM(old)), CAName: certificatePEM(old)}
	generate := map[string]string{"churnctl.io/generate": "true"}
	for name, test := range map[string]struct {
		annotations map[string]string
		data        kube.SecretData
		renewed     bool
		refusal     string
	}{
		"ours-expiring":       {annotations: generate, data: expiring, renewed: true},
		"theirs-expiring":     {data: expiring},
		"theirs-empty":        {refusal: "tls.crt and tls.key in the Secret default/theirs-empty"},
		"theirs-no-authority": {data: noAuthority, refusal: "server.tls.ca"},
	} {
		t.Run(name, func(t *testing.T) {
			must(core.Secrets("default").Create(t.Context(), &corev1.Secret{
				ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: test.annotations}, Data: test.data,
			}, metav1.CreateOptions{}))
			secret := &Secret{
				Client: c.Client, Name: kube.ObjectFlag{Namespace: "default", Name: name}, Log: log,
				Publisher: &Publisher{Client: c.Client, ConfigMap: kube.ObjectFlag{Namespace: "default", Name: "ca"}, Log: log},
			}
			source, err := secret.Follow(t.Context())
			stored := must(core.Secrets("default").Get(t.Context(), name, metav1.GetOptions{})).Data
			if written := !bytes.Equal(stored["tls.key"], test.data["tls.key"]); written != test.renewed {
				t.Errorf("the Secret was written: %v", written)
			}
			switch {
			case test.refusal != "" && (err == nil || !strings.Contains(err.Error(), test.refusal)):
				t.Errorf("got %v, want an error that says %q", err, test.refusal)
			case test.refusal != "":
			case err != nil:
				t.Error(err)
			case !bytes.Equal(certificatePEM(must(source())), stored["tls.crt"]):
				t.Error("the certificate in use is not the stored one")
			}
		})
	}
}
