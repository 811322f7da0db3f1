package sim

import (
	"github.com/churnctl/churnctl/internal/analysis/capture"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// Capture gathers the world's records, and any others, into the analysis's input.
func (w *World) Capture(others ...*churnv1.Record) *capture.Capture {
	b := capture.NewBuilder()
	for _, r := range append(w.All(), others...) {
		if err := b.Add(r); err != nil {
			w.t.Fatal(err)
		}
	}
	return b.Capture()
}

// Audited returns the record of a request in an audit log.
func (w *World) Audited(at float64, e *churnv1.AuditEvent) *churnv1.Record {
	return &churnv1.Record{TimeUnixNano: w.Nanos(at), Signal: &churnv1.Record_Audit{Audit: e}}
}

// User returns the pod's service account, as an audit log spells it.
func (p *Pod) User() string {
	return "system:serviceaccount:" + p.Target.GetNamespace() + ":" + p.Target.GetPod()
}
