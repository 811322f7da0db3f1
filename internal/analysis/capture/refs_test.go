package capture

import (
	"testing"

	"google.golang.org/protobuf/proto"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

func TestSharingLeavesAChangeEqual(t *testing.T) {
	first := &churnv1.Change{
		Object: &churnv1.ObjectRef{Name: "a", Uid: "1"}, Owners: []*churnv1.ObjectRef{{Name: "owner"}},
		Type: 1, Detail: 1, ResourceVersion: "7", Generation: 1,
		Managers: []*churnv1.Manager{{}}, Fields: []*churnv1.FieldChange{{}}, OmittedFields: 1, SizeBytes: 1,
	}
	for i, fields := 0, first.ProtoReflect().Descriptor().Fields(); i < fields.Len(); i++ {
		if !first.ProtoReflect().Has(fields.Get(i)) {
			t.Errorf("set %s here, and copy it in share", fields.Get(i).Name())
		}
	}
	again, orphaned := proto.CloneOf(first), proto.CloneOf(first)
	orphaned.Owners = nil
	pool := refPool{}
	pool.share(first)
	if got := pool.share(again); !proto.Equal(got, again) || got.GetObject() != first.GetObject() {
		t.Errorf("got %v, want %v with the first one's reference", got, again)
	}
	if got := pool.share(orphaned); !proto.Equal(got, orphaned) {
		t.Errorf("got %v, want %v", got, orphaned)
	}
}
