package files

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

func utf16Of(s string) string {
	out, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s)
	return out
}

func texts(t *testing.T) tree {
	return tree{
		"list": podYAML, "watch": watchText, "audit": auditText, "log": logText, "metrics": metricsText, "dump": dumpText,
		"pretty watch": pretty(t, versions), "YAML watch": asYAML(t, versions),
	}
}

func TestUntidyTextGivesTheSameRecords(t *testing.T) {
	lines := func(with string) func(string) string {
		return func(s string) string { return strings.ReplaceAll(s, "\n", with) }
	}
	for name, clean := range texts(t) {
		want := readText(t, clean)
		for how, change := range map[string]func(string) string{
			"a byte-order mark": func(s string) string { return "\uFEFF" + s },
			"PowerShell":        func(s string) string { return utf16Of(lines("\r\n")(s)) },
			"CRLF":              lines("\r\n"),
			"CR":                lines("\r"),
			"blank lines":       func(s string) string { return "\n" + lines("\n\n")(s) },
			"trailing blanks":   lines("  \n"),
			"indentation":       func(s string) string { return "    " + lines("\n    ")(s) },
			"no last line feed": strings.TrimSpace,
			"spaces for tabs":   func(s string) string { return strings.ReplaceAll(s, "\t", "    ") },
			"prose": func(s string) string {
				return "Hello, see {this}:\nNote: it is \"slow\n```\n$ kubectl get\n" + s + "```\nThanks!\n"
			},
		} {
			got := readText(t, change(clean))
			same(t, name+" with "+how, got.records, want.records, anyKey)
			same(t, name+" with "+how+": gaps", got.gaps, nil)
		}
	}
}

func TestOtherEncodingsAreRefusedWithAdvice(t *testing.T) {
	utf32Text, err := utf32.UTF32(utf32.LittleEndian, utf32.UseBOM).NewEncoder().String(watchText)
	must(t, err)
	for _, text := range []string{utf16Of(watchText)[2:], utf32Text} {
		mentions(t, fmt.Sprint(tryRead(t, text, "-").err), "convert it to UTF-8")
	}
}

// Wherever the last line is cut, what is read is a part of the whole.
func TestACutLastLineIsNeverMisread(t *testing.T) {
	for name, clean := range texts(t) {
		want := readText(t, clean).summary()
		for n := strings.LastIndexByte(clean[:len(clean)-1], '\n') + 2; n < len(clean); n++ {
			got := tryRead(t, clean[:n], "-")
			for _, line := range got.summary() {
				if !slices.Contains(want, line) {
					t.Errorf("%s, cut after %q: %s", name, clean[max(0, n-20):n], line)
				}
			}
		}
	}
}

func TestACutIsReported(t *testing.T) {
	for _, clean := range []string{watchText, auditText + auditText, logText, pretty(t, versions), asYAML(t, versions)} {
		mentions(t, strings.Join(readText(t, clean[:len(clean)-5]).gaps, ""), "standard input was read only in part", "cut short")
	}
	zipped := gz(t, strings.Repeat(logText, 2000))
	mentions(t, strings.Join(readText(t, zipped[:len(zipped)/2]).gaps, ""), "read only in part: it is cut short")
}

func TestALineThatIsCutCostsOnlyItself(t *testing.T) {
	lines := strings.SplitAfter(watchText, "\n")
	for n := 2; n < len(lines[1])-1; n++ {
		got := readText(t, lines[0]+lines[1][:n]+"\n"+lines[2])
		same(t, lines[1][:n], got.summary(), []string{"MODIFIED cart", "MODIFIED cart", "coverage"})
		same(t, "gaps", len(got.gaps), 1)
	}
}

func TestFormatsMixInOneText(t *testing.T) {
	got := readText(t, logText+podYAML+watchText+metricsText+auditText+dumpText)
	const at = " @shop/" + podName + "/operator"
	same(t, "records", got.summary(), []string{
		"audit", "Pod " + podName, "Widget cart", "MODIFIED cart", "MODIFIED cart status.phase=Waiting", "MODIFIED cart status.phase=Ready", "coverage",
		"KIND_GOROUTINE" + at, "log cart" + at, "log till" + at, "log cart" + at, "metrics 12.5" + at,
	})
	same(t, "gaps", len(got.gaps), 1)
}

func TestALogInsideAnObjectIsNoLog(t *testing.T) {
	indented := "    " + strings.ReplaceAll(logText, "\n", "\n    ")
	object := "apiVersion: v1\ndata:\n  quote: |\n" + indented + "\nkind: ConfigMap\nmetadata:\n  name: c\n"
	same(t, "alone", readText(t, object).summary(), []string{"ConfigMap c"})
	same(t, "with a log after it", readText(t, object+"And the log:\n"+indented).summary(), []string{"ConfigMap c", "log cart", "log till", "log cart"})
}

func TestNewestFirst(t *testing.T) {
	lines := strings.SplitAfter(logText, "\n")
	slices.Reverse(lines)
	same(t, "records", readText(t, strings.Join(lines, "")).records, readText(t, logText).records)
}

func TestJSONLogsInOtherLayouts(t *testing.T) {
	docs := []string{`{"level":"info","msg":"Reconciling","Widget":{"name":"cart"}}`, `{"level":"info","msg":"Reconciling","name":"till"}`}
	array := "[" + strings.Join(docs, ",\n") + "]"
	for _, text := range []string{array, pretty(t, docs), pretty(t, []string{array})} {
		got := readText(t, text)
		same(t, text, append(got.summary(), got.gaps...), []string{"log cart", "log till"})
	}
	mentions(t, strings.Join(readText(t, docs[0][:30]+"\n"+docs[1]).gaps, ""), "the log line at line 1 was left out")
}

func TestAPasteOfSeveralPods(t *testing.T) {
	got := readText(t, `The operator does this all day:
+ op-0 › manager
op-0 manager I0102 03:04:05.000000 1 c.go:9] "Reconciling" name="cart"
hook-0 server 2020-01-02T03:04:05Z    INFO    webhooks.validate    passed    {"name": "till", "operation": "UPDATE", "user": {"username":"robot"}}
[pod/op-0/manager] 2020-01-02T03:04:06Z stderr P {"level":"info","msg":"Reconci
[pod/op-0/manager] 2020-01-02T03:04:06Z stderr F ling","name":"cart"}
Any ideas?`)
	same(t, "records", got.summary(), []string{"log till robot @/hook-0/server", "log cart @/op-0/manager", "log cart @/op-0/manager"})
	same(t, "klog's year", got.records[1].GetTimeUnixNano(), got.records[0].GetTimeUnixNano())
}
