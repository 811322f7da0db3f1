package redact

import (
	"fmt"
	"strings"
)

// Object replaces the credentials in a decoded API object, in place. Names,
// references to Secrets, managedFields, times, hashes and UIDs stay, and a
// second call changes nothing.
func (r *Redactor) Object(o map[string]any) {
	if o["kind"] == "Secret" {
		r.secret(o)
	}
	for key, v := range o {
		if key == "managedFields" || key == "ownerReferences" {
			continue
		}
		g := gradeOf(key)
		if key == "value" {
			name, _ := o["name"].(string)
			g = gradeOf(name)
		}
		if s, changed := r.value(v, g); changed {
			o[key] = s
		}
	}
}

// value redacts maps and lists in place, and returns a scalar's replacement.
func (r *Redactor) value(v any, g grade) (string, bool) {
	switch v := v.(type) {
	case map[string]any:
		r.Object(v)
	case []any:
		r.list(v, g)
	case string:
		var s string
		if g.hides(v) || holdsSecret(v) {
			s = r.hide(v)
		} else {
			s = r.Text(v)
		}
		return s, s != v
	case nil, bool:
	default:
		if g == always {
			return r.hide(fmt.Sprint(v)), true
		}
	}
	return "", false
}

func (r *Redactor) list(list []any, g grade) {
	flag := plain
	for i, item := range list {
		arg, _ := item.(string)
		isFlag := strings.HasPrefix(arg, "-")
		if isFlag {
			flag = plain
		}
		if s, changed := r.value(item, max(g, flag)); changed {
			list[i] = s
		}
		flag = plain
		if isFlag && !strings.ContainsAny(arg, "= ") {
			flag = gradeOf(arg)
		}
	}
}

func (r *Redactor) secret(o map[string]any) {
	// Tools keep copies of what they applied in annotations, with or without the kind, and some compress them.
	meta, _ := o["metadata"].(map[string]any)
	annotations, _ := meta["annotations"].(map[string]any)
	for key, v := range annotations {
		if s, _ := v.(string); strings.Contains(key, "applied") || strings.Contains(key, "last-handled") || strings.HasSuffix(key, "/original") || holdsData(s) {
			annotations[key] = r.hide(s)
		}
	}
	for _, field := range []string{"data", "stringData"} {
		data, _ := o[field].(map[string]any)
		for key, v := range data {
			if v != nil {
				data[key] = r.hide(fmt.Sprint(v))
			}
		}
	}
}

// holdsSecret finds a Secret's manifest inside a string, as in the last-applied
// annotation, which a metadata-only watch delivers without the object's kind.
func holdsSecret(s string) bool {
	if len(s) < 20 {
		return false
	}
	for rest, found := s, true; found; {
		var before string
		before, rest, found = strings.Cut(rest, "Secret")
		if found && (rest == "" || !isAlnum(rest[0])) && strings.HasSuffix(strings.TrimRight(before, `\": `), "kind") {
			return holdsData(s)
		}
	}
	return false
}

func holdsData(s string) bool {
	return strings.Contains(s, `"data"`) || strings.Contains(s, `"data\`) || strings.Contains(s, "stringData") ||
		strings.HasPrefix(s, "data:") || strings.Contains(s, "\ndata:") || strings.Contains(s, " data:")
}
