package files

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/churnctl/churnctl/internal/analysis"
	captures "github.com/churnctl/churnctl/internal/analysis/capture"
	"github.com/churnctl/churnctl/internal/report"
)

// times joins the texts that some numbers give.
func times(n int, text func(i int) string) string {
	var b strings.Builder
	for i := range n {
		b.WriteString(text(i) + "\n")
	}
	return b.String()
}

// everySecond fills each %02d in a format with the count.
func everySecond(format string) string {
	return times(12, func(i int) string { return strings.ReplaceAll(format, "%02d", fmt.Sprintf("%02d", i)) })
}

func version(i int, status string) string {
	const format = `{"apiVersion":"example.com/v1","kind":"Widget","metadata":{"name":"cart","namespace":"shop","uid":"a","resourceVersion":"%d"},"status":{%s}}`
	return fmt.Sprintf(format, i+1, status)
}

// refreshes alternates a phase and the order of a list, and writes a time in a format.
func refreshes(clock string, fields ...string) string {
	return times(20, func(i int) string {
		return version(i, `"refreshed":"`+fmt.Sprintf(clock, i)+`"`+append(fields, "", "")[i%2])
	})
}

const (
	hourly  = "2026-01-02T%02d:00:00Z"
	zapLine = `{"level":"info","msg":"Reconciling","controllerKind":"Widget","namespace":"shop","name":"cart"}`

	wholeDiff = "--- a\n+++ b\n@@ -1,7 +1,7 @@\n apiVersion: example.com/v1\n kind: Widget\n metadata:\n   name: cart\n" +
		"   namespace: shop\n spec:\n-  size: 1\n+  size: 2\n"
	shortDiff = "@@ -6,4 +6,4 @@\n   name: cart\n-  resourceVersion: \"1\"\n+  resourceVersion: \"2\"\n   uid: a\n spec:\n" +
		"@@ -40,4 +40,4 @@\n     reason: Ok\n-  - colour: red\n+  - colour: blue\n     type: Ready\n   phase: Ready\n"
	jsonDiff  = "@@ -9,6 +9,6 @@\n   },\n   \"status\": {\n     \"items\": [\n-      \"a\",\n-      \"b\"\n+      \"b\",\n+      \"a\"\n     ]\n"
	plainDiff = "9c9\n<   shade: red\n---\n>   shade: blue\n"

	podHeader   = "NAME     READY   STATUS    RESTARTS   AGE\n"
	eventsTable = "LAST SEEN             TYPE     REASON   OBJECT     MESSAGE\n5s (x900 over 15m)    Normal   Synced   pod/cart   wrote it  again\n"
	topTable    = "Type: cpu\nDuration: 10s, Total samples = 9s (90%)\nShowing nodes accounting for 9s, 100% of 9s total\n" +
		"      flat  flat%   sum%        cum   cum%\n        7s 77.78% 77.78%         7s 77.78%  runtime.selectgo\n" +
		"        2s 22.22%   100%         9s   100%  example.com/op.poll (inline)\n"
	spinning = "goroutine 1 [chan receive, 9 minutes]:\nmain.main()\n\t/src/main.go:5 +0x1\n\n" +
		"goroutine 2 [syscall]:\nsyscall.Syscall(0x0)\n\t/go/syscall.go:1 +0x1\nexample.com/op.read()\n\t/src/read.go:3 +0x1\n\n" +
		"goroutine 3 [runnable]:\nexample.com/op.poll()\n\t/src/poll.go:7 +0x1\n\n"
	oneScrape = "controller_runtime_reconcile_total{controller=\"widget\",result=\"error\"} 500\nprocess_start_time_seconds 1767322945\n"
)

func analysed(t *testing.T, r result) *report.Report {
	b := captures.NewBuilder()
	for _, record := range r.records {
		must(t, b.Add(record))
	}
	out, _ := analysis.Run(b.Capture())
	return out
}

