package logs

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/churnctl/churnctl/internal/extract/redact"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

var when = time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)

func parse(line string) *churnv1.LogLine { return NewParser(redact.Random(), when).Line(line) }

func show(l *churnv1.LogLine) string {
	if l == nil {
		return "nil"
	}
	s := fmt.Sprintf("%s|%s|%s %s/%s|%s|%s|%s|%s", strings.TrimPrefix(l.GetKind().String(), "KIND_"), l.GetController(),
		l.GetObjectKind(), l.GetNamespace(), l.GetName(), l.GetId(), l.GetMessage(), l.GetError(), l.GetUser())
	return strings.TrimRight(s, "| ")
}

var lines = []struct{ line, want string }{
	{
		`{"level":"info","ts":"2026-01-02T03:04:05Z","msg":"Reconciling","controller":"widget","controllerKind":"Widget","Widget":{"name":"cart","namespace":"shop"},"namespace":"shop","name":"cart","reconcileID":"7","name":"child"}`,
		"PASS|widget|Widget shop/cart|7|Reconciling",
	},
	{`{"level":"info","ts":1767323045,"logger":"c","msg":"Reconciling Widget","Request.Namespace":"","Request.Name":"cart"}`, "PASS|c| /cart||Reconciling Widget"},
	{`{"time":"2026-01-02T04:04:05+01:00","level":"ERROR","msg":"no luck","key":"shop/cart","err":"boom"}`, "ERROR|| shop/cart||no luck|boom"},
	{`{"ts":1767323045000.0,"caller":"a/b.go:1","msg":"sync failed","err":"boom","pod":{"name":"cart","namespace":"shop"}}`, "ERROR||Pod shop/cart||sync failed|boom"},
	{"1.767323045e+09\tINFO\tcontrollers.Widget\tUpdating status\t{\"widget\": \"shop/cart\"}", "PROGRESS|controllers.Widget|Widget shop/cart||Updating status"},
	{
		"2026-01-02T03:04:05.000Z\tERROR\tReconciler error\t{\"name\": \"cart\", \"error\": \"the object has been modified\"}",
		"CONFLICT|| /cart||Reconciler error|the object has been modified",
	},
	{
		"2026-01-02T03:04:05Z\tINFO\twebhooks.validate\tv/v.go:12\tvalidation passed\t{\"gvk\": \"apps/v1, Kind=Deployment\", \"namespace\": \"shop\", \"name\": \"cart\", \"operation\": \"UPDATE\", \"uid\": \"9\", \"user\": {\"username\":\"robot\"}}",
		"ADMISSION|webhooks.validate|Deployment shop/cart|9|validation passed||robot",
	},
	{
		"2026-01-02T03:04:05Z\tDEBUG\tadmission.widget\treceived request\t{\"webhookKind\": \"Widget\", \"Widget\": {\"name\":\"cart\",\"namespace\":\"shop\"}, \"user\": \"robot\", \"requestID\": \"9\"}",
		"ADMISSION|admission.widget|Widget shop/cart|9|received request||robot",
	},
	{"2026-01-02T03:04:05Z\tINFO\tapp.store\tdone\t{\"operation\": \"updated\", \"resource\": \"cart\", \"namespace\": \"shop\"}", "PROGRESS|app.store| shop/cart||done"},
	{`I0102 03:04:05.000000       1 c.go:9] "reconcile starting" controller="widget" Widget="shop/cart" reconcileID="7"`, "PASS|widget|Widget shop/cart|7|reconcile starting"},
	{`I0102 03:04:05.000000       1 c.go:9] widget "msg"="syncing" "key"="shop/cart"`, "PASS|widget| shop/cart||syncing"},
	{`E0102 03:04:05.000000       1 c.go:9] sync "shop/cart" failed: boom`, `ERROR|| shop/cart||sync "shop/cart" failed: boom`},
	{
		`E0102 03:04:05.000000       1 c.go:9] "Unhandled Error" err="sync \"shop/cart\" failed: boom"`,
		`ERROR|| shop/cart||Unhandled Error|sync "shop/cart" failed: boom`,
	},
	{`I0102 03:04:05.000000       1 request.go:9] Waited for 1s due to client-side throttling`, "THROTTLED|| /||Waited for 1s due to client-side throttling"},
	{`time="2026-01-02T03:04:05Z" level=info msg="Deleting Service Account ci-bot"`, "PROGRESS||ServiceAccount /ci-bot||Deleting Service Account ci-bot"},
	{`ts=2026-01-02T03:04:05Z level=warn msg=retrying key=shop/cart err="a \"b\""`, `ERROR|| shop/cart||retrying|a "b"`},
	{`2026/01/02 03:04:05 INFO Reconciling widget namespace=shop name=cart`, "PASS|| shop/cart||Reconciling widget"},
	{`INFO[2026-01-02T03:04:05Z] Reconciling     name=cart`, "PASS|| /cart||Reconciling"},
	{
		"\x1b[90m2026-01-02T03:04:05Z\x1b[0m INF a/b.go:3 > validation passed kind=Pod name=cart operation=CREATE user={\"username\":\"robot\"}",
		"ADMISSION||Pod /cart||validation passed||robot",
	},
	{`{"caller":"a.go:1","controller":"Widget","level":"info","begin sync":"shop/cart","ts":"2026-01-02T03:04:05Z"}`, "PASS|Widget| shop/cart||begin sync"},
	{
		`2026-01-02T03:04:05Z ERROR refused: b'{"kind":"Status","status":"Failure","message":"User \\"a\\" may not","reason":"Forbidden"}'`,
		`ERROR|| /||refused: b'{"kind":"Status","status":"Failure","message":"User \\"a\\" may not","reason":"Forbidden"}'|User "a" may not`,
	},
	{`{"event":"no luck","level":"error","key":"shop/cart","timestamp":"2026-01-02T03:04:05Z"}`, "ERROR|| shop/cart||no luck"},
	{`{"level":"info","ts":1767323045,"msg":"Starting workers","controller":"widget","apiVersion":"apps/v1"}`, "nil"},
	{`{"level":"info","ts":1767323045,"msg":"Reconciling","name":"ca`, "nil"},
	{"2026-01-02T03:04:05Z\tINFO\tReconciling\t{\"name\": \"ca", "nil"},
	{"Error: it keeps reconciling, see below", "nil"},
	{"\tsigs.k8s.io/controller-runtime@v0.11.0/pkg/internal/controller/controller.go:266", "nil"},
}

