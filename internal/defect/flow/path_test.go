package flow

import (
	"slices"
	"strconv"
	"testing"
)

func TestParsePath(t *testing.T) {
	for text, want := range map[string]Path{
		"status.conditions[*].message":         {{Name: "status"}, {Name: "conditions"}, Item, {Name: "message"}},
		"status.conditions[type=Ready]":        {{Name: "status"}, {Name: "conditions"}, Item},
		`metadata.labels["example.com/a]\"b"]`: {{Name: "labels"}, {Name: `example.com/a]"b`}},
		"":                                     nil,
	} {
		if got := ParsePath(text); !slices.Equal(got, want) {
			t.Errorf("%s is read as %s, want %s", text, got, want)
		}
	}
}

func FuzzParsePath(f *testing.F) {
	f.Add(`a["b.c"][*]`)
	f.Fuzz(func(t *testing.T, key string) {
		ParsePath(key)
		if got := ParsePath("data[" + strconv.Quote(key) + "]"); !slices.Equal(got, Path{{Name: "data"}, {Name: key}}) {
			t.Errorf("the key %q is read as %s", key, got)
		}
	})
}
