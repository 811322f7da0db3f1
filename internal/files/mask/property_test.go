package mask

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/pprof/profile"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/churnctl/churnctl/internal/extract/objdiff"
	"github.com/churnctl/churnctl/internal/extract/redact"
	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/internal/report/export"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// planter makes words that occur nowhere else, and text around them.
type planter struct {
	*rand.Rand
	t *testing.T
}

var planted = regexp.MustCompile(`(?i).{0,60}zqj[a-z]{6}.{0,20}`)

func pick[T any](p planter, items ...T) T { return items[p.IntN(len(items))] }

func (p planter) word() string {
	letters := []byte("zqj")
	for range 6 {
		letters = append(letters, byte('a'+p.IntN(26)))
	}
	return string(letters)
}

// shapes are what real strings look like, with @ for each word that must not come out.
var shapes = []string{
	"@", "@", "@-@-7", "@7f3a", "@/@", "@.@.example", "@_@", "@:@", "-p@", "--license=@", "--v=2@", "@=@", "12@", "é@é",
	"https://@:@\\@@.example/@?@=@", "system:serviceaccount:@:@", "system:node:@", "system:@", "kubernetes.io/@",
	"@ @: @ 3 of 10 @", "@\n@: @\n", `{"@":"@","name":"@"}`, `["@",{"@":[1,"@"`, `[{"name":"@","value":"@…`, "…@ @",
	"2026-01-02T03:04:05Z @", "2026-01-02T03:04:05Z@", "sha256:@", "@/v1 (@) kubernetes/@/@", "Pod/@", "apps/@",
	`@ "@" not found`, `pods "@" is forbidden: User "@" cannot get resource "pods" in the namespace "@": @`,
	`Operation cannot be fulfilled on @ "@": the object has been modified; @`, `admission webhook "@" denied the request: @`,
	`Pod "@" is invalid: spec.env[@].@: Invalid value: "@": @`, `failed to list @: '@' \"@\"`, "exceeded quota: @, @",
	`violates PodSecurity "@": @`, "Pod resources updated by @: @", "cpu limit for container @", "pprof on port 80@",
}

func (p planter) text() string {
	shape := strings.ReplaceAll(pick(p, shapes...), `\@`, "\x00")
	for strings.Contains(shape, "@") {
		shape = strings.Replace(shape, "@", pick(p, p.word(), p.word(), "x"+strings.ToUpper(p.word())+"0"), 1)
	}
	return strings.ReplaceAll(shape, "\x00", "@")
}

// fieldNames are those to which the masking gives a meaning, and some to which it gives none.
var fieldNames = strings.Fields(`name namespace secretName kind apiVersion apiGroups resources verbs uid resourceVersion
	type reason phase message conditions labels annotations matchLabels matchExpressions key values selector data env
	value args command extraArgs image imageID holderIdentity limits cpu containers replicas total vpaUpdates
	metadata webhooks rules subresource operations license url`)

func (p planter) json(depth int) any {
	switch n := p.IntN(6); {
	case depth == 0 || n == 0:
		return p.text()
	case n == 1:
		return []any{p.json(depth - 1), p.json(depth - 1)}
	}
	return p.members(depth)
}

func (p planter) members(depth int) map[string]any {
	object := map[string]any{p.text(): p.text()}
	for range 4 {
		object[pick(p, fieldNames...)] = p.json(depth - 1)
	}
	return object
}

// object returns a version of an object that has fresh words everywhere but in its identity.
func (p planter) object(ref *churnv1.ObjectRef) string {
	data, err := json.Marshal(map[string]any{
		"metadata": map[string]any{
			"namespace": ref.GetNamespace(), "name": ref.GetName(), "uid": ref.GetUid(),
			"labels": map[string]any{p.text(): p.text(), "app": p.text()}, "annotations": map[string]any{p.text(): p.text()},
		},
		"spec": map[string]any{"template": p.members(3)}, "status": map[string]any{"conditions": p.members(3)},
		"data": p.members(2),
	})
	must(p.t, err)
	return string(data)
}

