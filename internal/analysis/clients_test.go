package analysis

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/churnctl/churnctl/internal/testutil/sim"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// auditLog gathers the requests of made-up clients.
type auditLog struct {
	*sim.World
	records []*churnv1.Record
}

func (l *auditLog) send(at float64, user, verb, object string, code int32, version int) {
	resource, name, _ := strings.Cut(object, "/")
	l.records = append(l.records, l.Audited(at, &churnv1.AuditEvent{
		User: user, UserAgent: user + "/v1", Verb: verb, Code: code, ResourceVersion: fmt.Sprint(version),
		Object: &churnv1.ObjectRef{Resource: resource, Namespace: "shop", Name: name},
	}))
}

func (l *auditLog) replace(at float64) {
	l.send(at, "op", "delete", "secrets/link", 200, 0)
	l.send(at+0.02, "op", "create", "secrets/link", 201, 0)
}

func TestAnAuditLogAlone(t *testing.T) {
	for _, c := range []struct {
		name, want string
		rate       float64
		each       func(l *auditLog, i int, at float64)
	}{
		{"most updates conflict", "conflict-storm", 5, func(l *auditLog, i int, at float64) {
			l.send(at, "op", "update", "widgets/a", []int32{200, 409, 409, 409}[i%4], i)
		}},
		{"some updates of many objects conflict", "inconclusive", 20, func(l *auditLog, i int, at float64) {
			l.send(at, "op", "update", fmt.Sprint("widgets/w", i%200), []int32{200, 200, 409}[i%3], i)
		}},
		{"one write is refused for ever", "error-retry", 5, func(l *auditLog, i int, at float64) {
			l.send(at, "op", "patch", "widgets/a", 403, i)
		}},
		{"updates change nothing", "noop-writes", 10, func(l *auditLog, _ int, at float64) {
			l.send(at, "op", "update", "widgets/a", 200, 7)
		}},
		{"such updates come with others that take effect", "inconclusive", 10, func(l *auditLog, i int, at float64) {
			l.send(at, "op", "update", "widgets/a", 200, 7)
			l.send(at, "op", "update", "configmaps/b", 200, i)
		}},
		{"one name is made again and again", "recreate-loop", 2, func(l *auditLog, _ int, at float64) { l.replace(at) }},
		{"it is made again for each edit", "inconclusive", 2, func(l *auditLog, i int, at float64) {
			l.send(at, "pipeline", "patch", "widgets/a", 200, i)
			l.replace(at + 0.05)
		}},
		{"a client lists all the time", "list-storm", 3, func(l *auditLog, _ int, at float64) {
			l.send(at, "exporter", "list", "configmaps/", 200, 0)
		}},
		{"the pages of one list", "inconclusive", 20, func(l *auditLog, _ int, at float64) {
			if at < 5 {
				l.send(at, "backup", "list", "configmaps/", 200, 0)
			}
		}},
		{"the pages of a list that takes long", "inconclusive", 5, func(l *auditLog, i int, at float64) {
			l.send(at, "backup", "list", "configmaps/", 200, 0)
			l.records[i].GetAudit().Continued = i > 0
		}},
		{"each list has a selector of its own", "inconclusive", 5, func(l *auditLog, i int, at float64) {
			l.send(at, "backup", "list", "pods/", 200, 0)
			l.records[i].GetAudit().Selector = fmt.Sprint("app=", i%50)
		}},
		{"many pods share an account", "inconclusive", 30, func(l *auditLog, i int, at float64) {
			l.send(at, "daemon", "get", "configmaps/settings", 200, 0)
			l.records[i].GetAudit().Address = fmt.Sprint("10.0.0.", i%200)
		}},
		{"all have the same selector", "list-storm", 5, func(l *auditLog, i int, at float64) {
			l.send(at, "exporter", "list", "pods/", 200, 0)
			l.records[i].GetAudit().Selector = "app=web"
		}},
		{"autoscalers poll the pods' metrics", "inconclusive", 5, func(l *auditLog, i int, at float64) {
			l.send(at, "autoscaler", "list", "pods/", 200, 0)
			l.records[i].GetAudit().GetObject().Group = "metrics.k8s.io"
		}},
		{"requests go through a proxy", "inconclusive", 20, func(l *auditLog, i int, at float64) {
			l.send(at, "browser", "get", "services/web", 200, 0)
			l.records[i].GetAudit().Subresource = "proxy"
		}},
		{"a list is forbidden for ever", "error-retry", 5, func(l *auditLog, _ int, at float64) { l.send(at, "op", "list", "secrets/", 403, 0) }},
		{"lists come too fast to be served", "list-storm", 5, func(l *auditLog, _ int, at float64) { l.send(at, "op", "list", "secrets/", 429, 0) }},
		{"a list for each real change", "inconclusive", 3, func(l *auditLog, i int, at float64) {
			l.send(at, "op", "list", "pods/", 200, 0)
			l.send(at, "op", "update", fmt.Sprint("widgets/w", i), 200, i)
		}},
	} {
		l := &auditLog{World: sim.New(t)}
		l.Every(c.rate, func(i int, at float64) { c.each(l, i, at) })
		if r := analyse(t, l.records); answer(r) != c.want || len(r.Clients) == 0 {
			t.Errorf("%s: got %s with %d clients, want %s: %s", c.name, answer(r), len(r.Clients), c.want, r.Summary)
		}
	}
}

