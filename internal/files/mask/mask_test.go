package mask

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"github.com/google/pprof/profile"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/internal/testutil"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// shop is a capture in which the operator cart-operator keeps stamping the Cart shop/basket,
// while someone edits an Employee in another namespace.
func shop(t testing.TB) []*churnv1.Record {
	var b strings.Builder
	b.WriteString(`{"apiVersion":"v1","kind":"Pod","metadata":{"name":"cart-operator-0","namespace":"shop"},` +
		`"spec":{"nodeName":"ip-10-1-2-3","containers":[{"name":"manager","image":"example.com/cart-operator:v1.2",` +
		`"args":["--leader-elect","--sync-period=10s","--pin=4711","-psesame"],"resources":{"limits":{"cpu":"100m"}},` +
		`"env":[{"name":"GOMAXPROCS","value":"2"},{"name":"LICENSE","value":"99"}]}]}}
{"apiVersion":"example.com/v1","kind":"Cart","metadata":{"name":"basket","namespace":"shop",` +
		`"ownerReferences":[{"apiVersion":"example.com/v1","kind":"Store","name":"corner","controller":true}]},` +
		`"spec":{"mode":"express","size":3,"account":"123456","timeout":"30s","members":{"jane":"admin"}},` +
		`"status":{"conditions":[{"type":"Ready","status":"False","reason":"OutOfStock","message":"no oranges"}]}}
{"apiVersion":"hr.example/v1","kind":"Employee","metadata":{"name":"joe","namespace":"payroll"},"spec":{"wage":91000}}
`)
	event := func(i int, kind, namespace, name, manager, body string) {
		at := time.Date(2026, 1, 2, 3, 4, 0, 0, time.UTC).Add(time.Duration(i) * 20 * time.Millisecond)
		fmt.Fprintf(&b, `{"time":%q,"type":"MODIFIED","object":{"apiVersion":"example.com/v1","kind":%q,`+
			`"metadata":{"namespace":%q,"name":%q,"uid":"u-%[4]s","resourceVersion":"%[5]d","managedFields":[{"manager":%q,`+
			`"operation":"Update","time":%q,"fieldsV1":{"f:status":{"f:synced":{}}}}]},%s}}`+"\n",
			at.Format(time.RFC3339Nano), kind, namespace, name, 9000+i, manager, at.Format(time.RFC3339),
			strings.ReplaceAll(body, "NOW", at.Format(time.RFC3339Nano)))
	}
	objects := read(t, b.String(), "-")
	b.Reset()
	for i := range 200 {
		event(i, "Cart", "shop", "basket", "cart-operator", `"status":{"synced":"NOW"}`)
	}
	for i, wage := range []int{91000, 97000, 93000} {
		event(i, "Employee", "payroll", "joe", "wage-robot", fmt.Sprintf(`"spec":{"wage":%d}`, wage))
	}
	changes := slices.DeleteFunc(read(t, b.String(), "-"), func(r *churnv1.Record) bool { return r.GetObject() != nil })
	return slices.Concat(objects, changes, []*churnv1.Record{{
		Target: &churnv1.Target{Namespace: "shop", Pod: "cart-operator-0", Node: "ip-10-1-2-3"},
		Signal: &churnv1.Record_Logs{Logs: &churnv1.Logs{Lines: []*churnv1.LogLine{{
			Kind: churnv1.LogLine_KIND_ERROR, Namespace: "shop", Name: "basket", Error: `no stock for payroll/joe`,
		}}}},
	}})
}

func check(t *testing.T, records []*churnv1.Record, kept, hidden []string) {
	t.Helper()
	all := wire(t, records)
	for _, s := range kept {
		if !strings.Contains(all, s) {
			t.Errorf("%s was lost", s)
		}
	}
	for _, s := range hidden {
		if strings.Contains(all, s) {
			t.Errorf("%s was kept", s)
		}
	}
}

var private = strings.Fields("payroll joe wage 91000 97000 ip-10 4711 sesame LICENSE 123456 jane oranges")

