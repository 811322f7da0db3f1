package mask

import (
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/report"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// rewriter masks the records of one capture.
type rewriter struct {
	anonymize bool
	reveal    Reveal
	scope     *scope
	profiles  *profiles
	standIns  *standIns
	ranks     ranks

	// These may be shown as they are: names of objects, field managers, images, map keys and list items
	// in the findings' paths, kinds with their groups and resources, and controllers.
	kept, managers, images, fields, types, controllers set
	// words are those that the kept strings give away, in lower case.
	words set
	// These hold all that the capture has, kept or not.
	names, namespaces, uids set
	// captured holds the pods of all processes, the bystanders' too.
	captured map[objectKey]bool

	// revealed holds the fields of reveal that were met.
	revealed set
	// texts spares the work for a message that comes again.
	texts map[string]string
}

func newRewriter(o Options, r *report.Report, records []*churnv1.Record, decoded decodedProfiles, p *profiles) *rewriter {
	w := &rewriter{
		anonymize: o.Anonymize, reveal: o.Reveal, scope: scopeOf(r, records, o.ForDiff), profiles: p,
		kept: set{}, managers: set{}, images: set{}, fields: set{}, types: set{}, controllers: set{}, words: set{},
		names: set{}, namespaces: set{}, uids: set{}, revealed: set{}, texts: map[string]string{},
	}
	w.captured = map[objectKey]bool{}
	for _, p := range r.Processes {
		w.captured[objectKey{"Pod", p.Namespace, p.Pod}] = true
	}
	w.keepOperators(records, decoded)
	w.keepFindings(r.Findings)
	for _, record := range records {
		w.survey(record)
	}
	w.ranks.sort()
	if o.ForDiff {
		w.kept.add(w.namespaces.sorted()...)
	}
	for name := range w.types {
		w.words.add(wordsOf(name)...)
	}
	w.standIns = newStandIns(w.kept, w.managers, w.images, w.fields, w.controllers)
	// The operators' namespaces get the first labels, so that two anonymized exports of one can be compared.
	for _, p := range w.scope.operators {
		w.name(p.Namespace)
	}
	for _, name := range w.controllers.sorted() {
		w.words.add(wordsOf(w.withoutNames(name))...)
	}
	return w
}

// keepOperators keeps what a maintainer knows an operator by, even in an anonymized export.
func (w *rewriter) keepOperators(records []*churnv1.Record, decoded decodedProfiles) {
	for _, p := range w.scope.operators {
		_, workload, _ := strings.Cut(p.Workload, "/")
		w.kept.add(p.Pod, p.Container, workload, p.ImageDigest)
		w.images.add(p.Image)
		w.words.add(wordsOf(strings.Join([]string{p.Pod, p.Container, workload, p.Image}, " "))...)
	}
	for _, r := range records {
		if ref := r.GetObject().GetRef(); ref.GetKind() == "Pod" && w.isOperator(ref.GetNamespace(), ref.GetName()) {
			w.keepPod(r.GetObject())
		}
	}
	// The binary's name is also the operator's field manager. One profile of each pod tells it.
	seen := set{}
	for _, r := range records {
		t := r.GetTarget()
		id := path.Join(t.GetNamespace(), t.GetPod(), t.GetContainer()) + "/"
		if decoded[r] != nil && !seen[id] && w.isOperator(t.GetNamespace(), t.GetPod()) {
			seen.add(id)
			w.words.add(wordsOf(programOf(decoded[r].File))...)
		}
	}
}

func (w *rewriter) isOperator(namespace, pod string) bool {
	return slices.ContainsFunc(w.scope.operators, func(p report.Process) bool {
		return p.Namespace == namespace && p.Pod == pod
	})
}

// keepPod keeps the name of the operator's program, and that of its service account.
func (w *rewriter) keepPod(o *churnv1.Object) {
	var pod struct {
		Spec struct {
			ServiceAccountName         string
			Containers, InitContainers []struct {
				Name    string
				Command []string
			}
		}
	}
	_ = json.Unmarshal(o.GetJson(), &pod) // What cannot be read is not kept.
	for _, c := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
		if len(c.Command) > 0 && w.kept[c.Name] {
			w.words.add(wordsOf(programOf(c.Command[0]))...)
		}
	}
	if !w.anonymize {
		w.kept.add(pod.Spec.ServiceAccountName)
	}
}

func (w *rewriter) keepFindings(findings []report.Finding) {
	for _, f := range findings {
		w.controllers.add(f.Controller)
		if f.Change != nil {
			w.keepPath(f.Change.Field)
		}
		for _, o := range f.Objects {
			w.keepKind(o.Kind)
			for _, field := range o.Fields {
				w.keepPath(field)
			}
			if !w.anonymize {
				w.keepWriters(o)
			}
		}
	}
	for _, field := range w.reveal.fields {
		w.fields.add(field.keys...)
	}
	if !w.anonymize {
		w.kept.add(w.scope.namespaces.sorted()...)
		for key := range w.scope.involved {
			w.kept.add(key.name)
		}
	}
}

