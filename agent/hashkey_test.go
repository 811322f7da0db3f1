package agent

import (
	"slices"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/churnctl/churnctl/internal/extract/redact"
	"github.com/churnctl/churnctl/internal/kube"
)

func TestAgentsThatRaceGetOneHashKey(t *testing.T) {
	t.Parallel()
	name := kube.ObjectFlag{Namespace: "hash-key", Name: "key"}
	d := &daemon{daemonOptions: &daemonOptions{hashKeySecret: name}, clients: clients{typed: lab.Client}}
	check(t, lab.CreateNamespace(t.Context(), name.Namespace))
	if _, err := d.watchRedactor(t.Context()); err == nil {
		t.Error("a missing Secret is no error")
	}

	secrets := lab.Client.CoreV1().Secrets(name.Namespace)
	must(secrets.Create(t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
		Name: name.Name, Annotations: map[string]string{"churnctl.io/generate": "true"},
	}}, metav1.CreateOptions{}))(t)
	const text = "password=hunter2-hunter2"
	hashed := make([]string, 8)
	var agents sync.WaitGroup
	for i := range hashed {
		agents.Go(func() {
			redactor, err := d.watchRedactor(t.Context())
			if err != nil {
				t.Error(err)
				return
			}
			hashed[i] = redactor.Text(text)
		})
	}
	agents.Wait()
	key := must(secrets.Get(t.Context(), name.Name, metav1.GetOptions{}))(t).Data[hashKeyName]
	want := redact.New(key).Text(text)
	if want == redact.Random().Text(text) || !slices.Equal(slices.Compact(hashed), []string{want}) {
		t.Errorf("got %q, want only %q", hashed, want)
	}
}
