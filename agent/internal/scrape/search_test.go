package scrape

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/churnctl/churnctl/agent/internal/target"
)

// undeclare leaves the rig's pprof port to the log alone, and returns it with the one that the spec now suggests.
func (r *rig) undeclare(t *testing.T) (announced, guessed int) {
	announced, guessed = r.Target.Pprof[0].Number, closedPort(t)
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if !strings.HasSuffix(req.URL.Path, "/pods/op/log") || req.FormValue("limitBytes") == "" {
			t.Errorf("asked for %s", req.URL)
		}
		_, _ = fmt.Fprintf(w, "INFO starting server {\"name\": \"pprof\", \"addr\": \"[::]:%d\"}\n", announced)
	}))
	t.Cleanup(api.Close)
	r.pod.Namespace, r.pod.Name = "ops", "op"
	r.o.Logs = kubernetes.NewForConfigOrDie(&rest.Config{Host: api.URL})
	r.Target.Pprof, r.Target.PprofMayBeAnnounced = []target.Port{{Number: guessed, Guess: true}}, true
	return announced, guessed
}

func TestAPortThatOnlyTheLogNamesIsFound(t *testing.T) {
	for _, mayBeAnnounced := range []bool{true, false} {
		r := newRig(t, map[string]http.HandlerFunc{"/debug/pprof/": canned})
		announced, _ := r.undeclare(t)
		r.Target.PprofMayBeAnnounced = mayBeAnnounced
		p := r.findPprof(t.Context())
		if e, _ := r.pprof.result(); (e.Port == announced) != mayBeAnnounced {
			t.Errorf("may be announced: %t; found %v, %v", mayBeAnnounced, e, p)
		}
	}
}

func TestAFailedSearchNamesEveryPortThatItTried(t *testing.T) {
	r := newRig(t, nil)
	announced, guessed := r.undeclare(t)
	want := fmt.Sprintf("tried port %d, %d", guessed, announced)
	if p := r.findPprof(t.Context()); !strings.HasSuffix(p.Reason, want) {
		t.Errorf("got %q, want %q", p.Reason, want)
	}
}

func TestAnUndeclaredPortGoesToTheContainerThatRunsItsBinary(t *testing.T) {
	for _, c := range []struct {
		own, other []string
		isOurs     bool
	}{
		{nil, nil, true},
		{nil, os.Args[:1], false},
		{os.Args[:1], os.Args[:1], true},
	} {
		r := newRig(t, map[string]http.HandlerFunc{"/debug/pprof/": canned})
		r.pod.Spec.Containers[0].Command = c.own
		r.pod.Spec.Containers = append(r.pod.Spec.Containers, corev1.Container{Name: "sidecar", Command: c.other})
		r.Target.Pprof[0].Shared = true
		if p := r.findPprof(t.Context()); (p.Reason == "") != c.isOurs {
			t.Errorf("%+v: got %+v", c, p)
		}
	}
}
