package kube

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestParseWorkload(t *testing.T) {
	for typed, want := range map[string]string{
		"deploy/olm":             "Deployment/olm",
		"Deployment/olm":         "Deployment/olm",
		"deployments.apps/olm":   "Deployment/olm",
		"deployment.v1.apps/olm": "Deployment/olm",
		"sts/db":                 "StatefulSet/db",
		"ds/a.b":                 "DaemonSet/a.b",
		"rs/olm-777f":            "ReplicaSet/olm-777f",
		"po/olm-0":               "Pod/olm-0",
		"olm-0":                  "Pod/olm-0",
		"":                       "",
		"deploy/":                "",
		"deploy/a/b":             "",
		"deploy/../secrets":      "",
		"svc/olm":                "",
		"pods.apps/olm":          "",
		"deploy.example.com/olm": "",
	} {
		w, err := ParseWorkload(typed)
		if (err != nil) != (want == "") || err == nil && w.String() != want {
			t.Errorf("%q gave %v, %v; want %q", typed, w, err, want)
		}
	}
}

func FuzzParseWorkload(f *testing.F) {
	f.Add("deployments.apps/olm")
	f.Add("olm-0")
	f.Fuzz(func(t *testing.T, typed string) {
		if w, err := ParseWorkload(typed); err == nil {
			if again, err := ParseWorkload(w.String()); err != nil || again != w {
				t.Errorf("%q reads as %v, and that as %v, %v", typed, w, again, err)
			}
		}
	})
}

func TestWorkloadOf(t *testing.T) {
	for _, c := range []struct{ kind, owner, hash, want string }{
		{"ReplicaSet", "olm-777f", "777f", "Deployment/olm"},
		{"ReplicaSet", "olm-777f", "", "ReplicaSet/olm-777f"},
		{"StatefulSet", "db", "", "StatefulSet/db"},
		{"Node", "node-1", "", "Pod/p"},
		{"", "", "", "Pod/p"},
	} {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "p", Labels: map[string]string{"pod-template-hash": c.hash}}}
		pod.OwnerReferences = []metav1.OwnerReference{{Kind: c.kind, Name: c.owner, Controller: new(c.kind != "")}}
		if got := WorkloadOf(pod).String(); got != c.want {
			t.Errorf("%+v gave %s", c, got)
		}
	}
}
