package mask

import (
	"encoding/json"
	"strings"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// fieldChanges masks the paths and the texts of a change. The keyed hashes stay, and carry
// what the texts no longer can: which values are equal, or differ only in order or in a time.
func (w *rewriter) fieldChanges(c *churnv1.Change, time int64) {
	for _, m := range c.GetManagers() {
		time = max(time, m.GetTimeUnix()*1e9) // A watch file need not have times of arrival.
	}
	object := w.placeOf(c.GetObject(), time)
	for _, f := range c.GetFields() {
		var at place
		f.Path, at = w.path(object, f.GetPath())
		for _, v := range []*churnv1.Value{f.GetBefore(), f.GetAfter()} {
			if v != nil {
				v.Text = w.changed(at, v.GetText())
			}
		}
	}
}

// ellipsis marks where a long value was cut.
const ellipsis = "…"

// changed masks a value's text, which is a bare string or JSON, and may be cut.
func (w *rewriter) changed(at place, text string) string {
	if w.reveals(at) {
		return text
	}
	whole, isCut := strings.CutSuffix(text, ellipsis)
	isComposite := strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[")
	if !isComposite || !isCut && !json.Valid([]byte(text)) {
		at.changed = true
		return w.text(at, text)
	}
	d := json.NewDecoder(strings.NewReader(whole))
	d.UseNumber()
	value, _ := decodePart(d)
	out := string(encode(w.value(at, value)))
	if isCut {
		out += ellipsis
	}
	return out
}

// decodePart reads a JSON value as far as it goes, and reports whether that was to its end.
func decodePart(d *json.Decoder) (value any, whole bool) {
	token, err := d.Token()
	if err != nil {
		return nil, false
	}
	if token != json.Delim('[') && token != json.Delim('{') {
		return token, true
	}
	items := []any{}
	for whole = true; whole && d.More(); {
		var item any
		if item, whole = decodePart(d); whole || item != nil {
			items = append(items, item)
		}
	}
	if whole {
		_, err = d.Token()
		whole = err == nil
	}
	if token == json.Delim('[') {
		return items, whole
	}
	object := map[string]any{}
	for ; len(items) >= 2; items = items[2:] {
		key, _ := items[0].(string)
		object[key] = items[1]
	}
	return object, whole
}
