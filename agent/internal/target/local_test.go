package target

import (
	"fmt"
	"strings"
	"testing"
)

func TestTheUsualSpellingsOfAURL(t *testing.T) {
	for raw, want := range map[string]string{
		":6060":                              "localhost 6060 false /debug/pprof/trace /metrics",
		"http://127.0.0.1:6060/":             "127.0.0.1 6060 false /debug/pprof/trace /metrics",
		"[::1]:6060/debug/pprof/":            "::1 6060 false /debug/pprof/trace /debug/pprof/",
		"box/debug/pprof/profile?seconds=30": "box 80 false /debug/pprof/trace /debug/pprof/profile",
		"https://box/admin/pprof":            "box 443 true /admin/pprof/trace /admin/pprof",
	} {
		local, err := Local(raw, raw, "")
		if err != nil {
			t.Errorf("%s: %v", raw, err)
			continue
		}
		p := local.Pprof[0]
		if got := fmt.Sprint(p.Host, " ", p.Number, " ", p.TLS, " ", local.PprofPage("trace"), " ", local.MetricsPath); got != want {
			t.Errorf("%s: got %s, want %s", raw, got, want)
		}
	}
}

func FuzzLocal(f *testing.F) {
	for _, raw := range []string{":6060", "http://", "box:0", "box:70000", "box:http", "file:///x", "https://me:hunter2@box", "%"} {
		f.Add(raw)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		local, err := Local(raw, "", "")
		if err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the error repeats a password: %v", err)
		}
		if err == nil && raw != "" {
			// Without a host, the request would go to a pod.
			if p := local.Pprof[0]; p.Host == "" || p.Number < 1 || p.Number > 65535 {
				t.Errorf("%q gave %+v", raw, p)
			}
		}
	})
}