// history returns a whole object and a change of it.
func (p planter) history(ref *churnv1.ObjectRef, at int64) []*churnv1.Record {
	tracker := objdiff.NewTracker(redact.New(nil), 1<<20)
	event := objdiff.Event{Type: churnv1.Change_TYPE_MODIFIED, Ref: ref, JSON: p.object(ref)}
	must(p.t, tracker.Seed(event))
	event.JSON = p.object(ref)
	change, err := tracker.Observe(event)
	must(p.t, err)
	return []*churnv1.Record{
		{TimeUnixNano: at, Signal: &churnv1.Record_Change{Change: change}},
		{TimeUnixNano: at, Signal: &churnv1.Record_Object{Object: &churnv1.Object{Ref: ref, Json: []byte(p.object(ref))}}},
	}
}

func (p planter) profile() []byte {
	var out bytes.Buffer
	must(p.t, (&profile.Profile{
		SampleType: []*profile.ValueType{{Type: p.text(), Unit: p.text()}}, DefaultSampleType: p.text(),
		PeriodType: &profile.ValueType{Type: p.text(), Unit: p.text()},
		Comments:   []string{p.text()}, DocURL: p.text(), DropFrames: p.text(), KeepFrames: p.text(),
		Mapping: []*profile.Mapping{{ID: 1, File: p.text(), BuildID: p.text()}, {ID: 2, File: p.text()}},
		Sample: []*profile.Sample{{
			Value: []int64{1}, Label: map[string][]string{p.text(): {p.text()}, "time": {p.text()}},
			NumLabel: map[string][]int64{p.text(): {1}, "time": {1}}, NumUnit: map[string][]string{"time": {p.text()}},
		}},
	}).WriteUncompressed(&out))
	return out.Bytes()
}

// published are the fields that the manual says every export keeps: types, and names in the operator's code.
var published = setOf(`ObjectRef.group ObjectRef.kind ObjectRef.resource Resource.group Resource.kind Resource.resource
	Gap.group Gap.resource Frame.function Frame.file Series.name`)

// fill plants in every other string of a message, whatever fields it has by now.
func (p planter) fill(m protoreflect.Message) {
	fields := m.Descriptor().Fields()
	for i := range fields.Len() {
		switch field := fields.Get(i); {
		case published[ruleName(field)]:
		case field.IsMap() && field.MapKey().Kind() == protoreflect.StringKind:
			entries := m.Mutable(field).Map()
			for _, key := range []string{p.text(), "name", "namespace", "host", "code", "result", "resource"} {
				entries.Set(protoreflect.ValueOfString(key).MapKey(), p.value(field.MapValue(), entries.NewValue()))
			}
		case field.IsList():
			list := m.Mutable(field).List()
			list.Append(p.value(field, list.NewElement()))
		case !field.IsMap():
			m.Set(field, p.value(field, m.NewField(field)))
		}
	}
}

func (p planter) value(field protoreflect.FieldDescriptor, empty protoreflect.Value) protoreflect.Value {
	switch kind := field.Kind(); {
	case kind == protoreflect.MessageKind:
		p.fill(empty.Message())
	case kind == protoreflect.StringKind:
		return protoreflect.ValueOfString(p.text())
	case ruleName(field) == "Profile.pprof":
		return protoreflect.ValueOfBytes(p.profile())
	case kind == protoreflect.BytesKind:
		return protoreflect.ValueOfBytes(encode(p.members(3)))
	}
	return empty
}

// signals returns a record of each signal there is, with a word in every string.
func (p planter) signals(target *churnv1.Target, at int64) (records []*churnv1.Record) {
	signals := (&churnv1.Record{}).ProtoReflect().Descriptor().Oneofs().ByName("signal").Fields()
	for i := range signals.Len() {
		r := &churnv1.Record{TimeUnixNano: at, Target: target}
		if target == nil {
			r.Target = &churnv1.Target{}
			p.fill(r.Target.ProtoReflect())
		}
		p.fill(r.ProtoReflect().Mutable(signals.Get(i)).Message())
		records = append(records, r)
	}
	return records
}

