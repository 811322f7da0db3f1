package objdiff

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/churnctl/churnctl/internal/extract/redact"
)

func TestSharedPartsChangeNothing(t *testing.T) {
	r, random := redact.Random(), rand.New(rand.NewPCG(1, 2))
	pick := func(texts ...string) string { return texts[random.IntN(len(texts))] }
	part := func() string {
		return pick(`{"password":"a"}`, `{"password":"b"}`, `{"a":[1,{"b":null}]}`, `{}`, `null`, `"text"`)
	}
	tracker, shared := NewTracker(r, 1<<20), 0
	for range 500 {
		e := Event{JSON: fmt.Sprintf(`%s{"kind":%q,"metadata":{"name":"a","annotations":{"applied":%q}},"spec": %s,"data":{"k":%q},"status":%s}`,
			pick("", " \n"), pick("Secret", "Widget"), pick("x", "y"), part(), pick("x", "y"), part())}
		got, change, err := tracker.parse(e)
		if err != nil {
			t.Fatal(err)
		}
		want, _, err := NewTracker(r, 1<<20).parse(e)
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%s differs from a first version (%v)", e.JSON, err)
		}
		previous := tracker.previous.swap(nameIn(change.GetObject()), got)
		if previous != nil && &previous.body.get("metadata").kids[0] == &got.body.get("metadata").kids[0] {
			shared++
		}
	}
	if shared == 0 {
		t.Error("no version shared a part with the one before")
	}
}
