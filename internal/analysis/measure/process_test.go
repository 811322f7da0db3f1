package measure_test

import (
	"math"
	"testing"

	"github.com/churnctl/churnctl/internal/analysis/capture"
	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/inventory"
	"github.com/churnctl/churnctl/internal/analysis/measure"
	"github.com/churnctl/churnctl/internal/testutil/sim"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

func measured(c *capture.Capture) *measure.Process {
	return measure.NewProcess(code.NewIndex(c.Stacks, nil), inventory.New(c.Objects), c, c.Processes[0])
}

func near(got, want float64) bool { return math.Abs(got-want) <= 0.03*want }

func TestCoresComeFromTheBestWitness(t *testing.T) {
	const cadvisor = "container_cpu_usage_seconds_total"
	for _, c := range []struct {
		name    string
		metrics map[string]float64
		// lag is how many seconds old cAdvisor's readings are.
		lag  int64
		want float64
	}{
		{"its own counter", map[string]float64{"process_cpu_seconds_total": 0.9, cadvisor: 0.7}, 0, 0.9},
		{"cAdvisor's counter", map[string]float64{cadvisor: 0.7}, 2, 0.7},
		{"the samples, if cAdvisor tells of an earlier time", map[string]float64{cadvisor: 0.7}, 25, 0.5},
		{"the samples", nil, 0, 0.5},
	} {
		w := sim.New(t)
		p := w.Pod("op", "manager", 0).Burns(sim.Reconcile(10), 0.5)
		p.Counters = nil
		for name, cores := range c.metrics {
			p.Rate(name, cores)
		}
		signals := w.Capture()
		for _, scrape := range signals.Processes[0].Metrics {
			for _, s := range scrape.V.GetSeries() {
				if s.GetName() == cadvisor {
					s.TimeUnixNano = scrape.At - c.lag*1e9
				}
			}
		}
		if got := measured(signals).Cores; !near(got.Min, c.want) {
			t.Errorf("%s: %+v cores, want %g", c.name, got, c.want)
		}
	}
}

func TestARestartedContainerIsMeasuredByItsBusiestLife(t *testing.T) {
	// Each counter is for a container that is replaced after 17 s.
	for name, counter := range map[string]struct{ before, after float64 }{
		"the successor waits for the Lease": {before: 1, after: 0.001},
		"the successor is the busy one":     {before: 0.001, after: 1},
	} {
		w := sim.New(t)
		w.Pod("op", "manager", 0).Metric("process_cpu_seconds_total", func(at float64) float64 {
			if at < 17 {
				return 100 + counter.before*at
			}
			return counter.after * (at - 17)
		})
		p := measured(w.Capture())
		if !p.Restarted || !near(p.Cores.Min, 1) || p.Life.Holds(w.Nanos(17)) {
			t.Errorf("%s: restarted is %t, with %g cores for %g s", name, p.Restarted, p.Cores.Min, p.Life.Seconds())
		}
	}
}

func TestTheStartTimeShowsARestartThatTheCounterHides(t *testing.T) {
	// The start time is worked out from the node's uptime, and may move by a second.
	for moved, want := range map[float64]bool{1: false, 600: true} {
		w := sim.New(t)
		w.Pod("op", "manager", 0.1).Metric("process_start_time_seconds", func(at float64) float64 {
			return 1.7e9 + moved*math.Floor(at/17)
		})
		if got := measured(w.Capture()).Restarted; got != want {
			t.Errorf("a start time that moves by %g s: restarted is %t", moved, got)
		}
	}
}

func TestPinned(t *testing.T) {
	for _, c := range []struct {
		name                      string
		cores, periods, throttled float64
		want                      bool
	}{
		{"stopped in nearly every period", 0.5, 10, 9, true},
		{"stopped now and then", 0.5, 10, 1, false},
		{"stopped in each of the few periods in which it runs", 0.05, 1, 1, false},
		{"at its limit, without cAdvisor", 0.49, 0, 0, true},
		{"under its limit", 0.2, 0, 0, false},
		{"over a limit that nothing enforces", 1, 0, 0, false},
	} {
		w := sim.New(t)
		p := w.Pod("op", "manager", c.cores)
		if p.Spec("manager", "{}", `{"cpu":"500m"}`); c.periods > 0 {
			p.Rate("container_cpu_cfs_periods_total", c.periods)
			p.Rate("container_cpu_cfs_throttled_periods_total", c.throttled)
		}
		if got := measured(w.Capture()).Pinned(); got != c.want {
			t.Errorf("%s: pinned is %t", c.name, got)
		}
	}
}

// updates returns an audit log of two updates a second, of which one is a dry run.
func updates(w *sim.World, user string, seconds float64) (log []*churnv1.Record) {
	object := &churnv1.ObjectRef{Resource: "widgets", Namespace: "shop", Name: "a"}
	for at := 0.0; at <= seconds; at += 0.5 {
		e := &churnv1.AuditEvent{User: user, Verb: "update", Object: object, Code: 200, DryRun: len(log)%2 == 0}
		log = append(log, w.Audited(at, e))
	}
	return log
}

func TestDryRunsAreNoWrites(t *testing.T) {
	for _, counted := range []bool{false, true} {
		w := sim.New(t)
		p := w.Pod("op", "manager", 0.1)
		if counted {
			// The trace shows the same dry runs as the audit log.
			const dryRun = " sigs.k8s.io/controller-runtime/pkg/client.(*namespacedClient).Update:1" +
				" sigs.k8s.io/controller-runtime/pkg/client.(*dryRunClient).Update:1"
			p.Requests("PUT", "200", 2)
			w.Tick(1, func(_ int, at float64) { p.Call(at, sim.Reconcile(9)+dryRun+sim.RestCall) })
		}
		c := w.Capture(updates(w, p.User(), 30)...)
		audit := measure.NewAudit(c.Audit)
		if got := measured(c).Traffic(audit); math.Abs(got.Updates.Min-1) > 0.05 || got.Writes != got.Updates {
			t.Errorf("with the client's counters %t: %+v, want one update a second", counted, got)
		}
		if got := audit.WriteRate("widgets"); got != 1 {
			t.Errorf("%g writes a second, want 1", got)
		}
	}
}

func TestAnAuditLogWitnessesOnlyItsTimeAndItsUsers(t *testing.T) {
	w := sim.New(t)
	user := w.Pod("op", "manager", 0.1).User()
	oldWatch := w.Audited(-600, &churnv1.AuditEvent{User: user, Verb: "watch", Code: 200})
	lastGet := w.Audited(30, &churnv1.AuditEvent{User: user, Verb: "get", Code: 200})
	for name, c := range map[string]struct {
		log  []*churnv1.Record
		want bool
	}{
		"all of its life":                     {updates(w, user, 30), true},
		"its first seconds":                   {updates(w, user, 5), false},
		"another user":                        {updates(w, "kubernetes-admin", 30), false},
		"a watch that began long before then": {[]*churnv1.Record{oldWatch, lastGet}, false},
	} {
		signals := w.Capture(c.log...)
		if got := measure.NewAudit(signals.Audit).Witnesses(measured(signals)); got != c.want {
			t.Errorf("%s: witnesses is %t", name, got)
		}
	}
}

func TestTrafficSortsRepliesByTheirStatus(t *testing.T) {
	w := sim.New(t)
	w.Pod("op", "manager", 0.1).Requests("GET", "200", 1).Requests("GET", "404", 2).Requests("PUT", "200", 4).
		Requests("POST", "201", 8).Requests("PUT", "409", 16).Requests("POST", "409", 32).Requests("POST", "403", 64)
	traffic := measured(w.Capture()).Traffic(measure.NewAudit(nil))
	got := [...]float64{
		traffic.Reads.Min, traffic.Updates.Min, traffic.Writes.Min, traffic.Conflicts.Min, traffic.Refusals.Min,
	}
	// "Not found" and "already exists" are answers, and no failures.
	if want := [...]float64{1 + 2, 4, 4 + 8, 16, 64}; got != want {
		t.Errorf("reads, updates, writes, conflicts and refusals are %v, want %v", got, want)
	}
}

func TestAuditedReadsOfAMissingObjectAreRequests(t *testing.T) {
	w := sim.New(t)
	get := &churnv1.AuditEvent{
		User: w.Pod("op", "manager", 0.1).User(), Verb: "get", Code: 404, Object: &churnv1.ObjectRef{Resource: "widgets", Name: "a"},
	}
	var log []*churnv1.Record
	w.Tick(0.1, func(_ int, at float64) { log = append(log, w.Audited(at, get)) })
	c := w.Capture(log...)
	if got := measured(c).Traffic(measure.NewAudit(c.Audit)); !near(got.Reads.Min, 10) || got.Refusals.Min != 0 {
		t.Errorf("%+v, want ten reads a second and no refusal", got)
	}
}