func TestShortEvidenceIsToldAndAccusesNobody(t *testing.T) {
	const cart = "Widget shop/cart over and over, 1.0 times a second"
	quoted := strconv.Quote(zapLine)
	for name, c := range map[string]struct{ text, says string }{
		"two versions":                {version(1, `"items":["a","b"]`) + "\n" + version(2, `"items":["b","a"]`), "(status.items): the same items come in a new order"},
		"an hourly refresh":           {refreshes(hourly), "status.refreshed"},
		"an hourly phase":             {refreshes(hourly, `,"phase":"A"`, `,"phase":"B"`), "status.phase"},
		"a phase without times":       {times(20, func(i int) string { return version(i, []string{`"phase":"A"`, `"phase":"B"`}[i%2]) }), "goes back and forth"},
		"an hourly time in a text":    {refreshes("synced at " + hourly), "a time moves"},
		"an hourly reordering":        {refreshes(hourly, `,"items":["a","b"]`, `,"items":["b","a"]`), "status.items"},
		"a whole diff":                {wholeDiff, "Widget shop/cart changed 1 time (spec.size)"},
		"a diff of a few lines":       {shortDiff, "cart changed 1 time"},
		"a diff of JSON":              {jsonDiff, "(status.items): the same items come in a new order"},
		"a diff in a fence":           {"```diff\n spec:\n-  size: 1\n+  size: 2\n```", "(spec.size)"},
		"plain diff":                  {plainDiff, "shade"},
		"kubectl diff":                {"+++ /tmp/MERGED-1/apps.v1.Deployment.shop.cart\t2026\n" + plainDiff, "Deployment shop/cart"},
		"a diff and its object":       {wholeDiff + "And now:\n" + version(1, ""), "spec.size"},
		"a pod that crashes":          {podHeader + everySecond("cart-0   0/1   Error   1   1%02ds\ncart-0   1/1   Running   1   1%02ds"), "Pod cart-0 changed 23 times"},
		"rows that do not differ":     {"$ kubectl -n shop get widgets -w\nNAME   AGE\n" + everySecond("cart   5d"), "shop/cart changed 11 times, in fields that the input does not show"},
		"colours and remarks":         {"\x1b[1mNAME\x1b[0m   AGE\n\x1b[36mcart\x1b[0m   5d\nand later\ncart   5d", "cart changed 1 time"},
		"pods through grep":           {everySecond("shop   cart-0   0/1   Error   1 (5s ago)   1%02ds"), "Pod shop/cart-0 changed 11 times"},
		"an event without its header": {"  Warning  Stuck  1s (x70 over 2m)  op  no luck", "was recorded 70 times: no luck"},
		"one audit event": {
			`{"auditID":"1","verb":"update","user":{"username":"robot"},"objectRef":{"resource":"widgets","name":"cart"},"responseStatus":{"code":409}}`,
			"robot sent 1 update request for widgets cart; 1 was refused with 409.",
		},
		"a server's errors": {
			times(300, func(i int) string {
				return fmt.Sprintf("2026-01-02T03:04:%02d.%dZ ERROR the upstream hung up", i/10, i%10)
			}), "300 errors: the upstream hung up",
		},
		"waits for the rate limiter":     {everySecond("I0102 03:04:%02d.000000 1 request.go:9] Waited for 1s due to client-side throttling"), "12 waits"},
		"messages that differ in a time": {everySecond("2026-01-02T03:04:%02dZ INFO Syncing Widget shop/cart took 1%02dms"), "over and over, 1.0 times a second"},
		"a table of events":              {eventsTable, "Synced of Pod cart was recorded 900 times: wrote it  again"},
		"a description's events":         {"Name:  cart\nEvents:\n  Type  Reason  Age  From  Message\n  ----  ---\n  Warning  Stuck  1s (x70 over 2m)  op  no luck\n", "Stuck of cart was recorded 70 times"},
		"an Event's series": {
			`{"apiVersion":"events.k8s.io/v1","kind":"Event","metadata":{"name":"e"},"regarding":{"kind":"Widget","name":"cart"},"reason":"Synced",` +
				`"eventTime":"2026-01-02T03:00:00.000000Z","series":{"count":80,"lastObservedTime":"2026-01-02T03:01:00.000000Z"}}`,
			"Synced of Widget cart was recorded 80 times in 60 s",
		},
		"a rollout":       {"NAME  READY  UP-TO-DATE  AVAILABLE  AGE\n" + everySecond("cart  4/3  1  4  5d\ncart  3/3  1  3  5d"), "as Kubernetes does by design"},
		"one dump":        {spinning, "at work in op.poll (poll.go:7). It spins if further dumps"},
		"three dumps":     {strings.Repeat(spinning, 3), "op.poll (poll.go:7), in 3 of 3 goroutine dumps, as a loop that spins does"},
		"pprof's summary": {topTable, "100% of its CPU under op.poll, mostly in channel operations"},
		"one scrape":      {"Fri Jan  2 03:04:05 AM UTC 2026\n" + oneScrape, "5.0 a second on average, and 500 of them failed"},
		"a Subscription": {
			`{"apiVersion":"operators.coreos.com/v1alpha1","kind":"Subscription","metadata":{"name":"op"},` +
				`"spec":{"config":{"selector":{"matchLabels":{"a":"b"}},"resources":{"limits":{"cpu":"1"}}}}}`,
			"a selector, which OLM ignores",
		},
		"a bare key":              {everySecond(`time="2026-01-02T03:04:%02dZ" level=info msg="Refreshing" project=main app=my-cart took=%02dms`), "reconciles my-cart over"},
		"a label that is no kind": {everySecond(`time="2026-01-02T03:04:%02dZ" level=info msg="Syncing" subject=shop/cart`), "reconciles shop/cart over"},
		"Java":                    {everySecond("2026-01-02 03:04:%02d INFO  Op:1 - Reconciliation #%02d(timer) Widget(shop/cart): done"), cart},
		"Rust":                    {everySecond("2026-01-02T03:04:%02d.0Z  INFO reconciling object{object.ref=Widget.v1.example.com/cart.shop}: op: done"), cart},
		"Python":                  {everySecond("[2026-01-02 03:04:%02d,120] kopf.objects [INFO    ] [shop/cart] Handler 'f' succeeded."), "reconciles shop/cart over"},
		"a resync":                {everySecond("2026-01-02T03:%02d:00Z " + zapLine), "every 60 s, which is the pace of a resync"},
		"a store's object": {
			everySecond(`{"jsonPayload":` + zapLine + `,"resource":{"labels":{"pod_name":"op-0"}},"timestamp":"2026-01-02T03:04:%02dZ"}`),
			"op-0 reconciles " + cart,
		},
		"a store's text, spread out": {
			everySecond("{\n  \"line\": " + quoted + ",\n  \"timestamp\": \"17673230%02d000000000\"\n}"), cart,
		},
		"a store's reply": {`{"events":[` + strings.ReplaceAll(strings.TrimSpace(everySecond(`{"timestamp":17673230%02d000,"message":`+quoted+`}`)), "\n", ",") + "]}", cart},
		"a store's streams": {
			`{"data":{"result":[{"stream":{"pod":"op-0"},"values":[["1767323000",` + quoted + `],["1767323001",` + quoted + `]]}]}}`, "op-0 reconciles Widget shop/cart",
		},
		"cluster-info dump": {"==== START logs for container m of pod shop/op-0 ====\n" + logText + "==== END logs for container m of pod shop/op-0 ====\n", "shop/op-0 reconciles cart"},
		"a webhook and an operator": {
			logText + "2026-01-02T03:04:05Z\tINFO\twebhooks.validate\tpassed\t" + `{"name": "till", "operation": "UPDATE", "user": {"username":"robot"}}`,
			"A webhook is called by robot in 1 of 1 logged request, for till. An operator reconciles cart",
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := analysed(t, readText(t, c.text+"\n"))
			if r.Verdict != report.Inconclusive || !strings.Contains(r.Summary, c.says) || strings.Contains(strings.ToLower(r.Summary), "no loop") {
				t.Errorf("want inconclusive and %q, got %s: %s", c.says, r.Verdict, r.Summary)
			}
		})
	}
}

