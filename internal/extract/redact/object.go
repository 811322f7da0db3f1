package redact

import (
	"fmt"
	"strings"
)

// Object replaces the credentials in a decoded API object, in place. Names,
// references to Secrets, managedFields, times, hashes and UIDs stay, and a
// second call changes nothing.
func (r *Redactor) Object(o map[string]any) { r.object(o, hint{}) }

func (r *Redactor) object(o map[string]any, parent hint) {
	if o["kind"] == "Secret" {
		r.secret(o)
	}
	var pair hint
	paired := false
	for key, v := range o {
		if key == "managedFields" || key == "ownerReferences" {
			continue
		}
		h, last := readKey(key)
		if parent.grade != plain && (!isKey(last) || !selects(o)) {
			h = parent.field(h, last)
		}
		if isValue(last) {
			if !paired {
				pair, paired = pairHint(o), true
			}
			h = h.or(pair)
		}
		if s, changed := r.value(v, h); changed {
			if !paired { // The pair's name may be what is about to go.
				pair, paired = pairHint(o), true
			}
			o[key] = s
		}
	}
}

// pairHint returns the hint for the value in a map such as {key: password, value: X}.
func pairHint(o map[string]any) (h hint) {
	if name, ok := o["name"].(string); ok && len(o) == 2 {
		return hintOf(name)
	}
	if o["operator"] != nil { // A selector or a toleration.
		return h
	}
	for key, v := range o {
		if name, ok := v.(string); ok {
			if _, last := readKey(key); isLabel(last) {
				h.grade = max(h.grade, hintOf(name).grade)
			}
		}
	}
	return h
}

// selects reports whether the field key in o names a key, as in {name: db, key: password}.
func selects(o map[string]any) bool {
	for key := range o {
		if h, last := readKey(key); h.grade == unlessName || isValue(last) || roleOf(last) == label && !endsIn(last, "id") {
			return true
		}
	}
	return false
}

// value redacts maps and lists in place, and returns a scalar's replacement.
func (r *Redactor) value(v any, h hint) (string, bool) {
	switch v := v.(type) {
	case map[string]any:
		r.object(v, h)
	case []any:
		r.list(v, h)
	case string:
		var s string
		if h.grade.hides(v) || holdsSecret(v) {
			s = r.hide(v)
		} else {
			s = r.Text(v)
		}
		return s, s != v
	case nil, bool:
	default:
		if h.grade >= likely {
			return r.hide(fmt.Sprint(v)), true
		}
	}
	return "", false
}

func (r *Redactor) list(list []any, h hint) {
	var flag hint
	for i, item := range list {
		arg, _ := item.(string)
		isFlag := strings.HasPrefix(arg, "-")
		if isFlag {
			flag = hint{}
		}
		if s, changed := r.value(item, h.or(flag)); changed {
			list[i] = s
		}
		flag = hint{}
		if isFlag && !strings.ContainsAny(arg, "= ") {
			flag = hintOf(arg)
		}
	}
}

func (r *Redactor) secret(o map[string]any) {
	// Tools keep copies of what they applied in annotations, with or without the kind, and some compress them.
	meta, _ := o["metadata"].(map[string]any)
	annotations, _ := meta["annotations"].(map[string]any)
	for key, v := range annotations {
		namesCopy := strings.Contains(key, "applied") || strings.Contains(key, "last-handled") ||
			strings.HasSuffix(key, "/original")
		if s, _ := v.(string); namesCopy || holdsData(s) {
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
