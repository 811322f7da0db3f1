// Package flow follows a field of an API object backwards through an operator's code, in SSA form.
//
// It asks what can be at a path inside a value when an instruction runs. Paths are JSON names, and pointers
// and interfaces are transparent, so typed objects, unstructured ones and patches are all alike to it.
package flow

import (
	"go/types"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Step is a field's JSON name or a map's key.
type Step struct {
	Name string
	// field is the Go field, for a step that was read off the code.
	field *types.Var
}

// Path leads into a value. The empty path stands for all of it.
type Path []Step

var (
	// Item is any item of a list, or any value of a map.
	Item = Step{Name: "[*]"}
	// Order ends a path that asks for the order of a list, and not for its items.
	Order = Step{Name: "[order]"}
	// Identity is a field that no code sets, so it shows where an object as a whole comes from.
	Identity = Step{Name: "[identity]"}
)

var pathPart = regexp.MustCompile(`\[("(?:[^"\\]|\\.)*")\]|\[[^\]]*\]|[^.\[]+`)

// ParsePath reads a path of the report, such as status.conditions[*].message.
func ParsePath(text string) (path Path) {
	for _, part := range pathPart.FindAllStringSubmatch(text, -1) {
		if key, err := strconv.Unquote(part[1]); err == nil {
			path = append(path, Step{Name: key})
		} else if strings.HasPrefix(part[0], "[") || part[0] == "*" {
			path = append(path, Item)
		} else {
			path = append(path, named(part[0])...)
		}
	}
	return path
}

// named returns the step for a name. There is none for metadata, whose accessors are the same on an object and on its ObjectMeta.
func named(name string) Path {
	switch name {
	case "metadata":
		return nil
	case "stringData":
		name = "data"
	}
	return Path{{Name: name}}
}

// fieldSteps returns the step to a field of a struct, or of a pointer to one. An inlined field has none.
func fieldSteps(of types.Type, index int) Path {
	s, ok := deref(of).Underlying().(*types.Struct)
	if !ok {
		return Path{Item}
	}
	field := s.Field(index)
	name, _, _ := strings.Cut(reflect.StructTag(s.Tag(index)).Get("json"), ",")
	if name == "" && field.Embedded() || field.Name() == "Object" && strings.HasPrefix(TypeName(of), "Unstructured") {
		return nil
	}
	if name == "" || name == "-" {
		name = field.Name()
	}
	path := named(name)
	for i := range path {
		path[i].field = field.Origin()
	}
	return path
}

// fieldAt returns the Go field at which a path into a type ends, or nil.
func fieldAt(t types.Type, path Path) *types.Var {
	switch t := deref(t).Underlying().(type) {
	case *types.Slice:
		if len(path) > 0 && path[0] == Item {
			return fieldAt(t.Elem(), path[1:])
		}
	case *types.Struct:
		for i := range t.NumFields() {
			steps, field := fieldSteps(t, i), t.Field(i)
			_, pointer := field.Type().Underlying().(*types.Pointer)
			// A struct can embed a pointer to itself.
			if len(path) == 0 || len(steps) == 0 && pointer || !path.Overlaps(steps) {
				continue
			}
			if len(steps) == len(path) {
				return field.Origin()
			}
			if found := fieldAt(field.Type(), path[len(steps):]); found != nil {
				return found
			}
		}
	}
	return nil
}

// FieldOf returns the Go name of a field of a struct, or of a pointer to one.
func FieldOf(of types.Type, index int) string {
	if s, ok := deref(of).Underlying().(*types.Struct); ok {
		return s.Field(index).Name()
	}
	return ""
}

// Then returns the path continued by steps.
func (p Path) Then(steps ...Step) Path { return slices.Concat(p, steps) }

func (s Step) matches(other Step) bool {
	// Only a JSON name is the same field in two types.
	if s.field != nil && other.field != nil && s.field != other.field && s.Name == s.field.Name() {
		return false
	}
	isValue := func(s Step) bool { return s != Order && s != Identity }
	return s.Name == other.Name || s == Item && isValue(other) || other == Item && isValue(s)
}

// Overlaps reports whether one path can lead into the other.
func (p Path) Overlaps(other Path) bool {
	n := min(len(p), len(other))
	return slices.EqualFunc(p[:n], other[:n], Step.matches)
}

// Is reports whether two paths can be the same.
func (p Path) Is(other Path) bool { return len(p) == len(other) && p.Overlaps(other) }

// IsOrder reports whether the order of a list counts for the path, where it stands at that list.
func (p Path) IsOrder() bool { return len(p) == 0 || p[0] == Order }

func (p Path) String() string {
	var text strings.Builder
	for i, s := range p {
		if i > 0 && s != Item {
			text.WriteByte('.')
		}
		text.WriteString(s.Name)
	}
	return text.String()
}

func deref(t types.Type) types.Type {
	for range 3 { // A pointer type can point to itself.
		if pointer, ok := t.Underlying().(*types.Pointer); ok {
			t = pointer.Elem()
		}
	}
	return types.Unalias(t)
}

// TypeName returns the name of a type, or of what it points to.
func TypeName(t types.Type) string {
	if named, ok := deref(t).(*types.Named); ok {
		return named.Obj().Name()
	}
	return ""
}

// TypePackage returns the import path of a type, or of what it points to.
func TypePackage(t types.Type) string {
	if named, ok := deref(t).(*types.Named); ok && named.Obj().Pkg() != nil {
		return named.Obj().Pkg().Path()
	}
	return ""
}

// KindOf returns the kind of a typed API object, or nothing.
func KindOf(t types.Type) string {
	if s, ok := deref(t).Underlying().(*types.Struct); ok {
		for field := range s.Fields() {
			if field.Embedded() && strings.HasPrefix(field.Name(), "TypeMeta") {
				return strings.TrimSuffix(TypeName(t), "ApplyConfiguration")
			}
		}
	}
	return ""
}

// IsObject reports whether a type is that of an API object, typed or not.
func IsObject(t types.Type) bool {
	return KindOf(t) != "" || isLibraryType(t) && (TypeName(t) == "Object" || TypeName(t) == "Unstructured")
}

// isShared reports whether a copy of a value still shows later changes to the original.
func isShared(t types.Type) bool {
	switch t.Underlying().(type) {
	case *types.Pointer, *types.Map, *types.Slice, *types.Interface, *types.Chan:
		return true
	}
	return false
}

// IsError reports whether a type is error.
func IsError(t types.Type) bool { return types.Identical(t, types.Universe.Lookup("error").Type()) }

// IsContext reports whether a type is context.Context.
func IsContext(t types.Type) bool { return TypePackage(t) == "context" }