func TestClientsAreRankedByBothWitnesses(t *testing.T) {
	l := &auditLog{World: sim.New(t)}
	l.Tick(0.5, func(i int, at float64) {
		l.Write(at, "ConfigMap/a", "pipeline", sim.Fields{"data.text": fmt.Sprint(i, strings.Repeat("x", 10000))})
		l.send(at, "pipeline", "update", "configmaps/a", 200, i)
	})
	l.Tick(0.2, func(i int, at float64) { l.send(at, "reader", "get", fmt.Sprint("pods/p", i), 200, 0) })
	clients := analyse(t, slices.Concat(l.All(), l.records)).Clients
	if len(clients) != 2 || clients[0].User != "reader" || clients[0].WritesPerSecond != 0 {
		t.Fatalf("got %+v, want the reader and then the pipeline", clients)
	}
	if c := clients[1]; c.User != "pipeline" || math.Abs(c.ChangesPerSecond-2) > 0.1 || math.Abs(c.BytesPerSecond-20000) > 2000 {
		t.Errorf("got %+v, want two changes of 10 kB a second", c)
	}
}

func isFromPprof(r *churnv1.Record) bool { return r.GetProfile() != nil || r.GetTrace() != nil }

func TestAuditedWritesOfAPodWithoutSignalsAreNotTakenForNoOps(t *testing.T) {
	for name, from := range map[string]float64{"before the watch": -60, "during it": 0} {
		l := &auditLog{World: sim.New(t)}
		p := l.Pod("syncer", "python3", 0)
		l.Every(15, func(_ int, at float64) {
			l.Write(at, "Widget/a", "mystery", sim.Fields{"status.parts": shuffled(l.World)})
			l.records = append(l.records, l.Audited(from+at, &churnv1.AuditEvent{
				User: p.User(), UserAgent: "mystery/1", Verb: "patch", Subresource: "status", Code: 200,
				Object: &churnv1.ObjectRef{Resource: "widgets", Namespace: "shop", Name: "a"},
			}))
		})
		records := slices.DeleteFunc(l.All(), func(r *churnv1.Record) bool { return r.GetTarget() != nil })
		records = append(records, &churnv1.Record{Target: p.Target, Signal: &churnv1.Record_Status{Status: &churnv1.TargetStatus{}}})
		r := analyse(t, append(records, l.records...))
		if len(r.Findings) != 1 || answer(r) != "unstable-order" || r.Findings[0].Pod != "syncer-0" {
			t.Errorf("%s: got %+v", name, r.Findings)
		}
	}
}

func TestFailuresThatKeptTheirPaceNeedNoWatch(t *testing.T) {
	for name, c := range map[string]struct {
		age, earlier float64
		want         string
	}{
		"for hours":           {7200, 25 * 7200, "error-retry"},
		"since a minute ago":  {60, 25 * 60, "failing-reconcile"},
		"after hours of calm": {7200, 500, "failing-reconcile"},
	} {
		w := sim.New(t)
		w.Pod("op", "manager", 0.3).Aged(c.age).
			Metric("controller_runtime_reconcile_total", func(at float64) float64 { return c.earlier + 25*at }, "controller", "widget", "result", "error")
		r := analyse(t, slices.DeleteFunc(w.All(), func(r *churnv1.Record) bool { return r.GetMetrics() == nil }))
		if answer(r) != c.want {
			t.Errorf("%s: got %s, want %s", name, answer(r), c.want)
		}
	}
}

func TestAnAuditLogTellsRefusalsFirstAndRanksObjects(t *testing.T) {
	l := &auditLog{World: sim.New(t)}
	l.Tick(0.2, func(i int, at float64) { l.send(at, "pipeline", "update", "widgets/a", 200, i) })
	l.Tick(8, func(_ int, at float64) { l.send(at, "op", "list", "gadgets/", 403, 0) })
	r := analyse(t, l.records)
	if want := "op sent 4 list requests for gadgets"; !strings.HasPrefix(r.Summary, want) || !strings.Contains(r.Summary, "4 were refused") {
		t.Errorf("got %q, want the refusals first", r.Summary)
	}
	if len(r.Churn) != 1 || r.Churn[0].Name != "a" || math.Abs(r.Churn[0].RequestsPerSecond-5) > 0.2 {
		t.Errorf("got %+v, want the widget at five requests a second", r.Churn)
	}
}
