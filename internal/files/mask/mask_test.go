package mask

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/google/pprof/profile"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/churnctl/churnctl/internal/files"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

func read(t testing.TB, stdin string, paths ...string) (records []*churnv1.Record) {
	t.Helper()
	if err := files.Read(t.Context(), paths, strings.NewReader(stdin), collect(&records)); err != nil {
		t.Fatal(err)
	}
	return records
}

func collect(into *[]*churnv1.Record) func(*churnv1.Record) error {
	return func(r *churnv1.Record) error {
		*into = append(*into, r)
		return nil
	}
}

func masked(t testing.TB, records []*churnv1.Record, o Options) (out []*churnv1.Record) {
	t.Helper()
	m := New(o, collect(&out))
	for _, r := range records {
		if err := m.Add(r); err != nil {
			t.Fatal(err)
		}
	}
	if err := m.Close(); err != nil {
		t.Fatal(err)
	}
	return out
}

func wire(t testing.TB, records []*churnv1.Record) string {
	var all []byte
	for _, r := range records {
		var err error
		if all, err = (proto.MarshalOptions{Deterministic: true}).MarshalAppend(all, r); err != nil {
			t.Fatal(err)
		}
	}
	return string(all)
}

// watchOf returns a watch on which an object takes each of these bodies in turn.
func watchOf(kind string, bodies ...string) string {
	var b strings.Builder
	for i, body := range bodies {
		annotations, body, ok := strings.Cut(body, "|")
		if !ok {
			annotations, body = "", annotations
		}
		fmt.Fprintf(&b, `{"type":"MODIFIED","object":{"apiVersion":"v1","kind":%q,"metadata":{"name":"cart","uid":"u","resourceVersion":"%d"%s},%s}}`+"\n", kind, 9000+i, annotations, body)
	}
	return b.String()
}

func TestAPlantedValueIsInNoRecord(t *testing.T) {
	env := func(items string) string { return `"spec":{"containers":[{"name":"c","env":[` + items + `]}]}` }
	applied := func(body string) string {
		return `,"annotations":{"kubectl.kubernetes.io/last-applied-configuration":` + strconv.Quote("{"+body+"}") + `}|"spec":{}`
	}
	a, b := `{"name":"A","value":"planted-1"}`, `{"name":"B","value":"planted-2 `+strings.Repeat("x", 300)+`"}`
	for name, input := range map[string]string{
		"env":                watchOf("Pod", `"spec":{}`, env(a), env(a+","+b), env(b+","+a), env(strings.Replace(a, "-1", "-3", 1)), env(""), env(a+","+a), env(b), `"spec":{"containers":[{"name":"c"}]}`, env(b)),
		"env as a map":       watchOf("Widget", `"spec":{}`, `"spec":{"extraEnv":{"A":"planted"}}`, `"spec":{"extraEnv":{"A":"planted2"}}`),
		"env as strings":     watchOf("Widget", `"spec":{"env":[]}`, `"spec":{"env":["A=planted","B=1"]}`, `"spec":{"env":["B=1","A=planted"]}`),
		"ConfigMap":          watchOf("ConfigMap", `"x":1`, `"data":{"a":"planted"}`, `"data":{"a":"b","c.txt":"planted"}`, `"binaryData":{"a":"planted"}`),
		"last applied":       watchOf("Pod", `"spec":{}`, applied(env(a)), applied(env(b+","+a)), applied(env(b+","+b))),
		"YAML in a string":   watchOf("Widget", `"spec":{}`, `"spec":{"values":"env:\n- name: A\n  value: planted"}`, `"spec":{"values":"data:\n  a: planted"}`),
		"copied elsewhere":   watchOf("ConfigMap", `"args":["--to=planted.example"]`, `"args":["-t","planted.example"]`, `"data":{"f":"a: 1\nto: planted.example\n"}`),
		"logged":             "level=error msg=\"no route to planted-1\"\n" + watchOf("Pod", env(a), env(a), env(a)),
		"logged in a dump":   "level=error msg=" + strconv.Quote("drift: "+env(a)) + "\n" + `level=error msg="EnvVar{Name:\"A\", Value:\"planted\"}"` + "\n",
		"quoted by an error": "level=error msg=" + strconv.Quote(`spec.env[0].value: Invalid value: "planted"`) + "\n",
	} {
		records := read(t, input, "-")
		before := wire(t, records)
		for _, o := range []Options{{}, {Anonymize: true}} {
			if got := wire(t, masked(t, records, o)); strings.Contains(got, "planted") || !strings.Contains(before, "planted") {
				t.Errorf("%s, %+v: %q", name, o, regexp.MustCompile(`(?s).{0,60}planted`).FindAllString(got, -1))
			}
		}
		if wire(t, records) != before {
			t.Errorf("%s: the caller's records were changed", name)
		}
	}
}