func TestWhatAnExportKeeps(t *testing.T) {
	records := shop(t)
	check(t, records, append(private, "express", "no stock"), nil)
	out, got := maskWithResult(t, records, Options{})
	check(t, out, []string{
		"status.synced", "Employee", `"--leader-elect","--sync-period=10s","--pin=masked-`, `"cpu":"100m"`,
		`{"name":"GOMAXPROCS","value":"2"}`, `"size":3`, `"timeout":"30s"`, `"mode":"masked-`,
		`"reason":"OutOfStock","status":"False","type":"Ready"`,
	}, append(private, "express", "no stock"))
	got.Source = nil
	want := Result{
		Pods: []string{"cart-operator-0"}, Images: []string{"example.com/cart-operator:v1.2"}, Namespaces: []string{"shop"},
		Objects: []string{"Cart basket", "Store corner"}, Managers: []string{"cart-operator"},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got: %s", diff)
	}
	if wire(t, maskAll(t, records, Options{})) != wire(t, out) {
		t.Error("the same records gave other stand-ins")
	}
}

func TestAnonymizeKeepsTheOperator(t *testing.T) {
	out := maskAll(t, shop(t), Options{Anonymize: true})
	check(t, out, []string{"cart-operator-0", "example.com/cart-operator:v1.2", anonymizedNote},
		append(private, "shop", "basket", "corner"))
	r, _ := analyze(t, out)
	if o := r.Findings[0].Objects[0]; o.Namespace != r.Processes[0].Namespace || o.Writers[0] != "cart-operator" {
		t.Errorf("the object is %+v, and the pod %+v", o, r.Processes[0])
	}

	// A second export gives its own stand-ins no label that the first one's names have.
	again, _ := analyze(t, maskAll(t, out, Options{}))
	namespaces := set{}
	for _, c := range again.Churn {
		namespaces.add(c.Namespace)
	}
	if again.Summary != r.Summary || len(namespaces) != 2 || !slices.Contains(again.Remarks, anonymizedNote+".") {
		t.Errorf("got %+v", again)
	}
}