// keepWriters keeps managers and service accounts. A person's name is never kept.
func (w *rewriter) keepWriters(o report.Object) {
	w.managers.add(o.Writers...)
	for _, user := range o.Users {
		if _, account, ok := serviceAccount(user); ok {
			w.kept.add(account)
		}
	}
}

func (w *rewriter) keepPath(path string) {
	steps, _ := parsePath(path)
	for _, s := range steps {
		if !s.isItem {
			w.fields.add(s.key)
		} else if !w.anonymize {
			w.fields.add(s.item)
		}
	}
}

// keepKind keeps a kind, and the usual spellings of its resource.
func (w *rewriter) keepKind(kind string) {
	if typeShape.MatchString(kind) && !w.types[kind] {
		w.types.add(spellings(kind)...)
	}
}

func (w *rewriter) keepType(kind string, others ...string) {
	w.keepKind(kind)
	for _, name := range others {
		if !w.types[name] && typeShape.MatchString(name) {
			w.types.add(name)
		}
	}
}

func (w *rewriter) survey(r *churnv1.Record) {
	w.noteName(r.GetTarget().GetNamespace(), r.GetTarget().GetPod())
	w.noteRef(r.GetAudit().GetObject())
	w.noteRef(r.GetSubject())
	if c := r.GetChange(); c != nil {
		w.surveyChange(c)
	}
	if o := r.GetObject(); o != nil {
		w.surveyObject(o)
	}
	for _, line := range r.GetLogs().GetLines() {
		w.noteName(line.GetNamespace(), line.GetName())
		// A logger's "kind" may hold any word.
		if enumShape.MatchString(line.GetObjectKind()) {
			w.keepKind(line.GetObjectKind())
		}
	}
	for _, s := range r.GetMetrics().GetSeries() {
		w.controllers.add(controllerOf(s))
	}
	w.namespaces.add(r.GetCoverage().GetNamespaces()...)
	for _, resource := range slices.Concat(r.GetCoverage().GetWatched(), r.GetCoverage().GetUnwatched()) {
		w.keepType(resource.GetKind(), resource.GetGroup(), resource.GetResource())
	}
	w.namespaces.add(r.GetGap().GetNamespace())
	w.keepType("", r.GetGap().GetGroup(), r.GetGap().GetResource())
}

func (w *rewriter) noteName(namespace, name string) {
	w.names.add(namespace, name)
	w.namespaces.add(namespace)
}

func (w *rewriter) noteRef(ref *churnv1.ObjectRef) {
	w.noteName(ref.GetNamespace(), ref.GetName())
	w.keepType(ref.GetKind(), ref.GetGroup(), ref.GetResource())
	w.uids.add(ref.GetUid())
	if ref.GetKind() == "Namespace" {
		w.namespaces.add(ref.GetName())
	}
}

func (w *rewriter) surveyChange(c *churnv1.Change) {
	w.noteRef(c.GetObject())
	for _, owner := range c.GetOwners() {
		w.noteRef(owner)
	}
	for _, f := range c.GetFields() {
		w.ranks.note(f.GetBefore().GetText())
		w.ranks.note(f.GetAfter().GetText())
	}
	if w.scope.involves(c.GetObject()) && !w.anonymize {
		for _, m := range c.GetManagers() {
			w.managers.add(m.GetName())
		}
	}
}

var totalInJSON = regexp.MustCompile(`(?i)total\w*":-?[\d.]+`)

func (w *rewriter) surveyObject(o *churnv1.Object) {
	ref, meta := o.GetRef(), metadataOf(o)
	w.noteRef(ref)
	for _, owner := range meta.OwnerReferences {
		group, _, _ := strings.Cut(owner.APIVersion, "/")
		w.noteRef(&churnv1.ObjectRef{Group: group, Kind: owner.Kind, Name: owner.Name, Uid: string(owner.UID)})
	}
	for _, total := range totalInJSON.FindAll(o.GetJson(), -1) {
		w.ranks.note(string(total))
	}
	switch {
	case w.anonymize:
	case w.scope.involves(ref):
		for _, m := range meta.ManagedFields {
			w.managers.add(m.Manager)
		}
	case w.scope.isContext(ref):
		w.keepMentioned(o)
	}
}

// keepMentioned keeps the name of a piece of context, such as a LimitRange or a webhook, if a finding cites it.
func (w *rewriter) keepMentioned(o *churnv1.Object) {
	var configuration struct{ Webhooks []struct{ Name string } }
	_ = json.Unmarshal(o.GetJson(), &configuration) // Other kinds have no webhooks.
	names := []string{o.GetRef().GetName()}
	for _, hook := range configuration.Webhooks {
		names = append(names, hook.Name)
	}
	for _, name := range names {
		if w.scope.mentioned[name] {
			w.kept.add(name)
		}
	}
}
