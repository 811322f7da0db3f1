package mask

import (
	"regexp"
	"strconv"
	"strings"
)

// step is a field or a list's item in a path such as spec.ports[name=web].port.
type step struct {
	// key is the field, or the field that picks the item. It is empty for [2] and [*].
	key string
	// item is what picks the item: "web", "2" or "*".
	item   string
	isItem bool
}

const quotedPattern = `"(?:[^"\\]|\\.)*"`

// stepShape has a group for a field, a quoted field, an item's key and the rest of the item.
var stepShape = regexp.MustCompile(
	`^(?:\.?([\w-]+)|\[(` + quotedPattern + `)\]|\[(?:(\w+)=)?(` + quotedPattern + `|[^\]"]*)\])`)

// parsePath reads a path as reports spell it. It reports false if some of it is no path.
func parsePath(path string) (steps []step, ok bool) {
	unquote := func(s string) string {
		if plain, err := strconv.Unquote(s); err == nil && s[0] == '"' {
			return plain
		}
		return s
	}
	for path != "" {
		m := stepShape.FindStringSubmatch(path)
		switch {
		case m == nil:
			return steps, false
		case m[1]+m[2] != "":
			steps = append(steps, step{key: m[1] + unquote(m[2])})
		default:
			steps = append(steps, step{key: m[3], item: unquote(m[4]), isItem: true})
		}
		path = path[len(m[0]):]
	}
	return steps, len(steps) > 0
}

var plainField = regexp.MustCompile(`^[\w-]+$`)

// appendTo spells the step at the end of a path.
func (s step) appendTo(path string) string {
	switch {
	case s.isItem && s.key == "":
		return path + "[" + s.item + "]"
	case s.isItem && strings.ContainsAny(s.item, `[]"`):
		return path + "[" + s.key + "=" + strconv.Quote(s.item) + "]"
	case s.isItem:
		return path + "[" + s.key + "=" + s.item + "]"
	case !plainField.MatchString(s.key):
		return path + "[" + strconv.Quote(s.key) + "]"
	case path == "":
		return s.key
	}
	return path + "." + s.key
}

var index = regexp.MustCompile(`^(?:\d{1,6}|\*)$`)

// path masks a path that starts at a place, and returns the place where it ends.
func (w *rewriter) path(at place, path string) (string, place) {
	steps, ok := parsePath(path)
	if !ok {
		at.opaque = true
		return w.standIns.value(path), at
	}
	out := ""
	for _, s := range steps {
		switch {
		case !s.isItem:
			s.key, at = w.key(at, s.key), at.enter(s.key)
		case s.key != "":
			s.key, s.item = w.key(at, s.key), w.item(at.enter(s.key), s.item)
		case !index.MatchString(s.item):
			s.item = w.standIns.value(s.item)
		}
		out = s.appendTo(out)
	}
	return out, at
}

// item masks the value that picks a list's item.
func (w *rewriter) item(at place, s string) string {
	if at.involved && w.isKeptField(s) {
		return w.withoutNames(s)
	}
	at.changed = false
	return w.text(at, s)
}
