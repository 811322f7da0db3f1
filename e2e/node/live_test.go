//go:build node

package node

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/lab/scenario"
)

const loop = "self-changing-value"

func TestLiveCommand(t *testing.T) {
	o := start(t, "unstable-order", scenario.Options{})
	r := diagnose(t, "churnctl analyze -n "+o.Namespace+" deploy/lab-operator --duration 10s", finding{"unstable-order", o, true})
	must(t, matches(strings.Join(r.Processes[0].Signals, "\n"), "(?i)cpu", "trace", "metrics"))
}

func TestTwoInstallsOfAnOperatorAreDiscoveredAndToldApart(t *testing.T) {
	east, west := start(t, loop, scenario.Options{Namespace: "east"}), start(t, loop, scenario.Options{Namespace: "west"})
	must(t, prints("churnctl targets -A", east.pod, west.pod))
	diagnose(t, "churnctl analyze -A --duration 10s", finding{loop, east, true}, finding{loop, west, true})
}

func TestThrottlingByTheKernel(t *testing.T) {
	o := start(t, "cpu-throttled", scenario.Options{})
	r := diagnose(t, "churnctl analyze -n "+o.Namespace+" deploy/lab-operator", finding{cause: "cpu-throttled", in: o})
	must(t, matches(prose(r.Findings[0]), "LimitRange.*team-defaults", throttledPeriods))
}

// throttledPeriods is evidence that only the cgroup's own counters can give.
const throttledPeriods = `\d+ of \d+ scheduler periods were throttled`

func TestContainerKilledMidCapture(t *testing.T) {
	t.Run("a loop is still found", func(t *testing.T) {
		o := start(t, loop, scenario.Options{Namespace: "killed-in-a-loop"})
		must(t, check(o.analyzeAndKill(t), finding{cause: loop, in: o}))
	})
	t.Run("a sound operator is neither accused nor cleared", func(t *testing.T) {
		r := start(t, "fault-off", scenario.Options{Namespace: "killed-at-work"}).analyzeAndKill(t)
		if must(t, check(r)); r.Verdict != report.Inconclusive {
			t.Errorf("the verdict is %s: %s", r.Verdict, notes(r))
		}
	})
}

// analyzeAndKill kills the operator's process while it is being profiled. The kubelet then starts it again.
func (o operator) analyzeAndKill(t *testing.T) *report.Report {
	var r *report.Report
	analyzed := make(chan error, 1)
	go func() {
		var err error
		r, err = decode(try("churnctl analyze -n " + o.Namespace + " deploy/lab-operator --duration 20s -o json"))
		analyzed <- err
	}()
	status := "kubectl get pod -n " + o.Namespace + " " + o.pod + " -o jsonpath={.status.containerStatuses[0].%s}"
	container := strings.TrimPrefix(sh(t, fmt.Sprintf(status, "containerID")), "containerd://")
	eventually(t, func() error { return matches(o.get(t, ":6060/debug/pprof/goroutine?debug=1"), `pprof\.Profile\+`) })
	before := o.reconciles(t)
	eventually(t, func() error {
		if n := o.reconciles(t) - before; n < 10 {
			return fmt.Errorf("only %d reconciles were captured", n)
		}
		return nil
	})
	sh(t, "ctr --namespace k8s.io tasks kill --signal KILL "+container)
	must(t, <-analyzed)
	must(t, prints(fmt.Sprintf(status, "restartCount"), "^1$"))
	must(t, matches(notes(r), "(?i)restarted|stopped"))
	return r
}

func (o operator) get(t *testing.T, portAndPath string) string {
	response, err := http.Get("http://" + o.ip + portAndPath)
	must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(t, err)
	return string(body)
}

func (o operator) reconciles(t *testing.T) (sum int) {
	for _, series := range regexp.MustCompile(`(?m)^controller_runtime_reconcile_total\S+ (\d+)$`).FindAllStringSubmatch(o.get(t, ":8080/metrics"), -1) {
		n, err := strconv.Atoi(series[1])
		must(t, err)
		sum += n
	}
	return sum
}

func TestTheManualsOneShotSampler(t *testing.T) {
	o := start(t, loop, scenario.Options{Namespace: "sampled-once", NoPprof: true})
	manual, err := os.ReadFile(root + "/docs/sampler.md")
	must(t, err)
	script := strings.NewReplacer(
		"NODE", lab.Nodes()[0], "NAMESPACE", o.Namespace, "OPERATOR", scenario.Operator, "CHURNCTL_IMAGE", productImage,
		"POD", o.pod+" --duration 15s", "--duration 1m", "--duration 25s",
	).Replace(regexp.MustCompile(`(?ms)^churnctl record .*?^wait; [^\n]*`).FindString(string(manual)))
	t.Cleanup(func() { sh(t, "kubectl delete pods --all --namespace default") })
	captures, analysis, _ := strings.Cut(script, "wait; ")
	r := diagnose(t, "cd $(mktemp -d); {\n"+captures+"wait; } >&2; "+analysis, finding{loop, o, true})
	must(t, matches(strings.Join(r.Processes[0].Signals, "\n"), "sampler"))
}
