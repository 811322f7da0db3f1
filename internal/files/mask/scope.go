package mask

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/churnctl/churnctl/internal/report"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// objectKey names an object. Its kind is empty where a log or an audit log did not tell.
type objectKey struct{ kind, namespace, name string }

func keyOf(ref *churnv1.ObjectRef) objectKey {
	return objectKey{ref.GetKind(), ref.GetNamespace(), ref.GetName()}
}

// scope is the part of a capture that an export is about.
type scope struct {
	// operators are the captured processes that may be named.
	operators []report.Process
	// involved holds the findings' objects, the operators' pods, and the owners of both.
	involved map[objectKey]bool
	// namespaces holds theirs, and mentioned the words in the findings' sentences.
	namespaces, mentioned set
}

// nameInProse is a word that could be an object's name.
var nameInProse = regexp.MustCompile(`[a-z0-9](?:[a-z0-9.-]*[a-z0-9])?`)

func scopeOf(r *report.Report, records []*churnv1.Record, allPods bool) *scope {
	s := &scope{involved: map[objectKey]bool{}, namespaces: set{}, mentioned: set{}}
	owners := ownersIn(records)
	accused := set{}
	for _, f := range r.Findings {
		accused.add(f.Namespace)
		sentences := slices.Concat(f.Evidence, f.Loop, f.Victims, []string{f.Summary, f.Fix, f.Mitigation})
		for _, sentence := range sentences {
			s.mentioned.add(nameInProse.FindAllString(sentence, -1)...)
		}
		for _, o := range f.Objects {
			key := objectKey{o.Kind, o.Namespace, o.Name}
			if o.Kind == strings.ToLower(o.Kind) {
				key.kind = "" // An audit log's resource.
			}
			s.involve(key, owners)
		}
	}
	for _, p := range processesIn(r) {
		// A must-gather has the logs of every pod in the cluster, and few of them have a part in the fault.
		isBystander := len(accused) > 0 && p.Namespace != "" && !accused[p.Namespace] && !s.mentioned[p.Pod]
		if isBystander && !allPods {
			continue
		}
		s.operators = append(s.operators, p)
		s.involve(objectKey{"Pod", p.Namespace, p.Pod}, owners)
		if kind, name, ok := strings.Cut(p.Workload, "/"); ok {
			s.involve(objectKey{kind, p.Namespace, name}, owners)
		}
	}
	return s
}

// processesIn adds to the captured processes the culprits that only an audit log names.
func processesIn(r *report.Report) []report.Process {
	all := slices.Clone(r.Processes)
	for _, f := range r.Findings {
		isCulprit := func(p report.Process) bool { return p.Namespace == f.Namespace && p.Pod == f.Pod }
		if f.Pod != "" && !slices.ContainsFunc(all, isCulprit) {
			all = append(all, report.Process{Namespace: f.Namespace, Pod: f.Pod, Workload: f.Workload})
		}
	}
	return all
}

func (s *scope) involve(key objectKey, owners map[objectKey][]objectKey) {
	s.namespaces.add(key.namespace)
	if key.name == "" || s.involved[key] {
		return
	}
	s.involved[key] = true
	for _, owner := range owners[key] {
		// A reference does not say whether its owner has a namespace.
		s.involve(owner, owners)
		s.involve(objectKey{kind: owner.kind, name: owner.name}, owners)
	}
}

func ownersIn(records []*churnv1.Record) map[objectKey][]objectKey {
	owners := map[objectKey][]objectKey{}
	add := func(child objectKey, kind, name string) {
		if owner := (objectKey{kind, child.namespace, name}); !slices.Contains(owners[child], owner) {
			owners[child] = append(owners[child], owner)
		}
	}
	for _, r := range records {
		for _, owner := range r.GetChange().GetOwners() {
			add(keyOf(r.GetChange().GetObject()), owner.GetKind(), owner.GetName())
		}
		for _, owner := range metadataOf(r.GetObject()).OwnerReferences {
			add(keyOf(r.GetObject().GetRef()), owner.Kind, owner.Name)
		}
	}
	return owners
}

// metadataOf reads as much as it can. o may be nil.
func metadataOf(o *churnv1.Object) metav1.ObjectMeta {
	var object struct{ Metadata metav1.ObjectMeta }
	if o != nil {
		_ = json.Unmarshal(o.GetJson(), &object) // What cannot be read is not involved, and so is masked.
	}
	return object.Metadata
}

func (s *scope) involves(ref *churnv1.ObjectRef) bool {
	return s.involved[keyOf(ref)] || s.involved[objectKey{namespace: ref.GetNamespace(), name: ref.GetName()}]
}

// contextKinds tell who leads, where a limit comes from and which webhooks a pod serves.
var contextKinds = setOf(`Lease Service LimitRange VerticalPodAutoscaler Subscription ClusterServiceVersion Deployment
	MutatingWebhookConfiguration ValidatingWebhookConfiguration`)

// isContext reports whether an object may explain an operator, without being involved itself.
func (s *scope) isContext(ref *churnv1.ObjectRef) bool {
	// A Lease may lie in any namespace.
	isNear := ref.GetNamespace() == "" || s.namespaces[ref.GetNamespace()] || ref.GetKind() == "Lease"
	return contextKinds[ref.GetKind()] && isNear
}
