package mask

import (
	"maps"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/report"
)

// Structure says what every export keeps, whatever the capture.
const Structure = "kinds, field paths, times, numbers, conditions, flag names, the structure of API errors, " +
	"and the names in the operator's code"

// anonymizedNote starts as the first release's did, so that either is recognised.
const (
	anonymizedStart = "Names and addresses were replaced"
	anonymizedNote  = anonymizedStart + ", but for the operator's own name and image"
)

func isAnonymizedNote(reason string) bool { return strings.HasPrefix(reason, anonymizedStart) }

func (w *rewriter) result(source *report.Report) Result {
	r := Result{Source: source, Managers: w.managers.sorted(), Images: w.images.sorted()}
	pods, objects, namespaces := set{}, set{}, set{}
	for _, p := range w.scope.operators {
		pods.add(p.Pod)
	}
	for key := range w.scope.involved {
		if w.kept[key.name] && !pods[key.name] {
			objects.add(strings.TrimSpace(w.typeName(key.kind) + " " + key.name))
		}
	}
	for name := range w.namespaces {
		if w.kept[name] {
			namespaces.add(name)
		}
	}
	r.Pods, r.Objects, r.Namespaces = pods.sorted(), objects.sorted(), namespaces.sorted()

	if w.reveal.errors {
		r.Revealed = append(r.Revealed, "the error texts")
	}
	for _, field := range w.reveal.fields {
		if w.revealed[field.text] {
			r.Revealed = append(r.Revealed, field.text)
		} else {
			r.Unmatched = append(r.Unmatched, field.text)
		}
	}
	return r
}

// notes are the remarks that tell an export's reader what was done to it.
func (r Result) notes(anonymous bool) []string {
	notes := []string{"This is a masked export. It keeps the identities of the objects involved, " + Structure +
		". Other text is a stand-in such as masked-a, and other numbers only keep their order"}
	if len(r.Revealed) > 0 {
		notes = append(notes, "Revealed on request: "+strings.Join(r.Revealed, ", "))
	}
	if anonymous {
		notes = append(notes, anonymizedNote)
	}
	return notes
}

// set is a set of strings that are not empty.
type set map[string]bool

func setOf(words string) set {
	s := set{}
	s.add(strings.Fields(words)...)
	return s
}

func (s set) add(items ...string) {
	for _, item := range items {
		if item != "" {
			s[item] = true
		}
	}
}

func (s set) sorted() []string { return slices.Sorted(maps.Keys(s)) }
