// Package synth makes inputs of any size for the benchmarks. All but its traces
// are the same in every run.
package synth

import (
	"fmt"
	"time"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// Target returns one of a workload's pods.
func Target(workload, pod int) *churnv1.Target {
	name := fmt.Sprint("operator-", workload)
	return &churnv1.Target{
		Namespace: "operators", Pod: fmt.Sprintf("%s-777f7658b5-%05d", name, pod), Container: "manager",
		Workload: "Deployment/" + name, Node: "node-1", Image: "example.com/" + name + ":v1",
	}
}

// CPURecord wraps a CPU profile.
func CPURecord(t *churnv1.Target, at time.Time, pprof []byte) *churnv1.Record {
	return &churnv1.Record{TimeUnixNano: at.UnixNano(), Target: t, Signal: &churnv1.Record_Profile{
		Profile: &churnv1.Profile{Kind: churnv1.Profile_KIND_CPU, Source: churnv1.Profile_SOURCE_PPROF, Pprof: pprof},
	}}
}

// Metrics returns a scrape of a busy operator that has run for that long, at that many reconciles a second.
func Metrics(t *churnv1.Target, at time.Time, age time.Duration, rate float64) *churnv1.Record {
	reconciles := rate * age.Seconds()
	succeeded := map[string]string{"controller": "widget", "result": "success"}
	updated := map[string]string{"method": "PUT", "code": "200"}
	return &churnv1.Record{TimeUnixNano: at.UnixNano(), Target: t, Signal: &churnv1.Record_Metrics{Metrics: &churnv1.Metrics{
		Series: []*churnv1.Metrics_Series{
			{Name: "process_cpu_seconds_total", Value: age.Seconds() / 2},
			{Name: "controller_runtime_reconcile_total", Labels: succeeded, Value: reconciles},
			{Name: "rest_client_requests_total", Labels: updated, Value: reconciles},
		},
	}}}
}

// Change returns a write that moves only a time in a Widget's status.
func Change(name string, version int, at time.Time) *churnv1.Record {
	value := func(version int) *churnv1.Value {
		hash := uint64(version+1) * 0x9e3779b97f4a7c15
		text := start.Add(time.Duration(version) * time.Millisecond).Format(time.RFC3339Nano)
		return &churnv1.Value{Text: text, Hash: hash, UnorderedHash: hash, TimelessHash: 1}
	}
	return &churnv1.Record{TimeUnixNano: at.UnixNano(), Signal: &churnv1.Record_Change{Change: &churnv1.Change{
		Object: &churnv1.ObjectRef{Group: "example.com", Version: "v1", Kind: "Widget", Resource: "widgets", Namespace: "default", Name: name, Uid: "uid-" + name},
		Type:   churnv1.Change_TYPE_MODIFIED, Detail: churnv1.Change_DETAIL_FULL, ResourceVersion: fmt.Sprint(version), Generation: 1,
		Managers: []*churnv1.Manager{{Name: "manager", Subresource: "status", TimeUnix: at.Unix(), Stamped: true}},
		Fields: []*churnv1.FieldChange{{
			Path: "status.lastSyncTime", Op: churnv1.FieldChange_OP_REPLACE, Before: value(version - 1), After: value(version),
			ManagersBefore: []string{"manager"}, ManagersAfter: []string{"manager"},
		}},
	}}}
}