func TestFormatsUnderEveryPrefix(t *testing.T) {
	for _, tc := range lines {
		for _, p := range []struct {
			text string
			want Prefix
		}{
			{"", Prefix{}},
			{">     ", Prefix{}},
			{"Jan 02 03:04:05 node-1 k3s[812]: ", Prefix{}},
			{"2026-01-02T03:04:05.000000000Z ", Prefix{}},
			{"2026-01-02T03:04:05.000000000Z stderr F ", Prefix{}},
			{"[pod/op-0/manager] ", Prefix{Pod: "op-0", Container: "manager"}},
			{"[pod/op-0/manager] 2026-01-02T03:04:05Z ", Prefix{Pod: "op-0", Container: "manager"}},
			{"op-0 manager ", Prefix{Pod: "op-0", Container: "manager"}},
			{"op-0 manager 01-02 03:04:05 ", Prefix{Pod: "op-0", Container: "manager"}},
			{"shop op-0 manager ", Prefix{Namespace: "shop", Pod: "op-0", Container: "manager"}},
		} {
			for _, tab := range []string{"\t", " ", "    "} {
				line := p.text + strings.ReplaceAll(tc.line, "\t", tab)
				got := parse(line)
				if show(got) != tc.want {
					t.Errorf("%q\n got %s\nwant %s", line, show(got), tc.want)
				}
				if got == nil {
					continue
				}
				prefix, _ := SplitPrefix(line)
				if prefix.Time = (time.Time{}); prefix != p.want || got.GetTimeUnixNano() != when.UnixNano() {
					t.Errorf("%q: prefix %+v, time %v", line, prefix, time.Unix(0, got.GetTimeUnixNano()).UTC())
				}
			}
		}
	}
}