func TestReveal(t *testing.T) {
	reveal, err := ParseReveal([]string{"spec.mode", "status.conditions[*].message", "spec.wage", Errors})
	must(t, err)
	out, result := maskWithResult(t, shop(t), Options{Reveal: reveal})
	// It adds nothing of an object that is not involved, not even its name in an error.
	check(t, out, []string{`"mode":"express"`, "no oranges", "no stock for masked-"},
		strings.Fields("payroll joe 91000 123456"))
	if !slices.Equal(result.Unmatched, []string{"spec.wage"}) || len(result.Revealed) != 3 {
		t.Errorf("revealed %q, and not %q", result.Revealed, result.Unmatched)
	}
	for _, bad := range []string{"", "spec..mode", "spec.a b", "[*]", `spec["a`, "spec.env[name=A].value", "spec.args[1]"} {
		if _, err := ParseReveal([]string{bad}); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

func TestNumbersOfOtherObjectsKeepTheirOrder(t *testing.T) {
	var got []string
	for _, r := range maskAll(t, shop(t), Options{}) {
		if c := r.GetChange(); c.GetObject().GetKind() == "Employee" && len(c.GetFields()) > 0 {
			got = append(got, c.GetFields()[0].GetBefore().GetText(), c.GetFields()[0].GetAfter().GetText())
		}
	}
	if want := []string{"1", "3", "3", "2"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// bare returns a rewriter whose finding is about the Cart shop/basket.
func bare() *rewriter {
	basket := report.Object{Kind: "Cart", Namespace: "shop", Name: "basket"}
	r := &report.Report{Findings: []report.Finding{{Objects: []report.Object{basket}}}}
	var records []*churnv1.Record
	for _, key := range [][2]string{{"shop", "basket"}, {"payroll", "web-0"}, {"payroll", "web-1"}} {
		ref := &churnv1.ObjectRef{Group: "example.com", Kind: "Cart", Namespace: key[0], Name: key[1]}
		change := &churnv1.Change{Object: ref}
		records = append(records, &churnv1.Record{Signal: &churnv1.Record_Change{Change: change}})
	}
	return newRewriter(Options{}, r, records, nil, &profiles{})
}

func TestErrorsKeepTheirStructure(t *testing.T) {
	const same = ""
	const refusal = ` is forbidden: violates PodSecurity "restricted:latest": seccompProfile`
	const noRight = `failed to list *v1.Widget: widgets.acme.io is forbidden: User "system:serviceaccount:shop:default" ` +
		`cannot list resource "widgets" in API group "acme.io" at the cluster scope`
	const invalid = `Cart.example.com "basket" is invalid: spec.size: Invalid value: `
	for _, tc := range []struct{ text, want string }{
		{`Operation cannot be fulfilled on carts.example.com "basket": the object has been modified`, same},
		{noRight, same},
		{`admission webhook "check.policy.example" denied the request`, same},
		{`no matches for kind "Widget" in version "acme.io/v1"`, same},
		{`error syncing "shop/basket"`, same},
		{`conversion webhook for acme.io/v1, Kind=Widget`, same},
		{`failed to watch *own.Thing: it is forbidden`, `failed to watch *masked-a: masked-b is forbidden`},
		{`sales.corp.example is forbidden`, `masked-a is forbidden`},
		{`role cannot get resource "vault/prod/db"`, `masked-b "masked-a"`},
		{`cannot update status: timeout`, `masked-a-status: masked-b`},
		{`pods "web-1"` + refusal, `pods "masked-a-1"` + refusal},
		{`get login: secrets \"db\" not found`, `masked-a: secrets \"masked-b\" not found`},
		{invalid + `"big": too big`, invalid + `"masked-a": masked-b`},
		{`exceeded quota: compute, used: pods=10`, `exceeded quota: masked-a, masked-b: masked-c=#1`},
		{`dial tcp 10.0.0.7:5432: connect: connection refused`, `dial tcp #1:#2: masked-a: connection refused`},
		{`no payroll/web-0 at 2026-01-02T03:04:05Z`, `masked-c masked-a/masked-b-0 masked-d 2026-01-02T03:04:05Z`},
	} {
		if tc.want == same {
			tc.want = tc.text
		}
		if got := bare().message(tc.text); got != tc.want {
			t.Errorf("got  %s\nwant %s", got, tc.want)
		}
	}
}

func TestChangedValuesKeepTheirShape(t *testing.T) {
	for _, tc := range []struct{ path, text, want string }{
		{"status.items", `["b","a","b"]`, `status.items ["masked-a","masked-b","masked-a"]`},
		{"status.items", `[{"name":"basket","port":2},{"name":"x…`, `status.items [{"name":"basket","port":2},{}]…`},
		{"status.items", "[WARN] x", "status.items [masked-a"},
		{"status.conditions", `["Ready","Synced"]`, `status.conditions ["Ready","Synced"]`},
		{"status.conditions[type=Ready].reason", "Stale", "status.conditions[type=Ready].reason Stale"},
		{"status.hash", "5d41402a", "status.hash masked-0a"},
		{"status.tries", "4711", "status.tries 4711"},
		{"status.progress", "12/100", "status.progress 12/100"},
		{"status.message", "copied 40% of it", "status.message masked-a 40% masked-b"},
		{"spec.card", "4111111111111111", "spec.card 1000000001"},
		{"data.hash", "73456789", "data.masked-a 1000001"},
		{"data.pin", "4711", "data.masked-a 1"},
		{
			`metadata.annotations["control-plane.alpha.kubernetes.io/leader"]`, "x",
			`metadata.annotations["control-plane.alpha.kubernetes.io/leader"] masked-a`,
		},
		{"status.tenants.payroll[name=x]", "true", "status.tenants.masked-a[name=masked-b] true"},
	} {
		w := bare()
		path, at := w.path(place{involved: true}, tc.path)
		if got := path + " " + w.changed(at, tc.text); got != tc.want {
			t.Errorf("got  %s\nwant %s", got, tc.want)
		}
	}
}

func TestHiddenNamesLeaveAControllersName(t *testing.T) {
	w := bare()
	w.controllers.add("sync-payroll", "sync-web-0", "cart")
	got := []string{w.controller("sync-payroll"), w.controller("sync-web-0"), w.controller("cart")}
	if want := []string{"sync-masked-a", "sync-masked-b-0", "cart"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAQueueNamedByAForeignKeyIsMasked(t *testing.T) {
	w := bare()
	w.controllers.add("payroll/bonuses")
	if got, want := w.controller("payroll/bonuses"), "masked-a/masked-b"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAFailedOutcomeStaysOne(t *testing.T) {
	labels := map[string]string{"outcome": "FailedForJane", "status": "jane", "success": "false", "tenant": "jane"}
	want := map[string]string{"outcome": "failed-maskeda", "status": "masked-b", "success": "false", "maskedc": "masked-b"}
	if diff := cmp.Diff(want, bare().labels(&churnv1.Metrics_Series{Labels: labels})); diff != "" {
		t.Errorf("-want +got: %s", diff)
	}
}

func TestAProfileKeepsItsSamplesAndItsProgram(t *testing.T) {
	var buf bytes.Buffer
	must(t, (&profile.Profile{
		SampleType: []*profile.ValueType{{Type: "cpu"}}, Mapping: []*profile.Mapping{{ID: 1, File: "/home/jane/zebra"}},
		Sample: []*profile.Sample{{
			Value: []int64{7}, Label: map[string][]string{"tenant": {"x"}}, NumLabel: map[string][]int64{"time": {5}},
		}},
	}).WriteUncompressed(&buf))
	record := func(pprof []byte) *churnv1.Record {
		return &churnv1.Record{Signal: &churnv1.Record_Profile{Profile: &churnv1.Profile{Pprof: pprof}}}
	}
	out := maskAll(t, []*churnv1.Record{record(buf.Bytes()), record([]byte("damaged"))}, Options{Anonymize: true})
	got, err := profile.ParseData(out[0].GetProfile().GetPprof())
	must(t, err)
	if s := got.Sample[0]; len(s.Label) > 0 || s.Value[0] != 7 || s.NumLabel["time"][0] != 5 || got.Mapping[0].File != "zebra" {
		t.Errorf("got %v", got)
	}
	if out[1].GetGap().GetCount() != 1 {
		t.Errorf("a damaged profile became %v", out[1])
	}
}

func TestTheRecordedLeakIsClosed(t *testing.T) {
	records := read(t, "", testutil.Recordings(t, "probes/leak")...)
	check(t, records, []string{"FAKE", "fake", "payroll"}, nil)
	for _, o := range []Options{{}, {Anonymize: true}} {
		check(t, maskAll(t, records, o), nil, []string{"FAKE", "fake", "payroll"})
	}
}

func TestFieldsOfALaterReleaseAreLeftOut(t *testing.T) {
	later := protowire.AppendString(protowire.AppendTag(nil, 99, protowire.BytesType), "hunter2")
	change, signal := &churnv1.Change{}, &churnv1.Record{}
	for _, m := range []proto.Message{change, signal} {
		m.ProtoReflect().SetUnknown(later)
	}
	out := maskAll(t, []*churnv1.Record{{Signal: &churnv1.Record_Change{Change: change}}, signal}, Options{})
	if check(t, out, []string{"newer churnctl"}, []string{"hunter2"}); out[0].GetChange() == nil {
		t.Errorf("got %v", out)
	}
}

// FuzzChange reads any path, value and message. The masked path must be one, and a hidden namespace must not show.
func FuzzChange(f *testing.F) {
	f.Add(`spec.containers[name=c].env[name="a]"].value`, `[{"name":"A","value":"x…`)
	f.Add(`metadata.labels["a/payroll"]`, `namespaces "payroll" not found`)
	f.Fuzz(func(t *testing.T, path, text string) {
		w := bare()
		path, text = strings.ToValidUTF8(path, ""), strings.ToValidUTF8(text, "")
		masked, at := w.path(place{}, path)
		if _, ok := parsePath(masked); !ok && path != "" {
			t.Errorf("%q became %q", path, masked)
		}
		value, message := w.changed(at, text), w.message(text)
		if strings.Contains(masked, "payroll") || strings.Contains(message, `namespace "payroll"`) {
			t.Errorf("got %s and %s", masked, message)
		}
		if !utf8.ValidString(masked + value + message) {
			t.Errorf("%q, %q or %q cannot be written to a bundle", masked, value, message)
		}
	})
}

func TestEveryTemplateCompiles(t *testing.T) {
	for _, template := range slices.Concat(apiErrors, limitNotes, scrapeNotes) {
		if template.pattern().MatchString("") {
			t.Errorf("the template of %q matches an empty text", template.anchor)
		}
	}
}
