package analysis

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/churnctl/churnctl/internal/extract/metrics"
	"github.com/churnctl/churnctl/internal/testutil/sim"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

func configMaps(objects int64) []*churnv1.Coverage_Resource {
	return []*churnv1.Coverage_Resource{{Resource: "configmaps", Kind: "ConfigMap", ObjectCount: objects}}
}

// caught returns the record of how often the samples found each user in a request for ConfigMaps.
func caught(server *sim.Pod, verb string, byUser map[string]float64) *churnv1.Record {
	counts := &churnv1.Metrics{}
	for user, n := range byUser {
		labels := map[string]string{"user": user, "verb": verb, "resource": "configmaps"}
		counts.Series = append(counts.Series, &churnv1.Metrics_Series{Name: metrics.CaughtRequests, Labels: labels, Value: n})
	}
	return &churnv1.Record{TimeUnixNano: server.Nanos(21), Target: server.Target, Signal: &churnv1.Record_Metrics{Metrics: counts}}
}

func TestTheAPIServersMetricsShowListsThatNoWatchDoes(t *testing.T) {
	for bytes, want := range map[float64]string{6e6: "list-storm", 6e3: "inconclusive"} {
		w := sim.New(t)
		w.Pod("api", "kube-apiserver", 0.5).
			Rate("apiserver_request_total", 3, "resource", "configmaps", "verb", "LIST").
			Rate("apiserver_response_sizes_sum", bytes, "resource", "configmaps", "verb", "LIST")
		r := analyse(t, slices.DeleteFunc(w.All(), func(r *churnv1.Record) bool { return r.GetProfile() != nil }))
		if answer(r) != want || len(r.Processes) > 0 {
			t.Errorf("at %g bytes a second: got %s, want %s and no process: %s", bytes, answer(r), want, r.Summary)
		}
	}
}

func TestAListerIsNamedByTheSamplesThatCatchIt(t *testing.T) {
	for name, c := range map[string]struct {
		lister, other float64
		objects       int64
		pod           string
	}{
		"it alone":       {lister: 9, other: 1, pod: "lister-0"},
		"one of several": {lister: 5, other: 4},
		"by chance":      {lister: 2},
		"in pages":       {lister: 9, objects: 50_000},
	} {
		w := sim.New(t)
		lister, other := w.Pod("lister", "python3", 0.01), w.Pod("other", "python3", 0.01)
		w.Pod("api", "kube-apiserver", 0.5).
			Rate("apiserver_request_total", 3, "resource", "configmaps", "verb", "LIST").
			Rate("apiserver_response_sizes_sum", 6e6, "resource", "configmaps", "verb", "LIST")
		w.Census = configMaps(c.objects)
		records := append(w.All(), caught(w.Pods[2], "LIST", map[string]float64{lister.User(): c.lister, other.User(): c.other}))
		r := analyse(t, slices.DeleteFunc(records, isFromPprof))
		if c.objects > 0 {
			if len(r.Findings) > 0 {
				t.Errorf("%s: %s", name, r.Summary)
			}
		} else if answer(r) != "list-storm" || r.Findings[0].Pod != c.pod || strings.Contains(r.Summary, lister.User()) != (c.pod != "") {
			t.Errorf("%s: want a list-storm in the pod %q, got %s: %+v", name, c.pod, r.Summary, r.Findings)
		}
	}
}

func TestRequestsThatChangeNothingAreFoundAtTheAPIServer(t *testing.T) {
	for name, c := range map[string]struct {
		verb, code, want     string
		catches, open, edits float64
		objects              int64
	}{
		"watches that end at once":       {verb: "WATCH", code: "200", open: 20, catches: 5, want: "list-storm"},
		"the watches of a large cluster": {verb: "WATCH", code: "200", open: 20_000, catches: 5, want: "healthy"},
		"gets of a few objects":          {verb: "GET", code: "200", objects: 10, catches: 5, want: "list-storm"},
		"gets that come with changes":    {verb: "GET", code: "200", objects: 10, catches: 5, edits: 10, want: "healthy"},
		"updates that change nothing":    {verb: "PUT", code: "200", objects: 10, catches: 5, want: "noop-writes"},
		"the same from nobody":           {verb: "PUT", code: "200", objects: 10, want: "inconclusive"},
		"a resync of many objects":       {verb: "PUT", code: "200", objects: 5000, catches: 5, want: "healthy"},
		"patches that are invalid":       {verb: "PATCH", code: "422", objects: 10, catches: 5, want: "error-retry"},
		"updates that conflict":          {verb: "PUT", code: "409", objects: 10, catches: 5, want: "conflict-storm"},
	} {
		w := sim.New(t)
		w.Census = configMaps(c.objects)
		w.Pod("op", "manager", 0.005).Reconciles("widget", "success", 0, 0)
		client := w.Pod("client", "python3", 0)
		server := w.Pod("api", "kube-apiserver", 0.5).
			Rate("apiserver_request_total", 40, "resource", "configmaps", "verb", c.verb, "code", c.code).
			Gauge("apiserver_longrunning_requests", c.open, "resource", "configmaps", "verb", "WATCH")
		if c.edits > 0 {
			w.Every(c.edits, func(i int, at float64) { w.Write(at, fmt.Sprint("Gadget/g", i), "pipeline", sim.Fields{"spec.n": i}) })
		}
		records := slices.DeleteFunc(w.All(), func(r *churnv1.Record) bool { return r.GetTarget() == client.Target || isFromPprof(r) })
		r := analyse(t, append(records, caught(server, c.verb, map[string]float64{client.User(): c.catches})))
		if answer(r) != c.want || len(r.Findings) > 0 && (r.Findings[0].Pod != "client-0" || !strings.Contains(r.Summary, client.User())) {
			t.Errorf("%s: got %s, want %s: %s", name, answer(r), c.want, r.Summary)
		}
	}
}

func TestRefusalsAtTheAPIServerAreTracedToTheClient(t *testing.T) {
	for _, c := range []struct {
		logs       bool
		catches    float64
		want, says string
	}{
		{logs: true, catches: 5, want: "error-retry", says: "is forbidden"},
		{catches: 5, want: "inconclusive", says: "refuses 50 requests a second"},
	} {
		w := sim.New(t)
		w.Pod("op", "manager", 0.005).Reconciles("widget", "success", 0, 0)
		server := w.Pod("api", "kube-apiserver", 0.5).Rate("apiserver_request_total", 0.1, "resource", "configmaps", "verb", "GET").
			Rate(metrics.Authorizations, 50, "result", "no-opinion")
		client := w.Pod("client", "python3", 0.1)
		if c.logs {
			w.Every(50, func(_ int, at float64) { client.Log(at, churnv1.LogLine_KIND_ERROR, "", forbidden) })
		}
		r := analyse(t, append(slices.DeleteFunc(w.All(), isFromPprof), caught(server, "WATCH", map[string]float64{client.User(): c.catches})))
		if answer(r) != c.want || !strings.Contains(r.Summary, c.says) {
			t.Errorf("%+v: got %s: %s", c, answer(r), r.Summary)
		}
	}
}
