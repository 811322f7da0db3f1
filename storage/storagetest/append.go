package storagetest

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/storage"
)

// fill sets every field of a message, and one that no release knows.
func fill(m protoreflect.Message) {
	value := func(field protoreflect.FieldDescriptor, empty protoreflect.Value) protoreflect.Value {
		switch field.Kind() {
		case protoreflect.MessageKind:
			fill(empty.Message())
			return empty
		case protoreflect.StringKind:
			return protoreflect.ValueOfString(string(field.Name()))
		case protoreflect.BytesKind:
			return protoreflect.ValueOfBytes([]byte("not a profile"))
		case protoreflect.Int64Kind:
			return protoreflect.ValueOfInt64(epoch)
		case protoreflect.EnumKind:
			return protoreflect.ValueOfEnum(99)
		}
		return empty
	}
	fields := m.Descriptor().Fields()
	for i := range fields.Len() {
		switch field := fields.Get(i); {
		case field.ContainingOneof() != nil || field.IsMap():
		case field.IsList():
			list := m.Mutable(field).List()
			list.Append(value(field, list.NewElement()))
		default:
			m.Set(field, value(field, m.NewField(field)))
		}
	}
	m.SetUnknown(protowire.AppendString(protowire.AppendTag(nil, 900, protowire.BytesType), "from the future"))
}

func testEveryKindOfRecordComesBack(t *testing.T, f *fixture) {
	records := []*churnv1.Record{{}, {Target: &churnv1.Target{}}, {TimeUnixNano: math.MinInt64}, {TimeUnixNano: math.MaxInt64}}
	signalField := records[0].ProtoReflect().Descriptor().Oneofs().ByName("signal")
	for i := range signalField.Fields().Len() + 1 {
		r := &churnv1.Record{}
		fill(r.ProtoReflect())
		if i < signalField.Fields().Len() {
			fill(r.ProtoReflect().Mutable(signalField.Fields().Get(i)).Message())
		}
		records = append(records, r)
	}
	f.add(records...)
	f.reopen()
	f.expect(nil, records...)
}

func testABatchIsStoredOnce(t *testing.T, f *fixture) {
	send := func(sender string, sequence uint64) {
		must(t, f.Append(&churnv1.IngestRequest{Sender: sender, Sequence: sequence, Records: []*churnv1.Record{Object(epoch, sender)}}))
	}
	send("a", 1)
	send("a", 1)
	send("a", math.MaxUint64)
	f.reopen()
	send("a", 2)
	send("a", math.MaxUint64)
	send("b", 1)
	f.expect(nil, Object(epoch, "a"), Object(epoch, "a"), Object(epoch, "b"))
}

func testABadBatchIsRefusedWhole(t *testing.T, f *fixture) {
	good := Change(epoch, "u", "1", 0)
	for name, req := range map[string]*churnv1.IngestRequest{
		"no sender":   {Sequence: 1},
		"long sender": {Sender: strings.Repeat("s", 2000), Sequence: 1},
		"no sequence": {Sender: "agent"},
		"not UTF-8":   {Sender: "agent", Sequence: 1, Records: []*churnv1.Record{good, {Cluster: "\xff"}}},
	} {
		if err := f.Append(req); !errors.Is(err, storage.ErrInvalid) {
			t.Errorf("%s: got %v, want %v", name, err, storage.ErrInvalid)
		}
	}
	f.expect(nil)
	f.add(good)
	f.expect(nil, good)
}

func testSendersAndReadersAtOnce(t *testing.T, f *fixture) {
	var want []*churnv1.Record
	var wg sync.WaitGroup
	for sender := range 4 {
		var records []*churnv1.Record
		for i := range 40 {
			records = append(records, Change(epoch+int64(i), fmt.Sprint(sender), fmt.Sprint(i), 0))
		}
		want = append(want, records...)
		wg.Go(func() {
			for i, r := range records {
				seen := 0
				err := errors.Join(
					f.Append(&churnv1.IngestRequest{Sender: fmt.Sprint(sender), Sequence: uint64(i + 1), Records: records[i : i+1]}),
					f.Query(t.Context(), nil, func(got *churnv1.Record) error {
						if proto.Equal(got, r) {
							seen++
						}
						return nil
					}))
				if err != nil || seen != 1 {
					t.Errorf("an acknowledged record was seen %d times: %v", seen, err)
				}
			}
		})
	}
	wg.Wait()
	f.expect(nil, want...)
}

func testAChangeFromTwoAgentsIsStoredOnce(t *testing.T, f *fixture) {
	const meta, full = churnv1.Change_DETAIL_METADATA, churnv1.Change_DETAIL_FULL
	a, b, nameless := Change(epoch-1, "a", "1", full), Change(epoch, "b", "1", 0), Change(epoch, "", "", 0)
	f.add(a, a, b, nameless, nameless)
	f.reopen()
	deleted, elsewhere := proto.CloneOf(a), proto.CloneOf(a)
	deleted.GetChange().Type, elsewhere.Cluster = churnv1.Change_TYPE_DELETED, "other"
	better := Change(epoch+3*second, "b", "1", full)
	f.add(Change(epoch+4*minute, "a", "1", meta), deleted, elsewhere, Change(epoch+second, "b", "1", meta), better)
	f.add(better)
	f.expect(nil, a, better, nameless, nameless, deleted, elsewhere)
}

func testSeveralBatchesAtOnce(t *testing.T, f *fixture) {
	var batches []*churnv1.IngestRequest
	var want []*churnv1.Record
	for i := range 6 {
		want = append(want, Change(epoch, "u", fmt.Sprint(i), 0), Object(epoch, fmt.Sprint(i)))
		batches = append(batches, &churnv1.IngestRequest{Sender: "agent", Sequence: uint64(i + 1), Records: want[2*i:]})
	}
	must(t, f.Append(batches[:3]...))
	must(t, f.Append(batches[1], batches[2], batches[3], batches[3], batches[4], batches[5]))
	for range 2 {
		f.expect(nil, want...)
		for i, r := range f.query(&churnv1.QueryRequest{Signals: []string{"change"}}) {
			if version := r.GetChange().GetResourceVersion(); version != fmt.Sprint(i) {
				t.Errorf("change %d has the version %s", i, version)
			}
		}
		f.reopen()
	}
}

func testAChangeIsInOneOfTwoWindows(_ *testing.T, f *fixture) {
	const meta, full = churnv1.Change_DETAIL_METADATA, churnv1.Change_DETAIL_FULL
	first, better := Change(epoch-second, "a", "1", full), Change(epoch+second, "b", "1", full)
	f.add(first, Change(epoch-second, "b", "1", meta))
	f.add(Change(epoch+second, "a", "1", full), better)
	f.expect(During(epoch-minute, epoch), first)
	f.expect(During(epoch, epoch+minute), better)
}
