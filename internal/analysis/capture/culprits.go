package capture

import (
	"cmp"
	"slices"
	"strings"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// WorkloadOrPod names an operator: by its workload, or as "Pod/NAME" if its pod has none.
func WorkloadOrPod(workload, pod string) string { return cmp.Or(workload, "Pod/"+pod) }

// CulpritOf returns the workload that causes an incident, and whether that is known.
func CulpritOf(in *churnv1.Incident) (Focus, bool) {
	known := in.GetWorkload() != "" || in.GetPod() != ""
	return Focus{Namespace: in.GetNamespace(), Workload: WorkloadOrPod(in.GetWorkload(), in.GetPod())}, known
}

// OtherCulprits returns the workloads that cause incidents, but for f's.
//
// Seen alone, an operator can pass for the writer of another's loop, since most are
// called "manager". So a finding about one stands only in a capture that has these too.
func (f Focus) OtherCulprits(incidents []*churnv1.Incident) (others []Focus) {
	for _, in := range incidents {
		if other, known := CulpritOf(in); known && other != f && !slices.Contains(others, other) {
			others = append(others, other)
		}
	}
	return others
}

// Include adds workloads to those that a query names.
func Include(req *churnv1.QueryRequest, workloads ...Focus) {
	for _, w := range workloads {
		if w.Namespace != req.GetNamespace() {
			req.Namespace = ""
		}
		req.Workloads = append(req.Workloads, w.Workload)
		if pod, ok := strings.CutPrefix(w.Workload, "Pod/"); ok {
			req.Pods = append(req.Pods, pod)
		}
	}
}
