package mask

import (
	"fmt"
	"slices"
)

// Errors is the word that reveals the texts of errors.
const Errors = "errors"

// Reveal is what a user adds to the allow-list. The zero value adds nothing.
type Reveal struct {
	errors bool
	fields []revealedField
}

type revealedField struct {
	text string
	keys []string
}

// ParseReveal reads a list in which each item is Errors or a field's path.
func ParseReveal(items []string) (Reveal, error) {
	var r Reveal
	for _, item := range items {
		if item == Errors {
			r.errors = true
			continue
		}
		steps, ok := parsePath(item)
		if !ok {
			return Reveal{}, fmt.Errorf(`%q is neither %s nor a field's path, such as status.message or `+
				`metadata.annotations["example.com/key"]`, item, Errors)
		}
		field := revealedField{text: item}
		for _, s := range steps {
			if !s.isItem {
				field.keys = append(field.keys, s.key)
			} else if s.key != "" || s.item != "*" {
				// To take it for [*] would reveal more than was asked for.
				return Reveal{}, fmt.Errorf("%q picks one item of a list: write [*] to reveal all of them", item)
			}
		}
		if len(field.keys) == 0 {
			return Reveal{}, fmt.Errorf("%q names no field", item)
		}
		r.fields = append(r.fields, field)
	}
	return r, nil
}

// reveals reports whether a place is in a revealed field of an involved object, and notes that the field was met.
func (w *rewriter) reveals(at place) (found bool) {
	for _, field := range w.reveal.fields {
		if n := len(field.keys); at.involved && len(at.keys) >= n && slices.Equal(at.keys[:n], field.keys) {
			w.revealed.add(field.text)
			found = true
		}
	}
	return found
}
