package synth

import (
	"fmt"
	"math/rand/v2"
	"time"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// Install returns the pod of one of many installs of the same operator.
func Install(n int) *churnv1.Target {
	target := Target(0, n)
	target.Namespace = fmt.Sprint("team-", n)
	return target
}

// WriteInstalls writes a bundle of about a minute in which that many installs of one operator loop at once.
// Each has its own namespace, pod and Widget. They share their code and their field manager's name.
func WriteInstalls(path string, installs int) error {
	const calls = 1100
	var records []*churnv1.Record
	var longest time.Duration
	program := NewProgram(0)
	for n := range installs {
		target := Install(n)
		trace, changes := statusLoop(rand.New(rand.NewPCG(uint64(n), 0)), calls)
		for _, r := range changes {
			widget := r.GetChange().GetObject()
			widget.Namespace, widget.Uid = target.GetNamespace(), fmt.Sprint("uid-widget-", n)
		}
		records = append(records, changes...)
		records = append(records, podRecord(target), traceRecord(target, trace))
		length := time.Duration(trace.GetDurationNano())
		for age := time.Duration(0); age < length; age += 10 * time.Second {
			at := start.Add(age)
			records = append(records, Metrics(target, at, age, calls/length.Seconds()))
			if age < 30*time.Second {
				records = append(records, CPURecord(target, at, program.Profile(at)))
			}
		}
		longest = max(longest, length)
	}
	return writeBundle(path, append(records, fullCoverage(longest)))
}

func podRecord(t *churnv1.Target) *churnv1.Record {
	ref := &churnv1.ObjectRef{
		Version: "v1", Kind: "Pod", Resource: "pods", Namespace: t.GetNamespace(), Name: t.GetPod(),
	}
	pod := fmt.Appendf(nil, `{"apiVersion":"v1","kind":"Pod","metadata":{"namespace":%q,"name":%q},`+
		`"spec":{"serviceAccountName":"operator","containers":[{"name":%q,"image":%q,"command":["/manager"]}]}}`,
		t.GetNamespace(), t.GetPod(), t.GetContainer(), t.GetImage())
	return &churnv1.Record{
		TimeUnixNano: start.UnixNano(), Signal: &churnv1.Record_Object{Object: &churnv1.Object{Ref: ref, Json: pod}},
	}
}
