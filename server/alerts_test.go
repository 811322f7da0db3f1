package server

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/churnctl/churnctl/internal/testutil"
)

func TestAlertRules(t *testing.T) {
	s := start(t, analysing(config{Insecure: true}))
	check(upload(s.dial(""), scraped(time.Now(), "shop", "shop:1"), change(time.Now(), "shop", "basket")))
	check(heartbeat(t, s.dial(""), ""))
	s.awaitIncidents("", 1)
	metrics := s.get("/metrics", "").body
	s.stop()
	for _, name := range regexp.MustCompile(`churn_\w+`).FindAllString(string(must(os.ReadFile("alerts/rules.yaml"))), -1) {
		// The chart's test asks a running agent for its own.
		if !strings.HasPrefix(name, "churn_agent_") && !strings.Contains(metrics, "# TYPE "+name+" ") {
			t.Errorf("the rules use %s, which is not served", name)
		}
	}
	for _, args := range []string{"check rules alerts/rules.yaml", "test rules alerts/rules_test.yaml", "check metrics"} {
		cmd := exec.Command(testutil.Program(t, "promtool"), strings.Fields(args)...)
		cmd.Stdin = strings.NewReader(metrics)
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("promtool %s: %v\n%s", args, err, out)
		}
	}
}
