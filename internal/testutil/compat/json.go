package compat

import (
	"cmp"
	"reflect"
	"strings"
	"time"
)

// Fields lists the JSON that encoding/json makes of a T: each path as jq spells
// it, with its type. One that is never left out is listed again with "always".
func Fields[T any](output string) []string { return fields(output+" ", reflect.TypeFor[T]()) }

func fields(path string, t reflect.Type) (names []string) {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[time.Time]():
		return []string{path + " time"}
	case kind == reflect.Pointer:
		return fields(path, t.Elem())
	case kind == reflect.Slice:
		return fields(path+"[]", t.Elem())
	case kind == reflect.Map:
		return fields(path+".*", t.Elem())
	case reflect.Int <= kind && kind <= reflect.Uint64:
		return []string{path + " integer"}
	case kind == reflect.Float32, kind == reflect.Float64:
		return []string{path + " number"}
	case kind != reflect.Struct:
		return []string{path + " " + kind.String()}
	}
	for f := range t.Fields() {
		name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		switch {
		case f.Anonymous && name == "":
			names = append(names, fields(path, f.Type)...)
		case f.IsExported() && name != "-":
			at := path + "." + cmp.Or(name, f.Name)
			names = append(names, fields(at, f.Type)...)
			if !strings.Contains(options, "omit") {
				names = append(names, at+" always")
			}
		}
	}
	return names
}
