package server

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"
)

// program finds the first of the names. Its absence fails in CI, and skips elsewhere.
func program(t *testing.T, names ...string) string {
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	if os.Getenv("CI") == "" {
		t.Skipf("install one of %q", names)
	}
	t.Fatalf("install one of %q", names)
	return ""
}

func TestAlertRules(t *testing.T) {
	s := start(t, analysing(config{Insecure: true}))
	check(upload(s.dial(""), scraped(time.Now(), "shop", "shop:1"), change(time.Now(), "shop", "basket")))
	s.awaitIncidents("", 1)
	metrics := s.get("/metrics", "").body
	s.stop()
	for _, name := range regexp.MustCompile(`churn_\w+`).FindAllString(string(must(os.ReadFile("alerts/rules.yaml"))), -1) {
		if !strings.Contains(metrics, "# TYPE "+name+" ") {
			t.Errorf("the rules use %s, which is not served", name)
		}
	}
	for _, args := range []string{"check rules alerts/rules.yaml", "test rules alerts/rules_test.yaml", "check metrics"} {
		cmd := exec.Command(program(t, "promtool"), strings.Fields(args)...)
		cmd.Stdin = strings.NewReader(metrics)
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("promtool %s: %v\n%s", args, err, out)
		}
	}
}