func TestPastesThatShowALoop(t *testing.T) {
	lives := func(age string) string {
		return podHeader + everySecond("cart-0   0/1   Pending   0   0s\ncart-0   0/1   Terminating   0   "+age)
	}
	clusters := logText + times(9, func(i int) string {
		return fmt.Sprintf("$ kubectl --context c%d get pods\n%scart-0   1/1   Running   0   %ds", i, podHeader, 90-i)
	})
	forbidden := everySecond("W0102 03:04:%02d.000000 1 reflector.go:9] failed to list *v1.Secret: secrets is forbidden")
	for text, want := range map[string]report.Verdict{
		clusters: report.Inconclusive, forbidden: report.Unhealthy, strings.TrimPrefix(lives("2s"), podHeader): report.Unhealthy,
		lives("2s"): report.Unhealthy, lives("3h"): report.Inconclusive, refreshes("2026-01-02T03:04:05.%02dZ"): report.Unhealthy,
	} {
		same(t, text, analysed(t, readText(t, text)).Verdict, want)
	}
}

func TestVersionsInFilesOfTheirOwn(t *testing.T) {
	files := tree{"after.json": widget("cart", "a", 10, "Waiting"), "before.json": widget("cart", "a", 9, "Ready")}
	same(t, "alone", read(t, files.write(t)).summary(), []string{"Widget cart", "Widget cart", "MODIFIED cart status.phase=Waiting"})
	files["watch.json"] = watchText
	same(t, "changes beside a watch", strings.Count(strings.Join(read(t, files.write(t)).summary(), " "), "MODIFIED"), 3)
}

func TestADiffOfAnUnknownKindHidesItsValues(t *testing.T) {
	if got := fmt.Sprint(readText(t, plainDiff).records); strings.Contains(got, "blue") || !strings.Contains(got, "shade") {
		t.Error(got)
	}
}

