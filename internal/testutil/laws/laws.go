// Package laws holds what must be true of the analysis of any capture. The laws test the model, and not one case.
package laws

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/internal/testutil/sim"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// Case is a capture and the analysis under test.
type Case struct {
	testing.TB
	Analyze func(testing.TB, []*churnv1.Record) *report.Report
	Records []*churnv1.Record
	// Report is that of the records as they are.
	Report *report.Report
}

// Check holds a capture to every law.
func Check(t testing.TB, analyze func(testing.TB, []*churnv1.Record) *report.Report, records []*churnv1.Record) {
	c := Case{t, analyze, records, analyze(t, records)}
	c.booksAddUp()
	c.strangersChangeNothing()
	c.eachInstallHasItsFinding()
	c.lessDataIsOnlyLessSure()
	c.timeIsRelative()
	c.troubleIsNeverHealthy()
}

func (c Case) with(more ...*churnv1.Record) *report.Report {
	return c.Analyze(c.TB, slices.Concat(c.Records, more))
}

// findings lists what must stay the same: each finding's cause, pod and line, in any order.
func findings(r *report.Report) []string {
	var all []string
	for _, f := range r.Findings {
		said := f.Cause + " in " + f.Pod + " " + f.Fingerprint
		for _, frame := range f.RootCause {
			said += fmt.Sprint(":", frame.Line)
		}
		all = append(all, said)
	}
	slices.Sort(all)
	return all
}

func (c Case) booksAddUp() {
	for _, p := range c.Report.Processes {
		for _, controller := range p.Controllers {
			t := controller.Triggers
			shares := []float64{t.Outside, t.Self, t.Noise, t.Timer, t.Retry, t.Unexplained}
			if sum := t.Outside + t.Self + t.Noise + t.Timer + t.Retry + t.Unexplained; sum < 0.99999 || sum > 1.00001 || slices.Min(shares) < 0 {
				c.Errorf("the triggers of %s do not add up to 1: %+v", controller.Name, t)
			}
		}
		if p.WastedCores > p.Cores+0.001 || p.UnexplainedCores > p.Cores+0.001 {
			c.Errorf("%s uses %v cores, wastes %v and leaves %v unexplained", p.Pod, p.Cores, p.WastedCores, p.UnexplainedCores)
		}
	}
}

// strangersChangeNothing adds a healthy operator under load, leader locks and a heartbeat, all in another namespace.
func (c Case) strangersChangeNothing() {
	w := sim.New(c.TB)
	w.Namespace, w.Start, w.Seconds = "elsewhere", c.Report.Window.Start, c.Report.Window.End.Sub(c.Report.Window.Start).Seconds()
	p := w.Pod("courier", "courier", 0.01).Reconciles("parcel", "success", 3, 0.02).Requests("PUT", "200", 3)
	w.Every(3, func(i int, at float64) {
		parcel := fmt.Sprint("Parcel/", i%5)
		w.Write(at, parcel, "dispatch", sim.Fields{"spec.stop": 5000 + i})
		w.Write(at+0.02, parcel, "courier", sim.Fields{"status.stop": 5000 + i})
		p.Call(at+0.02, sim.Worker+"example.com/courier.(*ParcelReconciler).Reconcile:7"+sim.UpdateStatus)
		w.Write(at+0.01, fmt.Sprint("Invoice/", i), "billing", sim.Fields{"spec.total": i}).Type = churnv1.Change_TYPE_ADDED
	})
	w.Tick(2, func(_ int, at float64) {
		w.Write(at, "Sensor/door", "gateway", sim.Fields{"status.seen": w.Now(at)})
		for i := range 3 {
			w.RenewLock(at+0.6*float64(i), fmt.Sprint("lock-", i), "tenant")
		}
	})
	added := slices.DeleteFunc(w.All(), func(r *churnv1.Record) bool {
		return r.GetCoverage() != nil || r.GetObject().GetRef().GetKind() == "Widget"
	})
	if got, want := findings(c.with(added...)), findings(c.Report); !slices.Equal(got, want) {
		c.Errorf("with unrelated load the findings are %q, and were %q", got, want)
	}
}

// eachInstallHasItsFinding runs the same operator twice more, in namespaces of their own.
func (c Case) eachInstallHasItsFinding() {
	if len(c.Report.Findings) == 0 {
		return
	}
	first := c.Report.Findings[0]
	clusterScoped := slices.ContainsFunc(first.Objects, func(o report.Object) bool { return o.Namespace == "" })
	captured := slices.ContainsFunc(c.Report.Processes, func(p report.Process) bool { return p.Pod == first.Pod })
	// A cluster has one controller manager, and one of each cluster-scoped object.
	if !captured || clusterScoped || first.Namespace == "kube-system" {
		return
	}
	r := c.with(slices.Concat(install(c.Records, "2", 370*time.Millisecond), install(c.Records, "3", 810*time.Millisecond))...)
	for _, suffix := range []string{"", "-2", "-3"} {
		mine := slices.DeleteFunc(slices.Clone(r.Findings), func(f report.Finding) bool {
			return f.Namespace != first.Namespace+suffix || f.Pod != first.Pod || f.Cause != first.Cause
		})
		if len(mine) == 0 {
			c.Errorf("of three installs, the one in %s has no %s: %q", first.Namespace+suffix, first.Cause, findings(r))
		}
	}
	if len(r.Findings) > 3*len(c.Report.Findings) {
		c.Errorf("three installs have more than three times the findings of one: %q", findings(r))
	}
}

