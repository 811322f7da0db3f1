package files

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// versions is a watch as kubectl prints it: a sorted list, and then what happens.
var versions = []string{
	widget("cart", "a", 1, "Ready"), widget("till", "b", 2, "Ready"),
	widget("cart", "a", 3, "Waiting"), widget("box", "c", 4, "Ready"),
	widget("till", "b", 5, "Ready"), widget("till", "d", 6, "Ready"), widget("cart", "a", 7, "Ready"),
}

func pretty(t *testing.T, docs []string) string {
	var buf bytes.Buffer
	for _, doc := range docs {
		must(t, json.Indent(&buf, []byte(doc+"\n"), "", "    "))
	}
	return buf.String()
}

func TestEveryFormOfAWatch(t *testing.T) {
	var events []string
	for i, kind := range strings.Fields("ADDED ADDED MODIFIED ADDED DELETED ADDED MODIFIED") {
		events = append(events, event(kind, versions[i]))
	}
	want := []string{"MODIFIED cart status.phase=Waiting", "ADDED box", "DELETED till", "ADDED till", "MODIFIED cart status.phase=Ready", "coverage"}
	for _, docs := range [][]string{versions, events} {
		for form, text := range map[string]string{
			"lines":                strings.Join(docs, "\n"),
			"one line":             strings.Join(docs, ""),
			"pretty":               pretty(t, docs),
			"array":                pretty(t, []string{"[" + strings.Join(docs, ",") + "]"}),
			"YAML":                 asYAML(t, docs),
			"YAML without dashes":  strings.ReplaceAll(asYAML(t, docs), "---\n", ""),
			"YAML list":            asYAML(t, []string{"[" + strings.Join(docs, ",") + "]"}),
			"lines with a restart": strings.Join(append(docs[:3:3], docs[1:]...), "\n"),
		} {
			got := readText(t, text)
			lines := got.summary()
			same(t, form, lines[:2], []string{"Widget cart", "Widget till"})
			same(t, form, lines[max(0, len(lines)-len(want)):], want)
			same(t, form+": gaps", got.gaps, nil)
		}
	}
}

func TestADumpIsNoWatch(t *testing.T) {
	same(t, "documents", readText(t, asYAML(t, []string{versions[1], versions[0]})).summary(), []string{"Widget till", "Widget cart"})
	list := func(item string) string { return `{"apiVersion":"v1","kind":"List","items":[` + item + "]}\n" }
	overlap := list(versions[0]) + list(versions[2])
	same(t, "lists that overlap", readText(t, overlap).summary(), []string{"Widget cart"})
	same(t, "lists that are polled", readText(t, overlap+list(versions[6])).summary(), []string{"Widget cart", "MODIFIED cart status.phase=Waiting", "MODIFIED cart status.phase=Ready"})
	typed := `{"kind":"SecretList","apiVersion":"v1","metadata":{},"items":[{"metadata":{"name":"db"},"data":{"k":"cGxhbnRlZA=="}}]}`
	got := readText(t, typed)
	same(t, "a list of the API server", got.summary(), []string{"Secret db"})
	if strings.Contains(string(got.records[0].GetObject().GetJson()), "cGxhbnRlZA") {
		t.Error("a Secret's data was kept")
	}
}

func TestACutListKeepsItsWholeItems(t *testing.T) {
	list := `{"apiVersion":"v1","items":[` + versions[0] + "," + versions[1] + `],"kind":"List"}`
	for _, text := range []string{list, pretty(t, []string{list}), asYAML(t, []string{list})} {
		got := readText(t, text[:strings.LastIndex(text, "phase")+3])
		same(t, "records", got.summary(), []string{"Widget cart"})
		mentions(t, strings.Join(got.gaps, ""), "cut short")
	}
}

func TestCoverage(t *testing.T) {
	timed := func(second int, kind, object string) string {
		return fmt.Sprintf(`{"time":"2026-01-02T03:04:%02dZ",%s`+"\n", second, event(kind, object)[1:])
	}
	text := timed(5, "MODIFIED", versions[0]) + timed(7, "BOOKMARK", `{"kind":"Widget"}`) + timed(9, "MODIFIED", versions[2])
	widgets := &churnv1.Coverage_Resource{Group: "example.com", Resource: "widgets", Kind: "Widget"}
	got := readText(t, text).records[2]
	same(t, "coverage", got, &churnv1.Record{TimeUnixNano: 1767323045e9, Signal: &churnv1.Record_Coverage{Coverage: &churnv1.Coverage{
		EndUnixNano: 1767323049e9, Assumed: true, Watched: []*churnv1.Coverage_Resource{widgets},
	}}})

	all := readText(t, text+timed(9, "MODIFIED", `{"apiVersion":"coordination.k8s.io/v1","kind":"Lease","metadata":{"name":"l"}}`)+timed(9, "ERROR", `{"kind":"Status"}`))
	if c := all.records[3].GetCoverage(); !c.GetEverything() || len(c.GetUnwatched()) != 1 || c.GetUnwatched()[0].GetResource() != "secrets" {
		t.Errorf("with Leases: %v", c)
	}
	mentions(t, strings.Join(all.gaps, ""), "the watch failed")
}

func TestHashesFollowTheInput(t *testing.T) {
	hash := func(text string) uint64 {
		return readText(t, text).records[2].GetChange().GetFields()[0].GetAfter().GetHash()
	}
	same(t, "the hash of a second read", hash(watchText+"\n"), hash(watchText))
	if hash(watchText) == hash(watchText+event("DELETED", widget("cart", "a", 4, "Ready"))) {
		t.Error("two inputs have one key")
	}
}