func TestFieldsThatRepeatAreNoKeyWithoutAController(t *testing.T) {
	text := everySecond(`time="2026-01-02T03:04:%02dZ" level=info msg="served" route=front-page`)
	mentions(t, fmt.Sprint(tryRead(t, text, "-").err), "none of its log lines names an object")
}

func TestWordsInOtherLinesAreNoKey(t *testing.T) {
	text := everySecond("2026-01-02T03:04:%02dZ INFO handler served GET api/health\n2026-01-02T03:04:%02dZ INFO probed \"the-store\"") +
		"2026-01-02T03:04:30Z INFO sync is done for shop/cart\n"
	if summary := analysed(t, readText(t, text)).Summary; strings.Contains(summary, "api/health") || strings.Contains(summary, "the-store") {
		t.Error(summary)
	}
}

func TestAnExceptionIsItsLinesError(t *testing.T) {
	const head = "[2026-01-02 03:04:%02d,120] op.objects [ERROR   ] [shop/cart] Handler 'f' failed."
	for trace, want := range map[string]string{
		"": "shop/cart: [shop/cart] Handler 'f' failed.",
		"\nTraceback (most recent call last):\n  File \"op.py\", line 2, in f\nKeyError: 'size'": "shop/cart: KeyError: 'size'",
		"\njava.lang.IllegalStateException: no size\n\tat op.Op.f(Op.java:2)":                    "IllegalStateException: no size",
	} {
		mentions(t, analysed(t, readText(t, everySecond(head+trace))).Summary, want)
	}
}

func TestGoroutinesUnderALogsPrefix(t *testing.T) {
	for _, prefix := range []string{"2026-01-02T03:04:05.1Z ", "op-0 manager ", "2026-01-02T03:04:05Z stderr F "} {
		text := prefix + strings.ReplaceAll(strings.TrimSuffix(dumpText, "\n"), "\n", "\n"+prefix) + "\n"
		same(t, prefix, readText(t, text).records, readText(t, dumpText).records)
	}
}

func TestAProfileThatOnlyCountsSamples(t *testing.T) {
	for period, cores := range map[int64]float64{0: 0, 5e7: 0.5} {
		p, err := profile.ParseData([]byte(pprofOf(t, "samples")))
		must(t, err)
		p.PeriodType, p.Period, p.DurationNanos = &profile.ValueType{Type: "cpu", Unit: "nanoseconds"}, period, 30e9
		p.Sample[0].Value[0] = 300
		var buf bytes.Buffer
		must(t, p.Write(&buf))
		got := analysed(t, readText(t, buf.String())).Processes[0]
		same(t, "cores", got.Cores, cores)
		same(t, "hot path", got.HotPath[0].Function, "main.work")
	}
}

func TestRespeltTimes(t *testing.T) {
	for spelt, want := range map[string]string{"2026-01-02 04:04:05+01:00": `"2026-01-02T03:04:05Z"`, "yesterday": "null"} {
		r := readText(t, "apiVersion: v1\nkind: Pod\nmetadata:\n  creationTimestamp: '"+spelt+"'\n  name: a\n")
		mentions(t, string(r.records[0].GetObject().GetJson()), `"creationTimestamp":`+want)
	}
}

func TestAuditColumnsInAnyCase(t *testing.T) {
	const row = "\n1,update,2026-01-02T03:04:05Z\n"
	want := readText(t, "AuditId,Verb,RequestReceivedTime [UTC]"+row).records
	same(t, "records", readText(t, "AUDITID , verb, REQUESTRECEIVEDTIME [UTC] "+row).records, want)
}

func fuzzFrom(f *testing.F, seeds ...string) {
	for _, s := range seeds {
		f.Add(s)
	}
	f.Fuzz(readOrRefuse)
}

func FuzzDiff(f *testing.F) { fuzzFrom(f, wholeDiff, shortDiff, jsonDiff, plainDiff) }
func FuzzTable(f *testing.F) {
	fuzzFrom(f, eventsTable, podHeader+"a   0/1   Error   0   5s\na   0/1   Pending   0   0s\n")
}
func FuzzTop(f *testing.F) { fuzzFrom(f, topTable) }
func FuzzLogs(f *testing.F) {
	fuzzFrom(f, `[{"jsonPayload":`+zapLine+`}]`, `{"stream":{"pod":"a"},"values":[["1",`+strconv.Quote(zapLine)+`]]}`,
		strings.Repeat("2026-01-02 03:04:05 [main] INFO sync of [shop/cart] 'a-b' app=cart\n", 3))
}
