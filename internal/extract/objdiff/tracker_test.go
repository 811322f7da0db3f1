package objdiff

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/churnctl/churnctl/internal/extract/redact"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

func widget(metadata, body string) Event {
	return Event{Type: churnv1.Change_TYPE_MODIFIED, JSON: fmt.Sprintf(`{"apiVersion":"example.com/v1","kind":"Widget","metadata":{"name":"a"%s},%s}`, metadata, body)}
}

func lastChange(t testing.TB, events ...Event) *churnv1.Change {
	t.Helper()
	tracker := NewTracker(redact.New([]byte("key")), 1<<30)
	var change *churnv1.Change
	for _, e := range events {
		var err error
		if change, err = tracker.Observe(e); err != nil {
			t.Fatal(err)
		}
	}
	return change
}

func summary(c *churnv1.Change) string {
	var lines []string
	for _, f := range c.GetFields() {
		lines = append(lines, fmt.Sprintf("%s %s %s>%s", strings.TrimPrefix(f.GetOp().String(), "OP_"), f.GetPath(), f.GetBefore().GetText(), f.GetAfter().GetText()))
	}
	return strings.Join(lines, "; ")
}

func TestDifferences(t *testing.T) {
	for _, c := range [][3]string{
		{`{"a":1,"b":null}`, `{"a":1}`, ``},
		{`{"a":1}`, `{"a":"1"}`, `REPLACE spec.a 1>1`},
		{`{"a":{"x.y/z":true}}`, `{"b":{}}`, `REMOVE spec.a["x.y/z"] true>; ADD spec.b >{}`},
		{`{"l":[1,2,2]}`, `{"l":[2,1,2]}`, `REORDER spec.l [1,2]>[2,1]`},
		{`{"l":[1,2,2]}`, `{"l":[1,1,2]}`, `REPLACE spec.l[1] 2>1`},
		{`{"l":["a"]}`, `{"l":["a","b"]}`, `REPLACE spec.l ["a"]>["a","b"]`},
		{`{"l":[{"v":[1,2]},{"v":[3]}]}`, `{"l":[{"v":[2,1]},{"v":[3]}]}`, `REORDER spec.l[0].v [1,2]>[2,1]`},
		{`{"l":[{"type":"A","v":1},{"type":"B"}]}`, `{"l":[{"type":"B"},{"type":"A","v":2}]}`, `REPLACE spec.l[type=A].v 1>2; REORDER spec.l ["A","B"]>["B","A"]`},
		{`{"l":[{"name":"a"}]}`, `{"l":[{"name":"a"},{"name":"b"}]}`, `REPLACE spec.l ["a"]>["a","b"]`},
		{`{"l":[{"name":"a","k":1},{"name":"a","k":2}]}`, `{"l":[{"name":"a","k":1},{"name":"a","k":3}]}`, `REPLACE spec.l[1].k 2>3`},
	} {
		if got := summary(lastChange(t, widget("", `"spec":`+c[0]), widget(`,"resourceVersion":"2"`, `"spec":`+c[1]))); got != c[2] {
			t.Errorf("%s to %s:\n got %s\nwant %s", c[0], c[1], got, c[2])
		}
	}
}

func TestHashesLookPastOrderAndTime(t *testing.T) {
	field := func(before, after string) (_, _ *churnv1.Value) {
		f := lastChange(t, widget("", `"spec":"`+before+`"`), widget("", `"spec":"`+after+`"`)).GetFields()[0]
		return f.GetBefore(), f.GetAfter()
	}
	if a, b := field("x, y", "y, x"); a.GetUnorderedHash() != b.GetUnorderedHash() || a.GetTimelessHash() == b.GetTimelessHash() {
		t.Errorf("two orders: %v and %v", a, b)
	}
	if a, b := field("at 2026-01-02T03:04:05Z", "at 2026-01-02T03:04:06.5Z"); a.GetTimelessHash() != b.GetTimelessHash() || a.GetHash() == b.GetHash() {
		t.Errorf("two times: %v and %v", a, b)
	}
}

func managedBy(sets ...string) string {
	var entries []string
	for i := 0; i < len(sets); i += 2 {
		entries = append(entries, fmt.Sprintf(`{"manager":%q,"operation":"Update","time":"2026-01-01T00:00:00Z","fieldsV1":{"f:spec":%s}}`, sets[i], sets[i+1]))
	}
	return `,"managedFields":[` + strings.Join(entries, ",") + "]"
}

