package mask

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/churnctl/churnctl/internal/extract/redact"
	"github.com/churnctl/churnctl/internal/extract/timestamp"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// source is where a masked value stood.
type source int

const (
	none source = iota
	env
	configMap
	// manifest is a copy of an object inside a string, such as the last-applied annotation.
	manifest
)

// values masks env and ConfigMap values.
type values struct {
	masked numbers
	counts [manifest + 1]map[string]bool
	// counters holds the numbers in changed values, sorted, and versions every resourceVersion.
	counters []float64
	sorted   bool
	versions map[string]bool
}

func newValues() *values {
	v := &values{masked: numbers{}, versions: map[string]bool{}}
	for i := range v.counts {
		v.counts[i] = map[string]bool{}
	}
	return v
}

// runtimeSettings explain a process's CPU, and are no secret.
var runtimeSettings = set("GOMAXPROCS GOGC GOMEMLIMIT")

// sourceOf says which values lie under a key. Operators' own resources copy Kubernetes' spelling.
func sourceOf(key string) source {
	lower := strings.ToLower(key)
	switch {
	case key == "data", key == "binaryData", key == "configMapData":
		return configMap
	case key == "env", key == "envs", key == "environment", strings.HasSuffix(key, "Env"), strings.HasSuffix(key, "Envs"),
		strings.HasSuffix(lower, "envvars"), strings.HasSuffix(lower, "environmentvariables"):
		return env
	case strings.Contains(lower, "last-applied"), strings.Contains(lower, "last-handled"), strings.HasSuffix(lower, "/applied"), strings.HasSuffix(lower, "/original"):
		return manifest
	}
	return none
}

var (
	// embedded finds such values in JSON or YAML that is inside a string.
	embedded = regexp.MustCompile(`(?m)(?:^|["\s-])(?:\w*Env|env|data|binaryData)\\*"?:\s*(?:[\[{-]|\\n|$)|last-applied-configuration\\*":`)
	// quotedValue is an env value in JSON or in Go's notation. It may be cut.
	quotedValue = regexp.MustCompile(`(\b[Vv]alue"?: ?")((?:[^"\\]|\\.)*)`)
)

func isEmbedded(s string) bool {
	return (strings.Contains(s, "nv") || strings.Contains(s, "ata") || strings.Contains(s, "last-applied")) && embedded.MatchString(s)
}

func (v *values) hide(from source, s string) string {
	if s == "" || redact.IsToken(s) {
		return s
	}
	v.counts[from][s] = true
	return v.standIn(s)
}

var digest = regexp.MustCompile(`^(?:[a-z0-9]+:)?[\w+/=-]{7,}$`)

// standIn looks like a digest if, and only if, the value does: a digest that cycles is a cause of its own.
func (v *values) standIn(s string) string {
	if strings.ContainsAny(s, "0123456789") && digest.MatchString(s) {
		return "masked-" + strconv.Itoa(v.masked.of(s))
	}
	return "masked#" + strconv.Itoa(v.masked.of(s))
}

// survey notes what the masking of changes must know beforehand.
func (v *values) survey(r *churnv1.Record) {
	if c := r.GetChange(); c != nil {
		v.versions[c.GetResourceVersion()] = true
		for _, f := range c.GetFields() {
			for _, value := range []*churnv1.Value{f.GetBefore(), f.GetAfter()} {
				if n, ok := number(value.GetText()); ok && sourceAt(fieldsOf(f.GetPath())) != none {
					v.counters = append(v.counters, n)
				}
			}
		}
	}
}

func number(s string) (float64, bool) {
	n, err := strconv.ParseFloat(s, 64)
	return n, err == nil && strings.Trim(s, "0123456789.-") == ""
}

func (v *values) mask(r *churnv1.Record) error {
	if o := r.GetObject(); o != nil {
		decoded, err := decode(o.GetJson())
		if err != nil {
			return fmt.Errorf("the %s %s is not valid JSON", o.GetRef().GetKind(), o.GetRef().GetName())
		}
		o.Json = encode(v.json(none, decoded))
	}
	for _, f := range r.GetChange().GetFields() {
		fields := fieldsOf(f.GetPath())
		for _, value := range []*churnv1.Value{f.GetBefore(), f.GetAfter()} {
			if value != nil {
				value.Text = v.changed(fields, f.GetOp(), value.GetText(), r.GetTimeUnixNano())
			}
		}
	}
	for _, l := range r.GetLogs().GetLines() {
		l.Message, l.Error = v.logged(l.GetMessage()), v.logged(l.GetError())
	}
	return nil
}

