package codec

import (
	"google.golang.org/protobuf/reflect/protoreflect"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/storage/internal/wire"
)

// Signal is the number of the field that a record's signal is in, or zero.
type Signal uint64

var (
	signalField = (*churnv1.Record)(nil).ProtoReflect().Descriptor().Oneofs().ByName("signal")

	ProfileSignal = signalNamed("profile")
	statusSignal  = signalNamed("status")
	ChangeSignal  = signalNamed("change")
	objectSignal  = signalNamed("object")
)

func signalNamed(name protoreflect.Name) Signal {
	return Signal(signalField.Fields().ByName(name).Number())
}

// Stream is what a query selects: one kind of signal from one source.
type Stream struct {
	Signal Signal
	// Targeted tells a record with an empty target from one with none.
	Targeted                                     bool
	Cluster, Namespace, Workload, Pod, Container string
	// Timeless names the import that the records came with, if they have no time.
	Timeless string
}

func StreamOf(r *churnv1.Record) Stream {
	t := r.GetTarget()
	s := Stream{
		Targeted: t != nil, Cluster: r.GetCluster(),
		Namespace: t.GetNamespace(), Workload: t.GetWorkload(), Pod: t.GetPod(), Container: t.GetContainer(),
	}
	if field := r.ProtoReflect().WhichOneof(signalField); field != nil {
		s.Signal = Signal(field.Number())
	}
	return s
}

func (s *Stream) names() []*string {
	return []*string{&s.Cluster, &s.Namespace, &s.Workload, &s.Pod, &s.Container, &s.Timeless}
}

func (s Stream) Encode() []byte {
	var b wire.Buffer
	kind := uint64(s.Signal) << 1
	if s.Targeted {
		kind |= 1
	}
	b.Uint(kind)
	for _, name := range s.names() {
		b.Bytes([]byte(*name))
	}
	return b
}

func DecodeStream(data []byte) (Stream, error) {
	r := wire.NewReader(data)
	kind := r.Uint()
	s := Stream{Signal: Signal(kind >> 1), Targeted: kind&1 != 0}
	for _, name := range s.names() {
		*name = string(r.Bytes())
	}
	return s, r.Err()
}

// SymbolsOwner returns a stream that stands for all whose profiles share a table of symbols with this one's.
func (s Stream) SymbolsOwner() Stream {
	return Stream{Cluster: s.Cluster, Namespace: s.Namespace, Workload: s.Workload}
}

// Name returns the name of the signal's field, or nothing if a later release added it.
func (s Signal) Name() string {
	if field := signalField.Fields().ByNumber(protoreflect.FieldNumber(s)); field != nil {
		return string(field.Name())
	}
	return ""
}
