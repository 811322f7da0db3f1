package analysis

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/pprof/profile"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/churnctl/churnctl/internal/analysis/convention"
	"github.com/churnctl/churnctl/internal/files"
	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/internal/testutil"
	"github.com/churnctl/churnctl/internal/testutil/laws"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// eachCapture runs a test on every made-up scenario and, where they are present, on the recordings of real operators.
func eachCapture(t *testing.T, test func(t *testing.T, records []*churnv1.Record, seeded *rand.Rand)) {
	for i, s := range slices.Concat(loops, costs, kinds) {
		t.Run(s.name, func(t *testing.T) { test(t, s.records(t), rand.New(rand.NewPCG(7, uint64(i)))) })
	}
	t.Run("recordings", func(t *testing.T) {
		for i, folder := range testutil.Recordings(t, "incidents/*/capture", "unsolved/*/capture") {
			t.Run(filepath.Base(filepath.Dir(folder)), func(t *testing.T) { test(t, recording(t, folder), rand.New(rand.NewPCG(8, uint64(i)))) })
		}
	})
}

var recordings = map[string][]*churnv1.Record{}

func recording(t *testing.T, folder string) []*churnv1.Record {
	if recordings[folder] == nil {
		err := files.Read(t.Context(), []string{folder}, os.Stdin, func(r *churnv1.Record) error {
			recordings[folder] = append(recordings[folder], r)
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return slices.Clone(recordings[folder])
}

// diagnosis is what must not depend on names: the causes, and the lines of the first.
func diagnosis(r *report.Report) string {
	said := answer(r)
	for _, f := range r.Findings[:min(1, len(r.Findings))] {
		for _, frame := range f.RootCause {
			said += fmt.Sprint(":", frame.Line)
		}
		said += fmt.Sprint(" in a pod: ", f.Pod != "")
	}
	return said
}

func TestTheOrderOfRecordsDoesNotShow(t *testing.T) {
	eachCapture(t, func(t *testing.T, records []*churnv1.Record, seeded *rand.Rand) {
		want, _ := json.Marshal(analyse(t, records))
		seeded.Shuffle(len(records), func(i, j int) { records[i], records[j] = records[j], records[i] })
		if got, _ := json.Marshal(analyse(t, records)); string(got) != string(want) {
			t.Errorf("shuffled records give\n%s\nnot\n%s", got, want)
		}
	})
}

func TestLaws(t *testing.T) {
	eachCapture(t, func(t *testing.T, records []*churnv1.Record, _ *rand.Rand) { laws.Check(t, analyse, records) })
}

// Losing signals may cost the answer. It must never turn a healthy operator into a culprit, nor break the report.
func TestLostSignalsAccuseNobody(t *testing.T) {
	eachCapture(t, func(t *testing.T, records []*churnv1.Record, seeded *rand.Rand) {
		healthy := analyse(t, records).Verdict == report.Healthy
		for range 2 {
			lost, undated := seeded.Uint32(), seeded.Uint32()&seeded.Uint32()
			var kept []*churnv1.Record
			for _, r := range records {
				m := r.ProtoReflect()
				signal := uint32(1) << m.WhichOneof(m.Descriptor().Oneofs().ByName("signal")).Number()
				// A watch file that is lost takes its coverage along.
				if r.GetCoverage() != nil {
					signal = 1 << m.Descriptor().Fields().ByName("change").Number()
				}
				// The watch's sample of a changing object comes with its changes.
				if ref := r.GetObject().GetRef(); ref.GetKind() == "Widget" {
					signal = 1 << m.Descriptor().Fields().ByName("change").Number()
				}
				if undated&signal != 0 {
					r = &churnv1.Record{Target: r.GetTarget(), Signal: r.GetSignal()}
				}
				if lost&signal == 0 {
					kept = append(kept, r)
				}
			}
			r := analyse(t, kept)
			if _, err := json.Marshal(r); err != nil || healthy && slices.ContainsFunc(r.Findings, blamesAPod) {
				t.Errorf("without signals %b and the times of %b: %v, %s: %s", lost&0x3ff0, undated&0x3ff0, err, answer(r), r.Summary)
			}
		}
	})
}

func blamesAPod(f report.Finding) bool { return f.Pod != "" }

// conventions are the words that Kubernetes and its libraries give a meaning. All others are the operator's own.
var conventions = regexp.MustCompile(`(?i)^(status|spec|metadata|annotations|labels|finalizers|template|replicas|conditions|lastTransitionTime|reconcile\w*|sync\w*|func|gowrap|process|next|work|item)$`)

// renamer replaces the operator's own words, the same way wherever they occur.
type renamer struct {
	words *regexp.Regexp
	shift rune
}

// ownWords gathers the words of custom kinds, changing fields and the functions on the call path.
func ownWords(r *report.Report) []string {
	var names []string
	for _, f := range r.Findings {
		for _, o := range f.Objects {
			if names = append(names, o.Fields...); isCustom(o) {
				names = append(names, o.Kind)
			}
		}
		for _, frame := range f.RootCause {
			if strings.HasPrefix(frame.Function, "k8s.io/") {
				continue
			}
			names = append(names, frame.Function[strings.LastIndexByte(frame.Function, '/')+1:])
		}
	}
	for _, c := range r.Churn {
		if isCustom(c.Object) {
			names = append(names, c.Kind)
		}
	}
	words := regexp.MustCompile(`[A-Za-z]{5,}`).FindAllString(strings.Join(names, " "), -1)
	return slices.DeleteFunc(words, func(w string) bool {
		return conventions.MatchString(w) || slices.Contains(strings.Fields("controller controllers client internal resources containers"), w)
	})
}

func isCustom(o report.Object) bool {
	group, _, _ := strings.Cut(o.APIVersion, "/")
	// The analysis may know OLM's Subscription, as it knows Kubernetes' own kinds.
	return convention.IsCustom(group) && len(o.Kind) >= 5 && o.Kind != "Deployment" && o.Kind != "Subscription"
}

func (n renamer) text(s string) string {
	return n.words.ReplaceAllStringFunc(s, func(word string) string {
		plural := strings.TrimPrefix(word, n.words.FindStringSubmatch(word)[1])
		return strings.Map(func(r rune) rune {
			base := map[bool]rune{true: 'a', false: 'A'}[r >= 'a']
			return base + (r-base+n.shift)%26
		}, strings.TrimSuffix(word, plural)) + plural
	})
}

func (n renamer) function(name string) string {
	if top, _, _ := strings.Cut(name, "/"); !strings.Contains(name, "/") || !strings.Contains(top, ".") || strings.HasSuffix(top, "k8s.io") {
		return name
	}
	return n.text(name)
}

func (n renamer) message(m protoreflect.Message) {
	m.Range(func(f protoreflect.FieldDescriptor, v protoreflect.Value) bool {
		switch {
		case f.IsMap():
			v.Map().Range(func(k protoreflect.MapKey, label protoreflect.Value) bool {
				v.Map().Set(k, protoreflect.ValueOfString(n.text(label.String())))
				return true
			})
		case f.IsList() && f.Message() != nil:
			for i := range v.List().Len() {
				n.message(v.List().Get(i).Message())
			}
		case f.IsList():
		case f.Message() != nil:
			n.message(v.Message())
		case f.Name() == "function":
			m.Set(f, protoreflect.ValueOfString(n.function(v.String())))
		case f.Name() == "json":
			m.Set(f, protoreflect.ValueOfBytes(regexp.MustCompile(`"kind":"\w+"`).ReplaceAllFunc(v.Bytes(), func(b []byte) []byte { return []byte(n.text(string(b))) })))
		case slices.Contains([]protoreflect.Name{"kind", "object_kind", "resource", "path", "controller", "error"}, f.Name()) && f.Kind() == protoreflect.StringKind:
			m.Set(f, protoreflect.ValueOfString(n.text(v.String())))
		}
		return true
	})
}

func (n renamer) record(t *testing.T, r *churnv1.Record) *churnv1.Record {
	r = proto.CloneOf(r)
	n.message(r.ProtoReflect())
	if p := r.GetProfile(); p != nil {
		parsed, err := profile.ParseData(p.GetPprof())
		if err != nil {
			t.Fatal(err)
		}
		for _, f := range parsed.Function {
			f.Name = n.function(f.Name)
		}
		var b strings.Builder
		if err := parsed.WriteUncompressed(&b); err != nil {
			t.Fatal(err)
		}
		p.Pprof = []byte(b.String())
	}
	return r
}

func TestTheOperatorsOwnNamesDoNotMatter(t *testing.T) {
	eachCapture(t, func(t *testing.T, records []*churnv1.Record, seeded *rand.Rand) {
		before := analyse(t, records)
		words := append(ownWords(before), "Widget")
		n := renamer{regexp.MustCompile(`(?i)\b(` + strings.Join(words, "|") + `)s?\b`), 1 + seeded.Int32N(25)}
		for i, r := range records {
			records[i] = n.record(t, r)
		}
		after := analyse(t, records)
		if diagnosis(after) != diagnosis(before) {
			t.Errorf("with %q renamed: %s, want %s", words, diagnosis(after), diagnosis(before))
		}
		if len(before.Churn) > 0 && isCustom(before.Churn[0].Object) && after.Churn[0].Kind == before.Churn[0].Kind {
			t.Errorf("the kind %s was not renamed", before.Churn[0].Kind)
		}
	})
}
