package source

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/churnctl/churnctl/agent"
	"github.com/churnctl/churnctl/internal/analysis"
	"github.com/churnctl/churnctl/internal/analysis/capture"
	"github.com/churnctl/churnctl/internal/analysis/convention"
	"github.com/churnctl/churnctl/internal/analysis/inventory"
	"github.com/churnctl/churnctl/internal/kube"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// subjectRecords put the question into the capture, so that its bundle and its exports answer the same one.
func (s *Source) subjectRecords(cluster string) (records []*churnv1.Record) {
	for _, key := range s.subjects {
		ref := &churnv1.ObjectRef{Kind: key.Kind, Namespace: key.Namespace, Name: key.Name}
		records = append(records, &churnv1.Record{Cluster: cluster, Signal: &churnv1.Record_Subject{Subject: ref}})
	}
	return records
}

// findSubjects looks the named objects up, and adds them to the options.
func (s *Source) findSubjects(ctx context.Context, o *agent.CaptureOptions) (err error) {
	if len(s.objects) > 0 {
		if o.Objects, err = kube.Find(ctx, o.Config, kube.Scope(o.Namespace), s.objects); err != nil {
			return err
		}
	}
	s.subjects = nil
	for _, object := range o.Objects {
		if s.subjects = append(s.subjects, keyOfObject(object)); object.Absent {
			s.flags.env.Progress(fmt.Sprintf("there is no %s now; watching in case it comes and goes", keyOfObject(object)))
		}
	}
	for _, w := range s.workloads {
		s.subjects = append(s.subjects, inventory.Key{Kind: w.Kind, Namespace: o.Namespace, Name: w.Name})
	}
	if s.local.Given() {
		s.subjects = append(s.subjects, inventory.Key{Kind: "Pod", Name: agent.LocalProcess})
	}
	return nil
}

func keyOfObject(o kube.Object) inventory.Key {
	return inventory.Key{Kind: o.Kind, Namespace: o.Namespace, Name: o.Name}
}

func keyOfWorkload(t *churnv1.Target) inventory.Key {
	kind, name, _ := strings.Cut(t.GetWorkload(), "/")
	return inventory.Key{Kind: kind, Namespace: t.GetNamespace(), Name: name}
}

// checkAbsent fails if none of the named objects existed at any time.
func checkAbsent(o agent.CaptureOptions, records []*churnv1.Record) error {
	existed := func(object kube.Object) bool {
		return !object.Absent || slices.ContainsFunc(records, func(r *churnv1.Record) bool {
			return keyOfObject(object).Covers(inventory.KeyOf(r.GetChange().GetObject()))
		})
	}
	if len(o.Objects) == 0 || len(o.Workloads) > 0 || slices.ContainsFunc(o.Objects, existed) {
		return nil
	}
	first := o.Objects[0]
	return fmt.Errorf("there is no %s, and none was made during the capture: check the name with kubectl get %s %s",
		keyOfObject(first), kube.Scope(o.Namespace).Flag(), strings.ToLower(first.Kind))
}

// writers asks the analysis who keeps changing the subjects. It leaves the records as they are.
func (s *Source) writers(records []*churnv1.Record) []analysis.Writer {
	builder := capture.NewBuilder()
	for _, r := range records {
		if r.GetTarget() == nil {
			r = proto.CloneOf(r)
			r.Cluster = ""
			_ = builder.Add(r) // It refuses only a second cluster.
		}
	}
	c := builder.Capture()
	c.Subjects, c.Namespace = s.subjects, s.WholeNamespace()
	return analysis.Writers(c)
}

// clients describes the writers to the agent, which finds their pods.
func (s *Source) clients(records []*churnv1.Record) (clients []agent.Client) {
	for _, w := range s.writers(records) {
		act := "the writes to "
		switch w.Verbs[0] {
		case "create":
			act = "the creation of "
		case "delete":
			act = "the deletion of "
		}
		clients = append(clients, agent.Client{
			Description: act + inventory.KeyOf(w.Object).String() + " by " + cmp.Or(w.Manager, "an unnamed client"),
			Users:       w.Users, Object: w.Object, Subresource: w.Subresource, Verbs: w.Verbs,
			// A person's command has the rights of a person, which say nothing of any pod.
			ByRights: !convention.IsTool(w.Manager) && (w.Wanted || convention.IsLibraryName(w.Manager)),
			IsNamed: func(p agent.Program) bool {
				return w.IsNamedAfter(inventory.Pod{
					Workload:  keyOfWorkload(p.Target),
					Container: p.Target.GetContainer(), Image: p.Target.GetImage(), Binary: p.Binary, LeaseManagers: p.LeaseManagers,
				})
			},
		})
	}
	return clients
}

// dropReplicas leaves out the pods of a named workload that somebody keeps changing, unless they
// gave a profile or a controller's metrics. The question is then about the object, and they only run it.
func (s *Source) dropReplicas(records []*churnv1.Record) []*churnv1.Record {
	isQueue := func(series *churnv1.Metrics_Series) bool { return strings.Contains(series.GetName(), "workqueue_") }
	tells := map[inventory.Key]bool{}
	for _, r := range records {
		if key := keyOfWorkload(r.GetTarget()); slices.ContainsFunc(s.subjects, func(k inventory.Key) bool { return k.Covers(key) }) {
			tells[key] = tells[key] || r.GetProfile() != nil || slices.ContainsFunc(r.GetMetrics().GetSeries(), isQueue)
		}
	}
	if !slices.Contains(slices.Collect(maps.Values(tells)), false) {
		return records
	}
	for _, w := range s.writers(records) {
		key := inventory.KeyOf(w.Object)
		if told, named := tells[key]; named && !told {
			records = slices.DeleteFunc(records, func(r *churnv1.Record) bool { return keyOfWorkload(r.GetTarget()) == key })
		}
	}
	return records
}
