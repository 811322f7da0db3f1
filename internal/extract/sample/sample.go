// Package sample reduces a whole API object to the fields that the analysis reads. It
// goes by a list of what to keep, so a value that the analysis has no use for stays
// behind whatever it is called and whatever it looks like.
package sample

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// Reduce cuts an object's JSON down in place.
func Reduce(o *churnv1.Object) error {
	object, err := Decode(o.GetJson())
	if err == nil {
		o.Json, err = json.Marshal(Of(o.GetRef().GetKind(), object))
	}
	return err
}

// Decode reads an object, and leaves its numbers as they were written.
func Decode(data []byte) (object map[string]any, err error) {
	d := json.NewDecoder(bytes.NewReader(data))
	d.UseNumber()
	if err := d.Decode(&object); err != nil {
		return nil, fmt.Errorf("decode object: %w", err)
	}
	return object, nil
}

// Of returns what the analysis reads of a decoded object of some kind. It shares values with the object.
func Of(kind string, object map[string]any) map[string]any {
	fields, ok := selections[kind]
	if !ok {
		return Outline(object)
	}
	return fields.pick(object, place{})
}

// Outline is Of with only what the analysis reads of every kind: identity, owners, managers, conditions and counts.
func Outline(object map[string]any) map[string]any { return outline.pick(object, place{}) }

// selection is a tree of field names. An empty branch selects the whole value. Lists take no level of it.
type selection map[string]selection

var (
	outline    = selectionOf(common)
	selections = func() map[string]selection {
		all := map[string]selection{}
		for kind, paths := range byKind {
			all[kind] = selectionOf(common, paths)
		}
		return all
	}()
)

func selectionOf(lists ...[]string) selection {
	root := selection{}
	for _, paths := range lists {
		for _, path := range paths {
			branch := root
			for field := range strings.SplitSeq(path, ".") {
				field = strings.ReplaceAll(field, " ", ".")
				if branch[field] == nil {
					branch[field] = selection{}
				}
				branch = branch[field]
			}
		}
	}
	return root
}

// place is where in an object a map stands.
type place struct {
	// top is the object's own field that leads there, and depth the number of fields on the way.
	top    string
	depth  int
	inList bool
}

// maxCountDepth is how far below spec a count of children is sought.
const maxCountDepth = 3

// readsNumber reports whether the analysis reads a number under this name here, whatever the object's kind.
func (p place) readsNumber(field string) bool {
	isCount := p.top == "spec" && p.depth <= maxCountDepth && CountWord(field) != ""
	return !p.inList && (isCount || IsTotal(field))
}

func (p place) enter(field string) place {
	if p.depth++; p.depth == 1 {
		p.top = field
	}
	return p
}

// pick returns the selected fields of a map, and its counts and totals. s may be nil.
func (s selection) pick(object map[string]any, at place) map[string]any {
	out := map[string]any{}
	for field, value := range object {
		branch, selected := s[field]
		if selected && len(branch) == 0 {
			out[field] = leaf(field, value)
			continue
		}
		switch value := value.(type) {
		case json.Number:
			if at.readsNumber(field) {
				out[field] = value
			}
		case map[string]any:
			if inner := branch.pick(value, at.enter(field)); len(inner) > 0 {
				out[field] = inner
			}
		case []any:
			if selected {
				out[field] = branch.pickItems(value, at.enter(field))
			}
		}
	}
	return out
}

func (s selection) pickItems(items []any, at place) []any {
	at.inList = true
	out := []any{}
	for _, item := range items {
		if object, ok := item.(map[string]any); ok {
			out = append(out, s.pick(object, at))
		}
	}
	return out
}

// leaf returns a selected value. Of a command, only the program is read: the rest are its arguments.
func leaf(field string, value any) any {
	words, _ := value.([]any)
	if field != "command" || len(words) == 0 {
		return value
	}
	program, _ := words[0].(string)
	program, _, _ = strings.Cut(program, " ")
	return []any{program}
}
