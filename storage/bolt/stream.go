package bolt

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"google.golang.org/protobuf/reflect/protoreflect"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/storage/internal/wire"
)

// signal is the number of the field that a record's signal is in, or zero.
type signal uint64

var (
	signalField = (*churnv1.Record)(nil).ProtoReflect().Descriptor().Oneofs().ByName("signal")

	profileSignal = signalNamed("profile")
	statusSignal  = signalNamed("status")
	changeSignal  = signalNamed("change")
	objectSignal  = signalNamed("object")
)

func signalNamed(name protoreflect.Name) signal {
	return signal(signalField.Fields().ByName(name).Number())
}

// stream is what a query selects: one kind of signal from one source.
type stream struct {
	signal signal
	// targeted tells a record with an empty target from one with none.
	targeted                                     bool
	cluster, namespace, workload, pod, container string
	// timeless names the import that the records came with, if they have no time.
	timeless string
}

func streamOf(r *churnv1.Record) stream {
	t := r.GetTarget()
	s := stream{
		targeted: t != nil, cluster: r.GetCluster(),
		namespace: t.GetNamespace(), workload: t.GetWorkload(), pod: t.GetPod(), container: t.GetContainer(),
	}
	if field := r.ProtoReflect().WhichOneof(signalField); field != nil {
		s.signal = signal(field.Number())
	}
	return s
}

func (s *stream) names() []*string {
	return []*string{&s.cluster, &s.namespace, &s.workload, &s.pod, &s.container, &s.timeless}
}

func (s stream) encode() []byte {
	var b wire.Buffer
	kind := uint64(s.signal) << 1
	if s.targeted {
		kind |= 1
	}
	b.Uint(kind)
	for _, name := range s.names() {
		b.Bytes([]byte(*name))
	}
	return b
}

func decodeStream(data []byte) (stream, error) {
	r := wire.NewReader(data)
	kind := r.Uint()
	s := stream{signal: signal(kind >> 1), targeted: kind&1 != 0}
	for _, name := range s.names() {
		*name = string(r.Bytes())
	}
	return s, r.Err()
}

// id is a hash that stands for a stream or a table of symbols in keys.
type id uint64

func hashID(data []byte) id {
	sum := sha256.Sum256(data)
	return id(binary.BigEndian.Uint64(sum[:]))
}

func (i id) key(prefix byte) []byte { return binary.BigEndian.AppendUint64([]byte{prefix}, uint64(i)) }

// tableID names the symbols of the stream's workload. If two workloads' hashes
// were equal they would share a table, which does no harm.
func (s stream) tableID() id {
	return hashID(stream{cluster: s.cluster, namespace: s.namespace, workload: s.workload}.encode())
}

// register returns the stream's ID in a partition, and lists it there if it is new.
func (s stream) register(b *bucket) (id, error) {
	encoded := s.encode()
	for i := hashID(encoded); ; i++ {
		switch known, err := b.get(i.key(streamPrefix)); {
		case err != nil:
			return 0, err
		case known == nil:
			return i, b.put(i.key(streamPrefix), encoded)
		case slices.Equal(known, encoded):
			return i, nil
		}
	}
}

type listedStream struct {
	stream
	id id
}

// streams lists those of a partition's streams that want selects.
func streams(b *bucket, want func(stream) bool) (list []listedStream, err error) {
	err = b.each([]byte{streamPrefix}, func(key, data []byte) error {
		s, err := decodeStream(data)
		if err != nil || len(key) != 9 {
			return wire.ErrMalformed
		}
		if want(s) {
			list = append(list, listedStream{s, id(binary.BigEndian.Uint64(key[1:]))})
		}
		return nil
	})
	return list, err
}

// importKey holds the span of the records that an import gave a time.
func importKey(sender string) []byte { return append([]byte{importPrefix}, sender...) }

func importSpan(b *bucket, sender string) (span, error) {
	s := never
	_, err := b.getInts(importKey(sender), &s.start, &s.end)
	return s, err
}