func TestChangedValuesKeepTheirShape(t *testing.T) {
	data := func(flip, count, version string, second int) string {
		return fmt.Sprintf(`"data":{"a":%q,"b":%q,"c":%q,"d":"2026-01-02T03:04:%02dZ"}`, flip, count, version, second)
	}
	records := read(t, watchOf("ConfigMap", data("x", "741", "1", 1), data("y", "742", "9000", 2), data("x", "743", "9001", 3)), "-")
	out := masked(t, records, Options{})
	var texts []string
	for i, r := range out {
		for j, f := range r.GetChange().GetFields() {
			texts = append(texts, f.GetAfter().GetText())
			if f.GetAfter().GetHash() != records[i].GetChange().GetFields()[j].GetAfter().GetHash() {
				t.Errorf("the hash of %s changed", f.GetPath())
			}
		}
	}
	if got, want := strings.Join(texts, " "), "masked#5 3 9000 2026-01-02T03:04:02Z masked#1 4 9001 2026-01-02T03:04:03Z"; got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
	if gap := out[len(out)-1].GetGap(); gap.GetStage() != churnv1.Gap_STAGE_MASK || !strings.Contains(gap.GetReason(), "ConfigMap values") {
		t.Errorf("the last record is %v", out[len(out)-1])
	}
}

const cluster = `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"acme-billing-7d9c5b6f48-m4rwq","namespace":"tenant-zebra",` +
	`"labels":{"app.kubernetes.io/name":"billing","pod-template-hash":"7d9c5b6f48"},"ownerReferences":[{"apiVersion":"apps/v1","kind":"ReplicaSet","name":"acme-billing-7d9c5b6f48","controller":true}]},` +
	`"spec":{"nodeName":"ip-10-1-2-3.orchid.internal","serviceAccountName":"acme-robot","containers":[{"name":"manager","image":"123456789012.registry.example/acme/billing:v1.2",` +
	`"env":[{"name":"GOMAXPROCS","value":"2"},{"name":"WATCH_NAMESPACE","value":"tenant-zebra"}],"args":["--hook=https://walrus.example/x"],"resources":{"limits":{"cpu":"100m"}}}]},"status":{"podIP":"10.1.2.3"}}
{"apiVersion":"v1","kind":"Service","metadata":{"name":"hook","namespace":"kube-system"},"spec":{"selector":{"app.kubernetes.io/name":"billing"}}}
{"auditID":"1","verb":"update","user":{"username":"system:serviceaccount:tenant-zebra:acme-robot"},"userAgent":"acmectl/v1 (linux/amd64)"}
{"auditID":"2","verb":"update","user":{"username":"quokka@corp.example"}}
level=error msg="Acme cannot reach tenant-zebra/cart" name=cart
kyc_admission_requests_total{resource_namespace="narwhal"} 1
`

func TestAnonymizeKeepsTheLinks(t *testing.T) {
	records := append(read(t, cluster, "-"),
		&churnv1.Record{Cluster: "prod-lemur", Signal: &churnv1.Record_Gap{Gap: &churnv1.Gap{Stage: churnv1.Gap_STAGE_READ, Reason: "gecko.txt was skipped: it is empty"}}})
	out := masked(t, records, Options{Anonymize: true})
	all := wire(t, out)
	for _, private := range strings.Fields("acme billing zebra m4rwq orchid 10-1-2-3 10.1.2.3 123456789012 walrus quokka cart narwhal lemur gecko") {
		if strings.Contains(strings.ToLower(all), private) || !strings.Contains(wire(t, records), private) {
			t.Errorf("%s was not replaced", private)
		}
	}
	for _, public := range []string{"kube-system", `"GOMAXPROCS","value":"2"`, `"cpu":"100m"`, `"kind":"ReplicaSet"`, ":v1.2", "was skipped: it is empty", namesReplaced} {
		if !strings.Contains(all, public) {
			t.Errorf("%s was lost", public)
		}
	}
	var pod, service struct {
		Metadata struct {
			Name, Namespace string
			Labels          map[string]string
			OwnerReferences []struct{ Name string }
		}
		Spec struct {
			ServiceAccountName, NodeName string
			Selector                     map[string]string
		}
	}
	if json.Unmarshal(out[2].GetObject().GetJson(), &pod) != nil || json.Unmarshal(out[3].GetObject().GetJson(), &service) != nil {
		t.Fatal("an object is no longer JSON")
	}
	const label = "app.kubernetes.io/name"
	target := out[4].GetTarget()
	for link, holds := range map[string]bool{
		"user":     out[0].GetAudit().GetUser() == "system:serviceaccount:"+pod.Metadata.Namespace+":"+pod.Spec.ServiceAccountName,
		"owner":    strings.HasPrefix(pod.Metadata.Name, pod.Metadata.OwnerReferences[0].Name+"-"),
		"selector": pod.Metadata.Labels[label] != "" && pod.Metadata.Labels[label] == service.Spec.Selector[label],
		"target":   target.GetPod() == pod.Metadata.Name && target.GetNamespace() == pod.Metadata.Namespace && target.GetNode() == pod.Spec.NodeName,
		"workload": strings.HasPrefix("Deployment/"+pod.Metadata.Name, target.GetWorkload()+"-"),
		"log":      strings.Contains(out[4].GetLogs().GetLines()[0].GetMessage(), pod.Metadata.Namespace+"/"+out[4].GetLogs().GetLines()[0].GetName()),
	} {
		if !holds {
			t.Errorf("the link by %s broke", link)
		}
	}
	if again := wire(t, masked(t, records, Options{Anonymize: true})); again != all {
		t.Error("the same records gave other names")
	}
}

