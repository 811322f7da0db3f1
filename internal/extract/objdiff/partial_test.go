package objdiff

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/churnctl/churnctl/internal/extract/redact"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

func annotated(name, password string) string {
	return fmt.Sprintf(`{"kind":"Thing","metadata":{"name":%q,"annotations":{"password":%q},"managedFields":[
		{"manager":"a","fieldsV1":{"f:spec":{}}},{"manager":"b","fieldsV1":{"f:metadata":{"f:annotations":{"f:password":{}}}}}]},"spec":{}}`, name, password)
}

func TestMetadataIsComparedWithoutItsCredentials(t *testing.T) {
	for _, only := range [][2]bool{{true, true}, {true, false}, {false, true}} {
		tracker := NewTracker(redact.Random(), 1<<20)
		if err := tracker.Seed(Event{JSON: annotated("x", "hunter2-old"), MetadataOnly: only[0]}); err != nil {
			t.Fatal(err)
		}
		change, err := tracker.Observe(Event{JSON: annotated("x", "hunter2-new"), MetadataOnly: only[1]})
		if f := change.GetFields(); err != nil || len(f) != 1 || !slices.Equal(f[0].GetManagersAfter(), []string{"b"}) || strings.Contains(change.String(), "hunter2") {
			t.Errorf("metadata only %v: got %v, %v", only, change, err)
		}
	}
}

func TestColdMetadataDoesNotEvictBodies(t *testing.T) {
	const budget = 64 << 10
	tracker := NewTracker(redact.Random(), budget)
	for i := range 1000 {
		if err := tracker.Seed(Event{JSON: annotated(fmt.Sprint(i), ""), MetadataOnly: i > 0}); err != nil {
			t.Fatal(err)
		}
	}
	change, err := tracker.Observe(Event{JSON: annotated("0", "")})
	if size := tracker.previous.size(); err != nil || change.GetDetail() != churnv1.Change_DETAIL_FULL || size > budget {
		t.Errorf("got %v, %v, with %d bytes kept", change, err, size)
	}
}

// Part of an object is read without being validated, and must still give a record that can be sent.
func FuzzUnvalidatedParts(f *testing.F) {
	f.Add(annotated("x", "a"), annotated("x", "b"), true)
	f.Add(annotated("x", "a"), "{\"metadata\":{\"name\":\"\xff\",\"managedFields\":[{\"manager\":\"\xff", false)
	f.Fuzz(func(t *testing.T, before, after string, metadataOnly bool) {
		tracker := NewTracker(redact.New([]byte("key")), 1<<20)
		_ = tracker.Seed(Event{JSON: before})
		if change, err := tracker.Observe(Event{JSON: after, MetadataOnly: metadataOnly}); err == nil {
			if _, err := proto.Marshal(change); err != nil {
				t.Error(err)
			}
		}
	})
}

func TestLargeObjectsLeaveRoomForSmallOnes(t *testing.T) {
	tracker := NewTracker(redact.Random(), 2<<20)
	observe := func(name string, size int) churnv1.Change_Detail {
		change, err := tracker.Observe(Event{JSON: fmt.Sprintf(`{"metadata":{"name":%q},"spec":{"text":%q}}`, name, strings.Repeat("x ", size/2))})
		if err != nil {
			t.Fatal(err)
		}
		return change.GetDetail()
	}
	observe("small", 100)
	for i := range 50 {
		observe(fmt.Sprint("large", i), 200<<10)
	}
	if observe("small", 100) != churnv1.Change_DETAIL_FULL || observe("large0", 100) != churnv1.Change_DETAIL_UNSPECIFIED {
		t.Error("the small object was forgotten, or the first large one was not")
	}
}
