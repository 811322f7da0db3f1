package textdiff

import (
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
)

// Unknown is the key that stands for the parents which a hunk does not show.
const Unknown = "…"

var errNotYAML = errors.New("it does not compare YAML or JSON")

// depthOf orders lines by their nesting. A list's items lie inside a key with the same indentation.
func depthOf(l line) int {
	indent := indentOf(l.text)
	if strings.HasPrefix(l.text[indent:], "- ") {
		return 2*indent + 1
	}
	return 2 * indent
}

// add takes a hunk. It may start deep inside the object, so it is cut wherever it comes further out.
func (d *Diff) add(hunk []line) {
	for len(hunk) > 0 {
		end := slices.IndexFunc(hunk, func(l line) bool { return depthOf(l) < depthOf(hunk[0]) })
		if end < 0 {
			end = len(hunk)
		}
		d.addFragment(hunk[:end])
		hunk = hunk[end:]
	}
}

func (d *Diff) addFragment(lines []line) {
	before, okBefore := version(lines, '-')
	after, okAfter := version(lines, '+')
	isMetadata := func(key string) bool { return before[key] != nil || after[key] != nil }
	switch depth := depthOf(lines[0]); {
	case !okBefore || !okAfter:
		if slices.ContainsFunc(lines, func(l line) bool { return l.side != ' ' }) {
			d.Err = errNotYAML
		}
	case depth == 0:
		merge(d.Before, before)
		merge(d.After, after)
	case depth == 4 && slices.ContainsFunc([]string{"resourceVersion", "uid", "generation", "creationTimestamp"}, isMetadata):
		merge(d.Before, map[string]any{"metadata": before})
		merge(d.After, map[string]any{"metadata": after})
	case !reflect.DeepEqual(before, after):
		merge(d.Before, map[string]any{Unknown: before})
		merge(d.After, map[string]any{Unknown: after})
	}
}

// version decodes one side of a fragment.
func version(lines []line, side byte) (map[string]any, bool) {
	var text strings.Builder
	for _, l := range lines {
		if l.side == ' ' || l.side == side {
			text.WriteString(l.text[indentOf(lines[0].text):] + "\n")
		}
	}
	var v any
	if err := yaml.Unmarshal([]byte(text.String()), &v); err != nil {
		return nil, false
	}
	switch v := v.(type) {
	case nil:
		return map[string]any{}, true
	case map[string]any:
		// A key that ends a hunk has its value outside it.
		maps.DeleteFunc(v, func(_ string, value any) bool { return value == nil })
		return v, true
	case []any:
		return map[string]any{Unknown: v}, true
	}
	return nil, false
}

func merge(into, from map[string]any) {
	for key, value := range from {
		have, isMap := into[key].(map[string]any)
		if more, ok := value.(map[string]any); ok && isMap {
			merge(have, more)
		} else {
			into[key] = value
		}
	}
}
