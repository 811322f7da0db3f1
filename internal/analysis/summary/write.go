package summary

import (
	"cmp"
	"slices"
	"strings"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// Write counts an object's changes of one shape.
type Write struct {
	Shape
	Tally
	// Managers are those of the first.
	Managers []*churnv1.Manager
}

// Shape is what changes have in common when the same code makes them.
type Shape struct {
	Type   churnv1.Change_Type
	Writer string
	// Compared says that the whole object was compared with its previous version.
	Compared bool
	// writers has one for each of the paths, or is empty if Writer changed them all.
	paths, writers string
}

const separator = "\x00"

// ShapeOf returns a change's shape.
func ShapeOf(c *churnv1.Change) Shape {
	s := Shape{Type: c.GetType(), Writer: WriterOfChange(c), Compared: c.GetDetail() == churnv1.Change_DETAIL_FULL}
	paths, writers := make([]string, len(c.GetFields())), make([]string, len(c.GetFields()))
	for i, f := range c.GetFields() {
		paths[i], writers[i] = pathOf(f), WriterOfField(c, f)
	}
	s.paths = strings.Join(paths, separator)
	if slices.ContainsFunc(writers, func(w string) bool { return w != s.Writer }) {
		s.writers = terminate(writers)
	}
	return s
}

// pathOf returns a path that can be joined with others, whatever a client sent.
func pathOf(f *churnv1.FieldChange) string { return cmp.Or(joinable(f.GetPath()), "?") }

func joinable(text string) string { return strings.ReplaceAll(text, separator, "?") }

// terminate joins texts, of which any may be empty.
func terminate(texts []string) string {
	var b strings.Builder
	for _, text := range texts {
		b.WriteString(joinable(text) + separator)
	}
	return b.String()
}

// Paths returns the fields that differ.
func (s Shape) Paths() []string {
	if s.paths == "" {
		return nil
	}
	return strings.Split(s.paths, separator)
}

// WriterAt returns who changed the field that has an index among the paths, or nothing.
func (s Shape) WriterAt(i int) string {
	if s.writers == "" {
		return s.Writer
	}
	return strings.Split(s.writers, separator)[i]
}

// Compare orders shapes.
func (s Shape) Compare(o Shape) int {
	// The changes that were not compared come first, so that a few blank ones do not lend them a pattern.
	rank := func(s Shape) int {
		if s.Compared {
			return 1
		}
		return 0
	}
	return cmp.Or(cmp.Compare(s.Type, o.Type), cmp.Compare(s.paths, o.paths), cmp.Compare(s.Writer, o.Writer),
		rank(s)-rank(o), cmp.Compare(s.writers, o.writers))
}
