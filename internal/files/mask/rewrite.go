package mask

import (
	"bytes"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// role is what a string is, as far as its place tells.
type role int

const (
	// prose may hold anything. A field that is added to the records later is taken as this.
	prose role = iota
	// name is the name of a namespace, object, node, user or image, or a label's value.
	name
	// kind is a kind or a resource, and fixed is any other part of the API's vocabulary.
	kind
	fixed
	// controller is a name in the operator's code, which ties its metrics to its stacks.
	controller
	// field is a key in an object, which is the schema's or the user's.
	field
)

// rewriter returns a string's replacement.
type rewriter func(role, string) string

var (
	nameFields  = set("cluster namespace namespaces pod container node image name user")
	kindFields  = set("kind resource object_kind")
	fixedFields = set("group version uid resource_version subresource verb id")

	nameKeys  = set("name names namespace namespaces host hosts hostname subdomain serviceAccount manager holderIdentity image imageID user users username node nodes cluster installedCSV currentCSV")
	fixedKeys = set("apiVersion apiVersions apiGroup apiGroups group resources verbs operation operations operator subresource fieldsType uid resourceVersion plural singular")
	labelKeys = set("labels matchLabels selector nodeSelector")

	fixedLabels = set("code method result version operation type rejected priority")
	nameLabels  = set("namespace pod container node image host instance")
)

// rewrite puts every string of a record through f, but for those in stacks.
func rewrite(r *churnv1.Record, f rewriter) { f.message(r.ProtoReflect()) }

func (f rewriter) message(m protoreflect.Message) {
	switch v := m.Interface().(type) {
	case *churnv1.Profile, *churnv1.Trace:
		return
	case *churnv1.Metrics_Series:
		f.series(v)
		return
	case *churnv1.FieldChange:
		f.change(v)
		return
	case *churnv1.Object:
		if o, err := decode(v.GetJson()); err == nil {
			v.Json = encode(f.json("", o))
		}
	case *churnv1.Gap:
		// The name of a file that was skipped.
		if file, rest, ok := strings.Cut(v.GetReason(), " was "); ok && v.GetStage() == churnv1.Gap_STAGE_READ && !strings.HasPrefix(file, "a ") {
			v.Reason = f(name, file) + " was " + f(prose, rest)
			return
		}
	}
	fields := m.Descriptor().Fields()
	for i := range fields.Len() {
		switch fd := fields.Get(i); {
		case !m.Has(fd):
		case fd.IsList():
			for list, j := m.Mutable(fd).List(), 0; j < list.Len(); j++ {
				list.Set(j, f.value(fd, list.Get(j)))
			}
		default:
			m.Set(fd, f.value(fd, m.Get(fd)))
		}
	}
}

func (f rewriter) value(fd protoreflect.FieldDescriptor, v protoreflect.Value) protoreflect.Value {
	switch {
	case fd.IsMap():
	case fd.Kind() == protoreflect.MessageKind:
		f.message(v.Message())
	case fd.Kind() == protoreflect.StringKind:
		return protoreflect.ValueOfString(f.text(string(fd.Name()), v.String()))
	}
	return v
}

func (f rewriter) text(fieldName, s string) string {
	head, tail, slash := strings.Cut(s, "/")
	switch {
	case fieldName == "workload" && slash:
		return f(kind, head) + "/" + f(name, tail)
	case fieldName == "user_agent" && slash:
		return f(name, head) + "/" + f(prose, tail)
	case nameFields[fieldName], fieldName == "user_agent":
		return f(name, s)
	case fieldName == "controller":
		return f(controller, s)
	case kindFields[fieldName]:
		return f(kind, s)
	case fixedFields[fieldName]:
		return f(fixed, s)
	}
	return f(prose, s)
}

func (f rewriter) series(s *churnv1.Metrics_Series) {
	for _, label := range slices.Sorted(maps.Keys(s.GetLabels())) {
		r := prose
		switch {
		case fixedLabels[label]:
			r = fixed
		case label == "controller", label == "name" && strings.Contains(s.GetName(), "workqueue_"):
			r = controller
		case nameLabels[label], strings.HasSuffix(label, "_namespace"), strings.HasSuffix(label, "_name"),
			label == "name" && strings.HasPrefix(s.GetName(), "apiserver_"):
			r = name
		}
		s.Labels[label] = f(r, s.Labels[label])
	}
}

// roleOf says what the value of an object's key is.
func roleOf(parent, key string) role {
	switch {
	case labelKeys[parent], nameKeys[key], strings.HasSuffix(key, "Name"), strings.HasSuffix(key, "Names"), strings.HasSuffix(key, "Namespace"), strings.HasSuffix(key, "Namespaces"):
		return name
	case key == "kind":
		return kind
	case fixedKeys[key]:
		return fixed
	}
	return prose
}

// json rewrites a decoded value that stands under key.
func (f rewriter) json(key string, v any) any {
	switch v := v.(type) {
	case map[string]any:
		out := make(map[string]any, len(v))
		for _, k := range slices.Sorted(maps.Keys(v)) {
			out[f(field, k)] = f.member(key, k, v[k])
		}
		return out
	case []any:
		for i := range v {
			v[i] = f.member("", key, v[i])
		}
	}
	return v
}

func (f rewriter) member(parent, key string, v any) any {
	if s, ok := v.(string); ok {
		return f(roleOf(parent, key), s)
	}
	return f.json(key, v)
}

var (
	// pathPart is a field, a quoted field, or a list's item, as in spec.ports[name=web].
	pathPart = regexp.MustCompile(`\["(?:[^"\\]|\\.)*"\]|\[\w+=(?:"(?:[^"\\]|\\.)*"|[^\]]*)\]|[\w-]+`)
	// jsonPair is a key and its string, which may be cut, in a value's text.
	jsonPair = regexp.MustCompile(`"([\w./-]+)":"((?:[^"\\]|\\.)*)`)
)

// fieldsOf returns a path's fields, without its lists' items.
func fieldsOf(path string) (fields []string) {
	for _, part := range pathPart.FindAllString(path, -1) {
		if quoted, ok := strings.CutPrefix(part, `["`); ok {
			fields = append(fields, strings.TrimSuffix(quoted, `"]`))
		} else if part[0] != '[' && strings.Trim(part, "0123456789") != "" {
			fields = append(fields, part)
		}
	}
	return fields
}

func (f rewriter) change(c *churnv1.FieldChange) {
	fields := append([]string{"", ""}, fieldsOf(c.GetPath())...)
	key := fields[len(fields)-1]
	for _, v := range []*churnv1.Value{c.GetBefore(), c.GetAfter()} {
		switch text := v.GetText(); {
		case v == nil:
		case strings.HasPrefix(text, "[") && c.GetOp() == churnv1.FieldChange_OP_REORDER && !strings.Contains(text, "{"):
			v.Text = f(name, text) // The items are shown by their names.
		case strings.HasPrefix(text, "{"), strings.HasPrefix(text, "["):
			v.Text = f.jsonText(key, text)
		default:
			v.Text = f(roleOf(fields[len(fields)-2], key), text)
		}
	}
	c.Path = pathPart.ReplaceAllStringFunc(c.GetPath(), func(part string) string {
		if key, value, ok := strings.Cut(part, "="); ok && !strings.HasPrefix(key, `["`) {
			return key + "=" + f(roleOf("", key[1:]), strings.TrimSuffix(value, "]")) + "]"
		}
		if quoted, ok := strings.CutPrefix(part, `["`); ok {
			return `["` + f(field, strings.TrimSuffix(quoted, `"]`)) + `"]`
		}
		return f(field, part)
	})
	for _, managers := range [][]string{c.GetManagersBefore(), c.GetManagersAfter()} {
		for i := range managers {
			managers[i] = f(name, managers[i])
		}
	}
}

// jsonText rewrites JSON that may be cut, and so cannot be decoded.
func (f rewriter) jsonText(key, s string) string {
	rest := prose
	if strings.HasPrefix(s, `["`) && roleOf("", key) == name {
		rest = name
	}
	var b strings.Builder
	done := 0
	for _, m := range jsonPair.FindAllStringSubmatchIndex(s, -1) {
		k := s[m[2]:m[3]]
		b.WriteString(f(rest, s[done:m[2]]) + f(field, k) + `":"` + f(roleOf(key, k), s[m[4]:m[5]]))
		done = m[1]
	}
	return b.String() + f(rest, s[done:])
}

func decode(data []byte) (o map[string]any, err error) {
	d := json.NewDecoder(bytes.NewReader(data))
	d.UseNumber()
	err = d.Decode(&o)
	return o, err
}

func encode(v any) []byte {
	data, _ := json.Marshal(v) // What was decoded can be encoded.
	return data
}
