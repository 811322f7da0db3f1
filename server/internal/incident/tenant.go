package incident

import (
	"cmp"
	"maps"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/summary"
	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/internal/report/phrase"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// A finding with a culprit belongs to the culprit's namespace, which is part of
// its fingerprint. One without has the same fingerprint wherever the fault
// occurs, and may join the objects of several tenants. This file divides it.

// member is an object of a loop, with the times of its first and last change, or zeros.
type member struct {
	report.Object
	first, last int64
}

// weight is the member's part in the loop's rates.
func (m *member) weight() float64 { return float64(max(m.Changes, 1)) }

// divide turns a finding into the observations of its incidents. Without a culprit
// that is one for each namespace, unless an open incident knows the culprit.
func (m *Monitor) divide(x *examination, whole observation) []observation {
	w := x.window
	if whole.finding.Pod != "" || whole.finding.Namespace != "" {
		return []observation{whole}
	}
	members := x.members(whole.finding)
	if len(members) == 0 {
		return []observation{w.book.place(whole, "")}
	}
	byNamespace, total := map[string][]*member{}, 0.0
	for _, o := range members {
		byNamespace[o.Namespace], total = append(byNamespace[o.Namespace], o), total+o.weight()
	}
	part := func(own []*member) observation {
		if len(own) == len(members) {
			return whole
		}
		return m.narrow(w, whole, own, total)
	}
	var observations []observation
	culprits, byCulprit := map[string]*churnv1.Incident{}, map[string][]*member{}
	for _, namespace := range slices.Sorted(maps.Keys(byNamespace)) {
		own := byNamespace[namespace]
		s := part(own)
		if in := w.book.culprit(s); in != nil {
			key := in.GetFingerprint()
			culprits[key], byCulprit[key] = in, append(byCulprit[key], own...)
			continue
		}
		if len(byNamespace) > 1 {
			s.onlyNamespace = namespace
		}
		observations = append(observations, w.book.place(s, namespace))
	}
	for _, key := range slices.Sorted(maps.Keys(culprits)) {
		observations = append(observations, attribute(part(byCulprit[key]), culprits[key]))
	}
	return observations
}

// narrow returns the part of an observation that some of its members make.
func (m *Monitor) narrow(w window, s observation, own []*member, totalWeight float64) observation {
	f := *s.finding
	f.Objects, f.MoreObjects = nil, 0
	var share float64
	var first, last int64
	for _, o := range own {
		f.Objects, share = append(f.Objects, o.Object), share+o.weight()/totalWeight
		if o.first != 0 {
			first, last = min(cmp.Or(first, o.first), o.first), max(last, o.last)
		}
	}
	f.Cores, f.PassesPerSecond, f.ChangesPerSecond = share*f.Cores, share*f.PassesPerSecond, share*f.ChangesPerSecond
	// The finding's own summary counts and names the objects of every namespace.
	f.Summary = "The loop is on " + phrase.Trigger(f) + "."
	if s.finding = &f; first != 0 {
		s.start, s.end = first, min(last, s.end)
		s.start, s.lasting = min(s.start, s.end), m.lasts(w, s.end)
	}
	return s
}

// members returns a finding's objects. If they may lie in several namespaces, it
// takes their times from the summary, and finds those that the report had no room for.
func (x *examination) members(f *report.Finding) []*member {
	var listed []*member
	known := map[objectKey]*member{}
	for _, other := range x.report.Findings {
		for _, o := range other.Objects {
			known[keyOf(o)] = &member{}
		}
	}
	for _, o := range f.Objects {
		listed = append(listed, &member{Object: o})
		known[keyOf(o)] = listed[len(listed)-1]
	}
	elsewhere := func(o report.Object) bool { return o.Namespace != f.Objects[0].Namespace }
	if f.MoreObjects == 0 && !slices.ContainsFunc(f.Objects, elsewhere) {
		return listed
	}
	if x.changes == nil {
		x.changes = x.capture.Summarize()
	}
	var unlisted []*member
	for key, changed := range x.changes {
		o := known[objectKey(key)]
		for i := 0; o == nil && i < len(f.Objects); i++ {
			if model := f.Objects[i]; model.Kind == key.Kind && resembling(changed, model) > 0 {
				o = &member{Object: report.Object{
					APIVersion: model.APIVersion, Kind: key.Kind, Namespace: key.Namespace, Name: key.Name,
					Fields: model.Fields, Writers: model.Writers, Changes: resembling(changed, model),
				}}
				unlisted = append(unlisted, o)
			}
		}
		if o != nil {
			o.first, o.last = changed.First, changed.Last
		}
	}
	slices.SortFunc(unlisted, func(a, b *member) int {
		return cmp.Or(cmp.Compare(b.Changes, a.Changes), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return append(listed, unlisted[:min(len(unlisted), f.MoreObjects)]...)
}

// resembling counts an object's changes that are of the sort that put another in a finding.
func resembling(o *summary.Object, model report.Object) (count int) {
	byWriter := func(m *churnv1.Manager) bool { return slices.Contains(model.Writers, m.GetName()) }
	isListed := func(path string) bool { return slices.Contains(model.Fields, path) }
	for _, w := range o.Writes {
		isModified := w.Type == churnv1.Change_TYPE_MODIFIED
		if isModified && slices.ContainsFunc(w.Paths(), isListed) || !isModified && slices.ContainsFunc(w.Managers, byWriter) {
			count += w.Count
		}
	}
	return count
}

// place gives an observation without a culprit its namespace, and its incident's fingerprint there.
func (b *book) place(s observation, namespace string) observation {
	f := *s.finding
	f.Namespace = namespace
	// A fault that is first seen in one namespace alone keeps the finding's own fingerprint there.
	own, plain := qualified(f.Fingerprint, namespace), b.entries[f.Fingerprint]
	taken := plain != nil && plain.incident.GetNamespace() != namespace
	newInSeveral := plain == nil && s.onlyNamespace != ""
	if taken || b.entries[own] != nil || newInSeveral {
		f.Fingerprint = own
	}
	if source := qualified(f.Source, namespace); b.entries[source] != nil {
		f.Source = source
	}
	s.finding = &f
	return s
}

// qualified starts with the finding's fingerprint, so that a tenant's own report names their incident.
func qualified(fingerprint, namespace string) string {
	if namespace == "" {
		return fingerprint + ".cluster"
	}
	return fingerprint + "-" + namespace
}

// confine narrows a record of the evidence to the changes of one namespace, and reports whether any of it is left.
func confine(r *churnv1.Record, namespace string) bool {
	if c := r.GetCoverage(); c != nil {
		covered := len(c.GetNamespaces()) == 0 || slices.Contains(c.GetNamespaces(), namespace)
		c.Namespaces = []string{namespace}
		return covered
	}
	own := cmp.Or(cmp.Or(r.GetChange().GetObject(), r.GetAudit().GetObject()).GetNamespace(), r.GetSummary().GetNamespace())
	return own == "" || own == namespace
}
