package target

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func announcer() *Target {
	return Of(&corev1.Pod{
		Spec: corev1.PodSpec{Containers: []corev1.Container{
			{Name: "manager"}, {Name: "sidecar", Ports: []corev1.ContainerPort{{ContainerPort: 7000}}},
		}},
		Status: corev1.PodStatus{PodIP: "192.0.2.7"},
	}, Overrides{})[0]
}

func TestAnnouncedPprof(t *testing.T) {
	open, inside := []Port{{Number: 8082}}, []Port{{Number: 8082, Loopback: true}}
	for log, want := range map[string][]Port{
		`2026-01-02T10:00:00Z INFO starting server {"name": "pprof", "addr": "[::]:8082"}`: open,
		`{"ts":17123,"line":44,"msg":"starting server","kind":"pprof","addr":":8082"}`:     open,
		`I0102 10:00:00.1 1 pprof.go:45] Profiling at http://localhost:8082/debug/pprof/`:  inside,
		`level=info msg="debug server listens" addr=127.0.0.1:8082`:                        inside,
		`pprof on 192.0.2.7:8082`:         open,
		`Starting profiler on port 8082`:  open,
		`{"pprofPort":8082}`:              open,
		"metrics on :8081\npprof is off":  nil,
		`pprof on :6060`:                  nil,
		`pprof on :7000`:                  nil,
		`pprof on :0, or :99999`:          nil,
		`pprof report 8082`:               nil,
		`pprof goes to 192.0.2.8:4040`:    nil,
		`pprof: http://sink.example:4040`: nil,
		`pprof :81 :81 :82 :83 :84 :85`:   {{Number: 81}, {Number: 82}, {Number: 83}},
	} {
		if got := announcer().AnnouncedPprof(log); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", log, got, want)
		}
	}
}

func TestWhoseLogMayNameAPort(t *testing.T) {
	pod := announcer().Pod
	if !Of(pod, Overrides{})[0].PprofMayBeAnnounced || Of(pod, Overrides{Pprof: 81})[0].PprofMayBeAnnounced {
		t.Error("the log counts exactly where nobody fixed the port")
	}
	pod.Spec.HostNetwork = true
	if Of(pod, Overrides{})[0].PprofMayBeAnnounced {
		t.Error("a log may choose a port of the node")
	}
}

func FuzzAnnouncedPprof(f *testing.F) {
	f.Add("pprof [::]:81 port=82\nprofiling http://localhost:83 :84")
	f.Fuzz(func(t *testing.T, log string) {
		ports := announcer().AnnouncedPprof(log)
		isBad := func(p Port) bool { return p.Number < 1 || p.Number > 65535 || p.Number == 7000 }
		if len(ports) > maxAnnounced || slices.ContainsFunc(ports, isBad) {
			t.Errorf("%q gives %v", log, ports)
		}
	})
}
