package compat

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/churnctl/churnctl/internal/testutil/pproftest"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// Start is when the records of a fixture begin.
var Start = time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)

// Records returns two records of each signal, with a value of its own in every
// field, and then profiles that use every field of pprof's format. They are all
// of one pod. They mean nothing, so they are not fit for an analysis.
func Records() (records []*churnv1.Record) {
	var f filler
	add := func(r *churnv1.Record) {
		r.Cluster, r.TimeUnixNano = "east", Start.Add(time.Duration(len(records))*time.Second).UnixNano()
		r.Target = &churnv1.Target{Namespace: "shop", Pod: "cart-0", Container: "manager", Workload: "StatefulSet/cart", Node: "node-1", Image: "example.com/cart:1"}
		records = append(records, r)
	}
	for i := range 2 * signals().Len() {
		r := &churnv1.Record{}
		f.fill(r.ProtoReflect().Mutable(signals().Get(i / 2)).Message())
		add(r)
	}
	random := rand.New(rand.NewPCG(1, 1))
	for i := range 6 {
		p := pproftest.Random(random)
		p.TimeNanos = Start.UnixNano()
		add(&churnv1.Record{Signal: &churnv1.Record_Profile{Profile: &churnv1.Profile{
			Kind: churnv1.Profile_Kind(1 + i%3), Source: churnv1.Profile_Source(1 + i%2), Pprof: pproftest.Bytes(p),
		}}})
	}
	return records
}

func signals() protoreflect.FieldDescriptors {
	return new(churnv1.Record).ProtoReflect().Descriptor().Oneofs().ByName("signal").Fields()
}

// filler counts the values that it has made.
type filler int

func (f *filler) fill(m protoreflect.Message) {
	fields := m.Descriptor().Fields()
	for i := range fields.Len() {
		switch fd := fields.Get(i); {
		case fd.IsMap():
			entries := m.Mutable(fd).Map()
			entries.Set(f.value(fd.MapKey(), fd.MapKey().Default()).MapKey(), f.value(fd.MapValue(), entries.NewValue()))
		case fd.IsList():
			for list := m.Mutable(fd).List(); list.Len() < 2; {
				list.Append(f.value(fd, list.NewElement()))
			}
		default:
			m.Set(fd, f.value(fd, m.NewField(fd)))
		}
	}
}

func (f *filler) value(fd protoreflect.FieldDescriptor, zero protoreflect.Value) protoreflect.Value {
	*f++
	n := int(*f)
	switch v := zero.Interface().(type) {
	case protoreflect.Message:
		f.fill(v)
		return zero
	case protoreflect.EnumNumber:
		return protoreflect.ValueOfEnum(fd.Enum().Values().Get(1 + n%(fd.Enum().Values().Len()-1)).Number())
	case bool:
		return protoreflect.ValueOf(true)
	case string:
		return protoreflect.ValueOf(fmt.Sprint(fd.Name(), "-é-", n))
	case []byte:
		return protoreflect.ValueOf(fmt.Appendf(nil, `{"n":%d}`, n))
	case int32:
		return protoreflect.ValueOf(int32(n))
	case uint32:
		return protoreflect.ValueOf(uint32(n))
	case int64:
		if strings.HasSuffix(string(fd.Name()), "unix_nano") {
			return protoreflect.ValueOf(Start.Add(time.Minute).UnixNano() + int64(n))
		}
		return protoreflect.ValueOf(int64(n))
	case uint64:
		return protoreflect.ValueOf(1<<63 + uint64(n))
	default:
		return protoreflect.ValueOf(float64(n) + 0.25)
	}
}
