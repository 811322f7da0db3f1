package codec

import (
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/storage"
	"github.com/churnctl/churnctl/storage/internal/wire"
)

// Entry is a record as a block holds it.
type Entry struct {
	// Span is what queries match. For a record with no time, it is its arrival.
	Span
	time int64
	// Record is the message without its time, which compresses better as a difference.
	Record []byte
	// Profile, if it is not empty, is a packed body that stands for the record's pprof bytes.
	Profile []byte
}

var timeField = (*churnv1.Record)(nil).ProtoReflect().Descriptor().Fields().ByName("time_unix_nano").Number()

func NewEntry(r *churnv1.Record, s Span) (Entry, error) {
	// In a fixed order, the labels of one scrape's series repeat those of the last.
	data, err := proto.MarshalOptions{Deterministic: true}.Marshal(r)
	if err != nil {
		return Entry{}, fmt.Errorf("%w: a record cannot be encoded: %w", storage.ErrInvalid, err)
	}
	if len(data) > maxValueBytes {
		return Entry{}, fmt.Errorf("%w: a record has %d bytes, and the limit is %d", storage.ErrInvalid, len(data), maxValueBytes)
	}
	for at := 0; at < len(data); {
		number, kind, n := protowire.ConsumeField(data[at:])
		if n < 0 {
			return Entry{}, fmt.Errorf("%w: a record's unknown fields are malformed", storage.ErrInvalid)
		}
		if number == timeField && kind == protowire.VarintType {
			data = slices.Delete(data, at, at+n)
		} else {
			at += n
		}
	}
	return Entry{Span: s, time: r.GetTimeUnixNano(), Record: data}, nil
}

// Decode returns the record, without the pprof bytes of a packed profile.
func (e Entry) Decode() (*churnv1.Record, error) {
	r := &churnv1.Record{}
	if err := proto.Unmarshal(e.Record, r); err != nil {
		return nil, fmt.Errorf("%w: %w", wire.ErrMalformed, err)
	}
	if len(e.Profile) > 0 && r.GetProfile() == nil {
		return nil, wire.ErrMalformed
	}
	r.TimeUnixNano = e.time
	return r, nil
}

// SameChange is how far apart two agents' reports of one change may be.
const SameChange = 5 * time.Minute

// Change is for an entry of a stream of changes.
func (e Entry) Change() storage.Change { return storage.Change{At: e.Start, Encoded: e.Record} }

// appendTo encodes e after an entry that started at previous.
func (e Entry) appendTo(b *wire.Buffer, previous int64) {
	b.Int(e.Start - previous)
	b.Int(e.End - e.Start)
	b.Int(e.time - e.Start)
	b.Bytes(e.Record)
	b.Bytes(e.Profile)
}

func decodeEntries(plain []byte) ([]Entry, error) {
	var list []Entry
	var start int64
	r := wire.NewReader(plain)
	for len(r.Rest()) > 0 {
		start += r.Int()
		list = append(list, Entry{Span: Span{start, start + r.Int()}, time: start + r.Int(), Record: r.Bytes(), Profile: r.Bytes()})
	}
	return list, r.Err()
}