func TestStandInsKeepWhatDigitsMean(t *testing.T) {
	n := newNames()
	var got []string
	for _, s := range []string{"web-0", "web1", "web2", "job-x7kqp", "job-29473920"} {
		got = append(got, n.replace(name, n.learn(name, s)))
	}
	got = append(got, n.replace(controller, "job"), n.replace(controller, "sync-web-0"))
	if want := "anona-0 anona1 anona2 anonb-anon0c anonb-anon0d job sync-anona-0"; strings.Join(got, " ") != want {
		t.Errorf("got %q\nwant %s", got, want)
	}
}

func TestProfiles(t *testing.T) {
	var buf bytes.Buffer
	p := &profile.Profile{SampleType: []*profile.ValueType{{Type: "cpu"}}, Sample: []*profile.Sample{{Value: []int64{7}, Label: map[string][]string{"tenant": {"zebra"}}}}}
	p.Mapping = []*profile.Mapping{{ID: 1, File: "/bin/zebra"}}
	if err := p.WriteUncompressed(&buf); err != nil {
		t.Fatal(err)
	}
	record := &churnv1.Record{Cluster: "zebra", Signal: &churnv1.Record_Profile{Profile: &churnv1.Profile{Pprof: buf.Bytes()}}}
	var out []*churnv1.Record
	if err := New(Options{}, collect(&out)).Add(record); err != nil || len(out) != 1 {
		t.Errorf("a profile was held: %v", err)
	}
	got, err := profile.ParseData(masked(t, []*churnv1.Record{record}, Options{Anonymize: true})[0].GetProfile().GetPprof())
	if err != nil || len(got.Sample[0].Label) > 0 || got.Sample[0].Value[0] != 7 || got.Mapping[0].File != "/bin/anona" {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestHashesOfCredentialsBecomeNumbers(t *testing.T) {
	records := read(t, `{"apiVersion":"v1","kind":"Secret","metadata":{"name":"s"},"data":{"a":"x","b":"y","c":"x"}}`, "-")
	const want = `"data":{"a":"redacted-0000000000000001","b":"redacted-0000000000000002","c":"redacted-0000000000000001"}`
	if got := string(masked(t, records, Options{})[0].GetObject().GetJson()); !strings.Contains(got, want) {
		t.Errorf("got %s", got)
	}
}

func FuzzChange(f *testing.F) {
	f.Add(`spec.containers[name=c].env[name="a]"].value`, `[{"name":"A","value":"x`)
	f.Add(`metadata.labels["a/b"]`, "10.0.0.1 https://a.b")
	f.Fuzz(func(t *testing.T, path, text string) {
		field := &churnv1.FieldChange{Path: strings.ToValidUTF8(path, ""), After: &churnv1.Value{Text: strings.ToValidUTF8(text, ""), Hash: 7}}
		out := masked(t, []*churnv1.Record{{Signal: &churnv1.Record_Change{Change: &churnv1.Change{Fields: []*churnv1.FieldChange{field}}}}}, Options{Anonymize: true})
		if wire(t, out); out[0].GetChange().GetFields()[0].GetAfter().GetHash() != 7 {
			t.Error("the hash changed")
		}
	})
}

func TestFieldsOfALaterReleaseAreLeftOut(t *testing.T) {
	later := protowire.AppendString(protowire.AppendTag(nil, 99, protowire.BytesType), "hunter2")
	change, profile, signal := &churnv1.Change{}, &churnv1.Profile{}, &churnv1.Record{}
	for _, m := range []proto.Message{change, profile, signal} {
		m.ProtoReflect().SetUnknown(later)
	}
	out := masked(t, []*churnv1.Record{{Signal: &churnv1.Record_Change{Change: change}}, {Signal: &churnv1.Record_Profile{Profile: profile}}, signal}, Options{})
	if got := wire(t, out); strings.Contains(got, "hunter2") || !strings.Contains(got, "newer churnctl") || out[0].GetProfile() == nil || out[1].GetChange() == nil {
		t.Errorf("got %v", out)
	}
}
