package mask

import (
	"bytes"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/extract/sample"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

func (w *rewriter) placeOf(ref *churnv1.ObjectRef, time int64) place {
	involved := w.scope.involves(ref)
	return place{
		involved: involved, context: involved || w.scope.isContext(ref),
		builtin: isBuiltinGroup(ref.GetGroup()), time: time,
	}
}

// object masks the JSON of a whole object. One that is not involved first loses all that the analysis does not read.
func (w *rewriter) object(o *churnv1.Object, time int64) ([]byte, error) {
	object, err := sample.Decode(o.GetJson())
	if err != nil {
		return nil, err
	}
	ref := o.GetRef()
	at := w.placeOf(ref, time)
	isCaptured := ref.GetKind() == "Pod" && w.captured[objectKey{"Pod", ref.GetNamespace(), ref.GetName()}]
	switch {
	case at.involved:
	case at.context, isCaptured:
		at.context, object = true, sample.Of(ref.GetKind(), object)
	default:
		object = sample.Outline(object)
	}
	return encode(w.value(at, object)), nil
}

func encode(v any) []byte {
	var out bytes.Buffer
	e := json.NewEncoder(&out)
	e.SetEscapeHTML(false)
	_ = e.Encode(v) // What was decoded can be encoded.
	return bytes.TrimSpace(out.Bytes())
}

// value masks a decoded JSON value.
func (w *rewriter) value(at place, v any) any {
	if w.reveals(at) {
		return v
	}
	switch v := v.(type) {
	case map[string]any:
		return w.members(at, v)
	case []any:
		out := make([]any, len(v))
		for i, item := range v {
			out[i] = w.value(at, item)
		}
		if len(v) > 0 && at.key() == "command" && at.context {
			if command, ok := v[0].(string); ok {
				out[0] = w.manager(programOf(command))
			}
		}
		return out
	case json.Number:
		if number, ok := w.quantity(at, v.String()); ok && json.Valid([]byte(number)) {
			return json.Number(number)
		}
		return w.standIns.value(v.String())
	case string:
		return w.text(at, v)
	}
	return v
}

func (w *rewriter) members(at place, object map[string]any) map[string]any {
	out := make(map[string]any, len(object))
	for _, key := range slices.Sorted(maps.Keys(object)) {
		// A manager's list of fields repeats every key, and nothing reads it.
		if key != "fieldsV1" && key != "fieldsType" {
			out[w.key(at, key)] = w.value(at.enter(key), object[key])
		}
	}
	variable, _ := object["name"].(string)
	if setting, _ := object["value"].(string); runtimeSettings[variable] && at.involved {
		if quantityShape.MatchString(setting) {
			out["value"] = setting
		}
	}
	return out
}

var (
	// identifier is how schemas spell their fields.
	identifier = regexp.MustCompile(`^[a-z][A-Za-z]{0,62}$`)
	// qualifiedName is the key of a label, an annotation or a file.
	qualifiedName = regexp.MustCompile(`^[\w./-]{1,317}$`)
	// standardDomain starts the keys that Kubernetes reserves. Some of them end in a name of the user's.
	standardDomain = regexp.MustCompile(`^(?:[a-z-]+\.)*kubernetes\.io/`)
)

func (w *rewriter) isKeptField(key string) bool {
	return w.fields[key] && qualifiedName.MatchString(key)
}

// key masks the key of a map that stands at a place.
func (w *rewriter) key(at place, key string) string {
	isStandard := builtin().fields[key] || standardKeys[key] || resourceNames[key] || extraFields[key]
	// Below the top of spec and status, a word in lower case may as well be a user's or a tenant's name.
	couldBeName := len(at.keys) > 1 && key == strings.ToLower(key)
	isSchemaField := at.involved && !at.userKeyed && identifier.MatchString(key) && !couldBeName
	switch {
	case isStandard:
		return key
	case w.isKeptField(key), isSchemaField:
		return w.withoutNames(key)
	case sample.IsTotal(key):
		return w.standIns.value(key) + "-total"
	case sample.CountWord(key) != "":
		return w.standIns.value(key) + "-" + sample.CountWord(key)
	case standardDomain.MatchString(key):
		return "kubernetes.io/" + w.standIns.value(key)
	}
	return w.standIns.value(key)
}