// plantAround adds to a capture with a loop: in the looping object, in its operator's pod and signals,
// and in objects and pods that have nothing to do with either.
func (p planter) plantAround(base []*churnv1.Record, f report.Finding) []*churnv1.Record {
	at, looping := f.Window.End.UnixNano(), f.Objects[0]
	records := slices.Concat(base,
		p.signals(nil, at), p.signals(&churnv1.Target{Namespace: f.Namespace, Pod: f.Pod, Container: f.Container}, at))
	for _, ref := range []*churnv1.ObjectRef{
		{Group: "example.com", Kind: looping.Kind, Namespace: looping.Namespace, Name: looping.Name},
		{Kind: "Pod", Namespace: f.Namespace, Name: f.Pod},
		{Kind: "Service", Namespace: f.Namespace, Name: p.word(), Uid: p.word()},
		{Kind: "ConfigMap", Namespace: f.Namespace, Name: p.word() + "-1"},
		{Kind: "Namespace", Name: p.word()},
		{Group: "example.com", Kind: looping.Kind, Namespace: p.word(), Name: p.word()},
	} {
		ref.Version = "v1"
		records = append(records, p.history(ref, at)...)
	}
	cluster := p.text()
	for i, r := range records {
		records[i] = proto.CloneOf(r)
		records[i].Cluster = cluster
	}
	return records
}

// exports returns all that can be written of some records. A bundle holds them as they are on the wire.
func exports(t *testing.T, records []*churnv1.Record) map[string]string {
	r, detail := analyze(t, records)
	out := map[string]string{"bundle": wire(t, records), "JSON": string(encode(r))}
	for _, format := range export.Extensions() {
		var file bytes.Buffer
		must(t, export.Write(&file, export.Format(format), r, detail, export.Options{}))
		out[format] = file.String()
		if unzipped, err := gzip.NewReader(&file); err == nil {
			data, err := io.ReadAll(unzipped)
			must(t, err)
			out[format] = string(data)
		}
	}
	return out
}

func TestNoPlantedWordIsInAnyExport(t *testing.T) {
	base := example(t)
	source, _ := analyze(t, base)
	for seed := range uint64(10) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			records := planter{rand.New(rand.NewPCG(seed, 0)), t}.plantAround(base, source.Findings[0])
			before := wire(t, records)
			if seed == 0 {
				// Without masking, the search does find them.
				plain := exports(t, records)
				for _, format := range []string{"bundle", "JSON", ".md", ".html"} {
					if !hasPlanted(plain[format]) {
						t.Errorf("the unmasked %s has no planted word", format)
					}
				}
			}
			out, result := maskWithResult(t, records, Options{Anonymize: seed%2 == 1})
			if len(result.Source.Findings) == 0 {
				t.Fatal("the planting hid the loop, so no object is involved")
			}
			for format, content := range exports(t, out) {
				if hasPlanted(content) {
					t.Errorf("%s has %q", format, planted.FindAllString(content, 5))
				}
			}
			if wire(t, records) != before {
				t.Error("the caller's records were changed")
			}
		})
	}
}

func hasPlanted(s string) bool {
	return (strings.Contains(s, "zqj") || strings.Contains(s, "ZQJ")) && planted.MatchString(s)
}

func TestEveryRuleIsForAField(t *testing.T) {
	fields := set{}
	var walk func(protoreflect.MessageDescriptor)
	walk = func(m protoreflect.MessageDescriptor) {
		for i := range m.Fields().Len() {
			field := m.Fields().Get(i)
			if fields.add(ruleName(field)); field.Message() != nil {
				walk(field.Message())
			}
		}
	}
	walk((&churnv1.Record{}).ProtoReflect().Descriptor())
	for name := range rules {
		if !fields[name] {
			t.Errorf("the records have no field %s", name)
		}
	}
}