func TestEnvelopes(t *testing.T) {
	const body = `"level=info msg=Reconciling name=cart\n"`
	for line, pod := range map[string]string{
		`{"log":` + body + `,"stream":"stderr","time":"2026-01-02T03:04:05Z"}`:             "",
		`{"log":` + body + `,"kubernetes":{"pod_name":"op-0"}}`:                            "op-0",
		`{"message":` + body + `,"namespace":"shop","podName":"op-0","containerName":"m"}`: "op-0",
	} {
		if prefix, _ := SplitPrefix(line); prefix.Pod != pod || parse(line).GetName() != "cart" {
			t.Errorf("%s: %+v, %s", line, prefix, show(parse(line)))
		}
	}
}

func TestKlogCrossesNewYear(t *testing.T) {
	p := NewParser(redact.Random(), when)
	before := p.Line(`E1231 23:59:59.000000 1 c.go:9] boom`).GetTimeUnixNano()
	after := p.Line(`E0101 00:00:00.000000 1 c.go:9] boom`).GetTimeUnixNano()
	if want := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC).UnixNano(); after != want || after-before != 1e9 {
		t.Errorf("got %d and %d, want a second up to %d", before, after, want)
	}
}

func TestLinesAreShortAndWithoutCredentials(t *testing.T) {
	l := parse(`level=error msg="` + strings.Repeat("é", 500) + `" error="dial postgres://app:hunter22@db"`)
	if len(l.GetMessage()) > maxMessage+len("…") || !strings.HasPrefix(l.GetError(), "dial postgres://app:"+redact.Prefix) {
		t.Errorf("got %s", show(l))
	}
}

func FuzzLine(f *testing.F) {
	for _, tc := range lines {
		f.Add(tc.line)
	}
	p := NewParser(redact.Random(), when)
	f.Fuzz(func(t *testing.T, line string) {
		if _, err := proto.Marshal(p.Line(line)); err != nil {
			t.Error(err)
		}
	})
}

func TestAMediaTypeIsNoKey(t *testing.T) {
	for text, want := range map[string]bool{"application/json": false, "text/plain": false, "application/cart": true} {
		if _, _, ok := splitKey(text); ok != want {
			t.Errorf("%s is a key: %t", text, ok)
		}
	}
}

func TestNoKindIsInvented(t *testing.T) {
	for text, want := range map[string]string{
		`msg="Reconciling Desired State shop/cart"`:      "",
		`msg="Updating Status shop/cart"`:                "",
		`msg="Updating Widget shop/cart"`:                "Widget",
		`msg=Reconciling Owner=shop/cart`:                "",
		`msg=Reconciling key=shop/cart kind=full`:        "",
		`msg=Reconciling key=shop/cart kind=statefulset`: "StatefulSet",
		`msg=Reconciling key=shop/cart kind=Target`:      "Target",
	} {
		if l := parse("level=info " + text); l.GetObjectKind() != want || l.GetName() != "cart" {
			t.Errorf("%s: got %s, want the kind %q", text, show(l), want)
		}
	}
}

func TestAnAdmissionRequestInPlainText(t *testing.T) {
	l := parse("I0102 03:04:05.000000       1 hook.go:60] Review of Kind=apps/v1, Kind=Deployment, Namespace=shop Name=web " +
		"UID=a0 Operation=UPDATE UserInfo={system:serviceaccount:ops:op 12 [system:authenticated] map[]}")
	got := []string{l.GetKind().String(), l.GetObjectKind(), l.GetNamespace(), l.GetName(), l.GetUser()}
	if want := "KIND_ADMISSION Deployment shop web system:serviceaccount:ops:op"; strings.Join(got, " ") != want {
		t.Errorf("got %q, want %s", got, want)
	}
}
