package live

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/lab/scenario"
)

// asLocal returns the flags that capture the operator as a local process, which the lab's pods are.
func (s stage) asLocal(t *testing.T, length time.Duration) []string {
	log, err := os.Create(filepath.Join(t.TempDir(), "operator.log"))
	check(t, err)
	stream, err := s.lab.Client.CoreV1().Pods(s.Namespace).GetLogs(s.pod().Name, &corev1.PodLogOptions{Follow: true}).Stream(t.Context())
	check(t, err)
	go func() {
		defer log.Close()
		defer stream.Close()
		_, _ = io.Copy(log, stream)
	}()
	return []string{
		"--duration", length.String(), "--pprof-url", "http://" + s.pod().Address(6060) + "/debug/pprof/",
		"--metrics-url", s.pod().Address(8080), "--log-file", log.Name(),
	}
}

// locally returns a scenario's findings as they read for a local process.
func locally(name string) []finding {
	want := slices.Clone(faults[name])
	for i := range want {
		want[i].in = "local"
	}
	return want
}

// patiently repeats a capture that was too short on a starved machine, as the matrix does.
func patiently(t *testing.T, want []finding, capture func(time.Duration) *report.Report) {
	r, trial := capture(duration), &rehearsal{TB: t}
	if expect(trial, r, want...); trial.Failed() && !accusesFalsely(r, want) {
		r = capture(patientCapture)
	}
	expect(t, r, want...)
}

func TestALocalProcessGetsTheFindingsOfAPod(t *testing.T) {
	t.Parallel()
	// The first needs the trace and a second writer, and the other the log.
	for _, name := range []string{"field-fight", "error-retry"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := start(t, name, scenario.Options{})
			patiently(t, locally(name), func(length time.Duration) *report.Report {
				return churnctl(t, s.lab.Kubeconfig(), append([]string{"analyze", "-o", "json"}, s.asLocal(t, length)...)...).report()
			})
		})
	}
}

func TestALocalProcessIsExportedAndItsFixProved(t *testing.T) {
	t.Parallel()
	s := start(t, "unstable-order", scenario.Options{})
	before := filepath.Join(t.TempDir(), "before.churn")
	patiently(t, locally("unstable-order"), func(length time.Duration) *report.Report {
		_ = os.Remove(before)
		churnctl(t, s.lab.Kubeconfig(), append([]string{"export", "--out", before}, s.asLocal(t, length)...)...).output()
		return churnctl(t, "", "analyze", "-o", "json", before).report()
	})

	check(t, s.SetPaused(true))
	diff := churnctl(t, s.lab.Kubeconfig(), append([]string{"diff", before, "--exit-code"}, s.asLocal(t, 2*duration)...)...).output()
	expectText(t, "the comparison", diff, `Gone +unstable-order`)
}

func TestALocalProcessThatEndsIsNotHealthy(t *testing.T) {
	t.Parallel()
	s := start(t, "fault-off", scenario.Options{})
	c := churnctl(t, s.lab.Kubeconfig(), append([]string{"analyze", "-o", "json"}, s.asLocal(t, 2*duration)...)...)
	c.awaitProgress("recording for")
	time.Sleep(duration) // It is seen at work for a good part of the capture.
	s.pod().Process().Kill()
	if r := c.report(); r.Verdict != report.Inconclusive || !strings.Contains(notes(r), "ended during the capture") {
		t.Error(describe(r))
	}
}

func TestMistakesAboutALocalProcessAreNamed(t *testing.T) {
	t.Parallel()
	s := start(t, "fault-off", scenario.Options{})
	pprof, metrics := s.pod().Address(6060), s.pod().Address(8080)
	for want, args := range map[string][]string{
		`pprof on port 8080 .* 404 Not Found.*PprofBindAddress`: {"analyze", "--pprof-url", metrics},
		`metrics on port 6060 .* 404 Not Found.*--metrics-url`:  {"analyze", "--pprof-url", pprof, "--metrics-url", pprof},
		`--pprof-url is neither http nor https`:                 {"analyze", "--pprof-url", "ftp://" + pprof},
		`--log-file cannot be followed.*no such file`:           {"export", "--out", "x.churn", "--log-file", "absent.log"},
		`--log-file cannot be followed.*not a regular file`:     {"analyze", "--log-file", "."},
		`--metrics-url is empty`:                                {"analyze", "--metrics-url", ""},
		`--pprof-port is for a pod`:                             {"analyze", "--metrics-url", metrics, "--pprof-port", "6060"},
		`--pprof-url is for a live capture`:                     {"analyze", "--pprof-url", pprof, "--since", "1h"},
		`name only BEFORE`:                                      {"diff", "deploy/a", "deploy/b", "--pprof-url", pprof},
		`AFTER is missing`:                                      {"diff", "deploy/a"},
	} {
		c := churnctl(t, s.lab.Kubeconfig(), args...)
		if code := c.exitCode(); code != 1 {
			t.Errorf("%v: exit code %d", args, code)
		}
		expectText(t, strings.Join(args, " "), c.stderr.String(), want)
	}
}