// json masks a decoded value that lies within from.
func (v *values) json(from source, value any) any {
	switch value := value.(type) {
	case map[string]any:
		variable, isVariable := value["name"].(string)
		for _, key := range slices.Sorted(maps.Keys(value)) {
			switch {
			case key == "managedFields" && from == none:
			case from == env && (isVariable && key == "name" || key == "valueFrom" || runtimeSettings[key] || runtimeSettings[variable]):
			case from == none:
				value[key] = v.json(sourceOf(key), value[key])
			default:
				value[key] = v.json(from, value[key])
			}
		}
	case []any:
		for i := range value {
			value[i] = v.json(from, value[i])
		}
	case string:
		if from != none {
			return v.hide(from, value)
		}
		if isEmbedded(value) {
			return v.hide(manifest, value)
		}
	case nil, bool:
	default:
		if from != none {
			return v.hide(from, fmt.Sprint(value))
		}
	}
	return value
}

// sourceAt is sourceOf for a path. An env variable's name and its valueFrom are not values.
func sourceAt(fields []string) source {
	for i, key := range fields {
		from := sourceOf(key)
		if from == env && i+1 < len(fields) && (fields[i+1] == "name" || fields[i+1] == "valueFrom") {
			return none
		}
		if from != none {
			return from
		}
	}
	return none
}

// changed masks the text of a changed value, which may be a part of it.
func (v *values) changed(fields []string, op churnv1.FieldChange_Op, text string, at int64) string {
	from := sourceAt(fields)
	last := ""
	if len(fields) > 0 {
		last = fields[len(fields)-1]
	}
	isList := strings.HasPrefix(text, "[") && sourceOf(last) == env
	switch {
	case isList && strings.Contains(text, `{"name":`), from == env && strings.HasPrefix(text, `{"name":`) && sourceOf(last) == env:
		return v.quoted(text)
	case isList && !strings.ContainsAny(text, "{=") && (op == churnv1.FieldChange_OP_REORDER || strings.ToUpper(text) == text):
		return text // The variables' names.
	case from != none:
		return v.scalar(from, text, at)
	case isEmbedded(text), strings.HasPrefix(text, "…") && (slices.Contains(fields, "annotations") || strings.Contains(text, "value")):
		return v.hide(manifest, text)
	}
	return text
}

// scalar keeps what tells a clock, a copied version or a counter from a value that goes to and fro.
func (v *values) scalar(from source, text string, at int64) string {
	n, ok := number(text)
	clock, isTime := timestamp.Parse(text)
	if isTime && (!ok || clock.Sub(time.Unix(0, at)).Abs() < 24*time.Hour) || text != "" && v.versions[text] {
		return text
	}
	masked := v.hide(from, text)
	if !ok {
		return masked
	}
	if !v.sorted {
		slices.Sort(v.counters)
		v.counters, v.sorted = slices.Compact(v.counters), true
	}
	rank, _ := slices.BinarySearch(v.counters, n)
	return strconv.Itoa(rank + 1)
}

func (v *values) quoted(s string) string {
	return quotedValue.ReplaceAllStringFunc(s, func(pair string) string {
		m := quotedValue.FindStringSubmatch(pair)
		if plain, err := strconv.Unquote(`"` + m[2] + `"`); err == nil {
			m[2] = plain
		}
		return m[1] + v.hide(env, m[2])
	})
}

// logged masks a log line from where it starts to quote values.
func (v *values) logged(s string) string {
	if isEmbedded(s) {
		end := embedded.FindStringIndex(s)[1]
		return s[:end] + v.hide(manifest, s[end:])
	}
	if strings.Contains(s, "alue") && strings.Contains(strings.ToLower(s), "env") {
		return v.quoted(s)
	}
	return s
}

func (v *values) summary() string {
	var parts []string
	for from, noun := range []string{env: "env value", configMap: "ConfigMap value", manifest: "embedded manifest"} {
		if n := len(v.counts[from]); n == 1 {
			parts = append(parts, "1 "+noun)
		} else if n > 1 {
			parts = append(parts, fmt.Sprintf("%d %ss", n, noun))
		}
	}
	if len(parts) == 0 {
		return "Env and ConfigMap values are masked, and this capture has none"
	}
	return "Masked " + strings.Join(parts, ", ")
}
