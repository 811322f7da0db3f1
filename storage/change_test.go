package storage

import (
	"errors"
	"testing"

	"google.golang.org/protobuf/proto"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// FuzzChange holds what is read from an encoded change against the decoded one.
func FuzzChange(f *testing.F) {
	for _, c := range []*churnv1.Change{{}, {Object: &churnv1.ObjectRef{}}, {
		Object: &churnv1.ObjectRef{Kind: "Widget", Name: "a", Uid: "u"}, ResourceVersion: "7", SizeBytes: 9,
		Type: churnv1.Change_TYPE_DELETED, Detail: churnv1.Change_DETAIL_METADATA, Fields: []*churnv1.FieldChange{{Path: "a"}, {}, {Path: "b"}},
	}} {
		encoded, _ := proto.Marshal(&churnv1.Record{Cluster: "east", Signal: &churnv1.Record_Change{Change: c}})
		f.Add(encoded)
		f.Add(encoded[:len(encoded)-1])
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		c := Change{Encoded: data}
		c.Identify()
		c.Fields()
		_, _ = c.Object()
		r, err := c.Record()
		if err != nil {
			if !errors.Is(err, ErrDamaged) {
				t.Fatal(err)
			}
			return
		}
		// A store holds only what it has encoded itself.
		if err := (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(data, r); err != nil {
			t.Fatal(err)
		}
		if c.Encoded, err = proto.Marshal(r); err != nil {
			t.Fatal(err)
		}
		want := r.GetChange()
		if object, err := c.Object(); err != nil || !proto.Equal(object, want.GetObject()) {
			t.Errorf("the object is %v (%v), want %v", object, err, want.GetObject())
		}
		identity, detail := c.Identify()
		if identity != (Identity{want.GetObject().GetUid(), want.GetResourceVersion(), want.GetType()}) || detail != want.GetDetail() || c.Fields() != len(want.GetFields()) {
			t.Errorf("got %v, %v and %d fields of %v", identity, detail, c.Fields(), want)
		}
	})
}