// vaguer holds, for a cause, the one that only names its symptom. That is all that less data may leave of it.
var vaguer = map[string]string{"error-retry": "failing-reconcile", "costly-reconcile": "backlog"}

func (c Case) lessDataIsOnlyLessSure() {
	start, end := c.Report.Window.Start.UnixNano(), c.Report.Window.End.UnixNano()
	lacks := func(is func(*churnv1.Record) bool) []*churnv1.Record {
		return slices.DeleteFunc(slices.Clone(c.Records), is)
	}
	for what, records := range map[string][]*churnv1.Record{
		"the audit log":                  lacks(func(r *churnv1.Record) bool { return r.GetAudit() != nil }),
		"traces":                         lacks(func(r *churnv1.Record) bool { return r.GetTrace() != nil }),
		"pprof":                          lacks(func(r *churnv1.Record) bool { return r.GetTrace() != nil || r.GetProfile() != nil }),
		"metrics":                        lacks(func(r *churnv1.Record) bool { return r.GetMetrics() != nil }),
		"logs":                           lacks(func(r *churnv1.Record) bool { return r.GetLogs() != nil }),
		"the watch":                      lacks(func(r *churnv1.Record) bool { return r.GetChange() != nil || r.GetCoverage() != nil }),
		"metrics and logs":               lacks(func(r *churnv1.Record) bool { return r.GetMetrics() != nil || r.GetLogs() != nil }),
		"the watch of all kinds but one": onlyKind(c.Records, c.Report),
		"the watch's second half":        withGap(c.Records, (start+end)/2, end),
		"the watch, but for a tenth":     withGap(c.Records, start+(end-start)/10, end),
	} {
		if len(records) == len(c.Records) && !strings.Contains(what, "watch") {
			continue
		}
		r := c.Analyze(c.TB, records)
		if r.Verdict == report.Healthy && c.Report.Verdict != report.Healthy {
			c.Errorf("without %s it is healthy, and was %s: %s", what, c.Report.Verdict, r.Summary)
		}
		for _, f := range r.Findings {
			if !slices.ContainsFunc(c.Report.Findings, func(was report.Finding) bool { return isLessSure(f, was) }) {
				c.Errorf("without %s there is a new finding, %s in %q: %s", what, f.Cause, f.Pod, f.Summary)
			}
		}
	}
}

// isLessSure reports whether a finding says what another does, or a part of it.
func isLessSure(f, was report.Finding) bool {
	isResult := slices.ContainsFunc(was.Evidence, func(line string) bool {
		return strings.HasPrefix(line, "a result") && strings.Contains(line, ", "+f.Cause+": ")
	})
	samePod := f.Pod == "" || f.Pod == was.Pod
	return samePod && (f.Cause == was.Cause || f.Cause == vaguer[was.Cause]) || isResult
}

func (c Case) timeIsRelative() {
	r := c.Analyze(c.TB, shifted(c.Records, 5*time.Hour+1234*time.Millisecond))
	if got, want := findings(r), findings(c.Report); !slices.Equal(got, want) || r.Verdict != c.Report.Verdict {
		c.Errorf("five hours later it is %s with %q, and was %s with %q", r.Verdict, got, c.Report.Verdict, want)
	}
}

// troubleIsNeverHealthy gives the process a controller that mostly fails, or one that cannot keep up, or kills it halfway.
func (c Case) troubleIsNeverHealthy() {
	i := slices.IndexFunc(c.Records, func(r *churnv1.Record) bool { return r.GetTarget().GetPod() != "" && r.GetStatus() == nil })
	if i < 0 {
		return
	}
	target := c.Records[i].GetTarget()
	for what, records := range map[string][]*churnv1.Record{
		"mostly fails": withMetrics(c, target, func(seconds float64) []*churnv1.Metrics_Series {
			return []*churnv1.Metrics_Series{reconciles("error", 9*seconds), reconciles("success", seconds)}
		}),
		"cannot keep up": withMetrics(c, target, func(seconds float64) []*churnv1.Metrics_Series {
			return []*churnv1.Metrics_Series{
				reconciles("success", 2*seconds),
				{Name: "controller_runtime_reconcile_time_seconds_sum", Labels: map[string]string{"controller": troubled}, Value: seconds},
				{Name: "workqueue_depth", Labels: map[string]string{"name": troubled}, Value: 7200 - 2*seconds},
			}
		}),
		"is killed halfway": killed(c, target),
	} {
		if r := c.Analyze(c.TB, records); r.Verdict == report.Healthy {
			c.Errorf("a process that %s is healthy: %s", what, r.Summary)
		}
	}
}
