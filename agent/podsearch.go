package agent

import (
	"context"
	"fmt"
	"path"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/churnctl/churnctl/agent/internal/related"
	"github.com/churnctl/churnctl/agent/internal/target"
	"github.com/churnctl/churnctl/internal/kube"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// One client leads to at most this many workloads, and this many pods of each.
const (
	maxWorkloads = 3
	maxReplicas  = 3
)

// Client is somebody who keeps the API server busy, and whose pod is worth a profile.
type Client struct {
	// Description names it and what it does, as in "manager, which writes ConfigMap shop/settings".
	Description string
	// Users are its names in an audit log or in the API server's queues, if those tell.
	Users []string
	// IsNamed, if set, reports whether its field manager's name speaks for a program.
	IsNamed func(Program) bool

	// Object is one that it writes, if it writes. It uses one of Verbs, on Subresource.
	Object      *churnv1.ObjectRef
	Subresource string
	Verbs       []string
	// ByRights allows pods that only their right to that request speaks for.
	ByRights bool

	// isRefused says that nothing is known of it but that it lacks a right.
	isRefused bool
}

// Program is what the cluster's objects tell of a container that has not been contacted.
type Program struct {
	Target *churnv1.Target
	// Binary is the name of its command, and LeaseManagers are the field managers of the Leases that it holds.
	Binary        string
	LeaseManagers []string
}

// podSearch finds the pods behind clients. It lists each scope's pods once, and only when it needs them.
type podSearch struct {
	*live
	hints   target.Hints
	roles   *related.Round
	listed  map[kube.Scope][]*corev1.Pod
	sought  map[string]bool
	logTime time.Duration
}

func newPodSearch(l *live, c *choice) *podSearch {
	s := &podSearch{
		live: l, hints: c.hints, roles: related.NewRound(l.dynamic, l.redactor, discard),
		listed: map[kube.Scope][]*corev1.Pod{}, sought: map[string]bool{},
	}
	if l.surveys() {
		s.listed[l.scope] = c.running
	}
	return s
}

// evidence is what speaks for a pod's being a client, from the least telling.
type evidence int

const (
	noEvidence evidence = iota
	byWildcard
	byGrant
	byName
	byNameAndRight
	byLog
	byUser
)

var reasons = map[evidence]string{
	byWildcard:     "whose service account may do that",
	byGrant:        "whose service account may do that",
	byName:         "whose name fits",
	byNameAndRight: "whose name fits and whose service account may do that",
	byLog:          "whose log has such refusals",
	byUser:         "which has its service account",
}

type suspect struct {
	pod      *corev1.Pod
	evidence evidence
}

// podsOf returns the likeliest pods of a client that has not been sought before.
func (s *podSearch) podsOf(ctx context.Context, c Client) []suspect {
	key := fmt.Sprint(c.Description, c.ByRights)
	if s.sought[key] {
		return nil
	}
	s.sought[key] = true
	found := s.best(ctx, s.scope, c)
	// A namespace bounds a survey. Beside a name it only says where that object is, and its writer may run anywhere.
	if settled := len(found) > 0 && found[0].evidence >= byName; !settled && !s.surveys() && s.scope != "" {
		if anywhere := s.best(ctx, "", c); len(anywhere) > 0 {
			return anywhere
		}
	}
	return found
}

// best returns the pods of a scope with the most telling evidence.
func (s *podSearch) best(ctx context.Context, scope kube.Scope, c Client) (found []suspect) {
	workloads := s.workloadsIn(ctx, scope)
	weights := make([]evidence, len(workloads))
	most := byWildcard
	for i, replicas := range workloads {
		weights[i] = s.weigh(ctx, replicas[0], c)
		most = max(most, weights[i])
	}
	var chosen [][]*corev1.Pod
	for i, replicas := range workloads {
		switch {
		case weights[i] != most:
		case replicas[0].Namespace == c.Object.GetNamespace():
			chosen = slices.Insert(chosen, 0, replicas)
		default:
			chosen = append(chosen, replicas)
		}
	}
	for _, replicas := range chosen[:min(len(chosen), maxWorkloads)] {
		if len(s.hints.Held(replicas[0])) > 0 {
			replicas = replicas[:1] // The others stand by.
		}
		for _, pod := range replicas[:min(len(replicas), maxReplicas)] {
			found = append(found, suspect{pod, most})
		}
	}
	return found
}

// workloadsIn returns the running pods of each workload, its leader first.
func (s *podSearch) workloadsIn(ctx context.Context, scope kube.Scope) (workloads [][]*corev1.Pod) {
	pods, ok := s.listed[scope]
	if !ok {
		var err error
		if pods, err = kube.ListPods(ctx, s.typed, scope, labels.Everything(), isEligible); err != nil && ctx.Err() == nil {
			s.say("the writer's pod is not sought %s: %v", scope, err)
		}
		s.listed[scope] = pods
		if len(s.hints.Leases) == 0 {
			s.hints.Leases, _ = target.ReadLeases(ctx, s.typed, target.Namespaces(pods))
		}
	}
	index := map[string]int{}
	for _, pod := range pods {
		name := pod.Namespace + "/" + kube.WorkloadOf(pod).String()
		i, known := index[name]
		switch {
		case !known:
			index[name], workloads = len(workloads), append(workloads, []*corev1.Pod{pod})
		case len(s.hints.Held(pod)) > 0:
			workloads[i] = slices.Insert(workloads[i], 0, pod)
		default:
			workloads[i] = append(workloads[i], pod)
		}
	}
	return workloads
}

func (s *podSearch) weigh(ctx context.Context, pod *corev1.Pod, c Client) evidence {
	if slices.Contains(c.Users, kube.UserOf(pod)) {
		return byUser
	}
	if c.isRefused && s.logsRefusals(ctx, pod) {
		return byLog
	}
	named := c.IsNamed != nil && slices.ContainsFunc(s.programs(pod), c.IsNamed)
	if !named && !c.ByRights {
		return noEvidence
	}
	o := c.Object
	right := s.roles.Right(ctx, pod, related.Request{
		Verbs: c.Verbs, Group: o.GetGroup(), Resource: path.Join(o.GetResource(), c.Subresource),
		Namespace: o.GetNamespace(), Name: o.GetName(),
	})
	switch {
	case named && right > related.Unknown:
		return byNameAndRight
	case named && right == related.Unknown:
		return byName
	case right == related.Granted:
		return byGrant
	case right == related.Wildcard:
		return byWildcard
	}
	return noEvidence
}

func (s *podSearch) programs(pod *corev1.Pod) (programs []Program) {
	var managers []string
	for _, lease := range s.hints.Held(pod) {
		for _, entry := range lease.ManagedFields {
			managers = append(managers, entry.Manager)
		}
	}
	for _, t := range target.Of(pod, target.Overrides{}) {
		p := Program{Target: t.Proto(), LeaseManagers: managers}
		if command := t.Container.Command; len(command) > 0 {
			p.Binary = path.Base(command[0])
		}
		programs = append(programs, p)
	}
	return programs
}

// isEligible reports whether a pod may be captured without being asked for. It drops what no search reads.
func isEligible(pod *corev1.Pod) bool {
	pod.ManagedFields = nil
	return target.Running(pod) && !target.OptedOut(pod)
}