func TestOwners(t *testing.T) {
	for name, c := range map[string]struct{ before, after, sets, want string }{
		"a field":             {`{"a":1}`, `{"a":2}`, managedBy("x", `{"f:a":{}}`, "y", `{"f:b":{}}`), "x"},
		"in an atomic list":   {`{"t":{"l":[{"a":1}]}}`, `{"t":{"l":[{"a":2}]}}`, managedBy("x", `{"f:t":{}}`, "y", `{"f:t":{"f:l":{}}}`), "y"},
		"a set's new member":  {`{"l":["a"]}`, `{"l":["a","b"]}`, managedBy("x", `{"f:l":{"v:\"a\"":{}}}`, "y", `{"f:l":{"v:\"b\"":{}}}`), "y"},
		"a member that left":  {`{"l":["a","b"]}`, `{"l":["a"]}`, managedBy("x", `{"f:l":{"v:\"a\"":{}}}`), ""},
		"an item of two keys": {`{"l":[{"port":1,"p":"T","v":1}]}`, `{"l":[{"port":1,"p":"T","v":2}]}`, managedBy("x", `{"f:l":{"k:{\"p\":\"T\",\"port\":1}":{"f:v":{}}}}`), "x"},
	} {
		f := lastChange(t, widget("", `"spec":`+c.before), widget(c.sets, `"spec":`+c.after)).GetFields()[0]
		if got := strings.Join(f.GetManagersAfter(), " "); got != c.want {
			t.Errorf("%s: owners %q, want %q", name, got, c.want)
		}
	}
}

func TestMetadataOnlyComparesMetadata(t *testing.T) {
	partial := widget(`,"labels":{"a":"1"}`, `"x":null`)
	partial.MetadataOnly = true
	c := lastChange(t, partial, widget(`,"labels":{"a":"2"}`, `"spec":{"a":1}`))
	if c.GetDetail() != churnv1.Change_DETAIL_METADATA || summary(c) != "REPLACE metadata.labels.a 1>2" {
		t.Errorf("%s: %s", c.GetDetail(), summary(c))
	}
}

func TestSecretsAreHashed(t *testing.T) {
	secret := func(value string) Event {
		e := widget("", `"data":{"key":"`+value+`"}`)
		e.Ref = &churnv1.ObjectRef{Version: "v1", Kind: "Secret"}
		return e
	}
	if got := summary(lastChange(t, secret("aHVudGVyMg=="), secret("aHVudGVyMw=="))); !strings.HasPrefix(got, "REPLACE data.key") || strings.Contains(got, "aHVud") {
		t.Errorf("got %s", got)
	}
}

func TestTheBudgetForgetsTheOldest(t *testing.T) {
	tracker := NewTracker(redact.New([]byte("key")), 20_000)
	observe := func(name int) churnv1.Change_Detail {
		c, err := tracker.Observe(Event{JSON: fmt.Sprintf(`{"kind":"Widget","metadata":{"name":"w%d"},"spec":{"a":1}}`, name)})
		if err != nil {
			t.Fatal(err)
		}
		return c.GetDetail()
	}
	for i := range 2000 {
		observe(i)
	}
	if newest, oldest := observe(1999), observe(0); newest != churnv1.Change_DETAIL_FULL || oldest != churnv1.Change_DETAIL_UNSPECIFIED {
		t.Errorf("the newest is %s and the oldest %s", newest, oldest)
	}
}

func TestAnyShuffleIsOneReordering(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for range 100 {
		items := make([]string, 2+r.IntN(40))
		for i := range items {
			items[i] = fmt.Sprintf(`{"kind":"K%d","name":"n%d"}`, r.IntN(3), r.IntN(9))
		}
		before := `"spec":[` + strings.Join(items, ",") + "]"
		r.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
		after := `"spec":[` + strings.Join(items, ",") + "]"
		if got := summary(lastChange(t, widget("", before), widget("", after))); (before != after) != strings.HasPrefix(got, "REORDER spec ") || strings.Contains(got, ";") {
			t.Fatalf("%s to %s: %s", before, after, got)
		}
	}
}

func FuzzObserve(f *testing.F) {
	f.Add(widget(managedBy("x", `{"f:l":{"k:{\"name\":\"a\"}":{}}}`), `"spec":{"l":[{"name":"a"}]}`).JSON, widget("", `"spec":{"l":[{"name":"a","b":[1]},2]}`).JSON)
	f.Fuzz(func(t *testing.T, before, after string) {
		tracker := NewTracker(redact.New([]byte("key")), 1<<20)
		for _, data := range []string{before, after} {
			if _, err := tracker.Observe(Event{JSON: data}); err != nil {
				return
			}
		}
		if again, _ := tracker.Observe(Event{JSON: after}); len(again.GetFields()) > 0 {
			t.Errorf("a version differs from itself: %s", summary(again))
		}
	})
}
