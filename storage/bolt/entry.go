package bolt

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/storage"
	"github.com/churnctl/churnctl/storage/internal/wire"
)

// entry is a record as a block holds it.
type entry struct {
	// span is what queries match. For a record with no time, it is its arrival.
	span
	time int64
	// record is the message without its time, which compresses better as a difference.
	record []byte
	// profile, if it is not empty, is a packed body that stands for the record's pprof bytes.
	profile []byte
}

var timeField = (*churnv1.Record)(nil).ProtoReflect().Descriptor().Fields().ByName("time_unix_nano").Number()

func newEntry(r *churnv1.Record, s span) (entry, error) {
	// In a fixed order, the labels of one scrape's series repeat those of the last.
	data, err := proto.MarshalOptions{Deterministic: true}.Marshal(r)
	if err != nil {
		return entry{}, fmt.Errorf("%w: a record cannot be encoded: %w", storage.ErrInvalid, err)
	}
	if len(data) > maxValueBytes {
		return entry{}, fmt.Errorf("%w: a record has %d bytes, and the limit is %d", storage.ErrInvalid, len(data), maxValueBytes)
	}
	for at := 0; at < len(data); {
		number, kind, n := protowire.ConsumeField(data[at:])
		if n < 0 {
			return entry{}, fmt.Errorf("%w: a record's unknown fields are malformed", storage.ErrInvalid)
		}
		if number == timeField && kind == protowire.VarintType {
			data = slices.Delete(data, at, at+n)
		} else {
			at += n
		}
	}
	return entry{span: s, time: r.GetTimeUnixNano(), record: data}, nil
}

// decode returns the record, without the pprof bytes of a packed profile.
func (e entry) decode() (*churnv1.Record, error) {
	r := &churnv1.Record{}
	if err := proto.Unmarshal(e.record, r); err != nil {
		return nil, fmt.Errorf("%w: %w", wire.ErrMalformed, err)
	}
	if len(e.profile) > 0 && r.GetProfile() == nil {
		return nil, wire.ErrMalformed
	}
	r.TimeUnixNano = e.time
	return r, nil
}

// appendTo encodes e after an entry that started at previous.
func (e entry) appendTo(b *wire.Buffer, previous int64) {
	b.Int(e.start - previous)
	b.Int(e.end - e.start)
	b.Int(e.time - e.start)
	b.Bytes(e.record)
	b.Bytes(e.profile)
}

func decodeEntries(plain []byte) ([]entry, error) {
	var list []entry
	var start int64
	r := wire.NewReader(plain)
	for len(r.Rest()) > 0 {
		start += r.Int()
		list = append(list, entry{span: span{start, start + r.Int()}, time: start + r.Int(), record: r.Bytes(), profile: r.Bytes()})
	}
	return list, r.Err()
}
