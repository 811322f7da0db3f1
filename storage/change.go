package storage

import (
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// Change is the record of a change, still encoded. Decoding it costs ten times
// as much as finding it, and most that are read are only counted or passed over.
type Change struct {
	At int64
	// Encoded is the record without its time.
	Encoded []byte
}

func numberOf(m proto.Message, name protoreflect.Name) protowire.Number {
	return m.ProtoReflect().Descriptor().Fields().ByName(name).Number()
}

var (
	changeField  = numberOf(&churnv1.Record{}, "change")
	objectField  = numberOf(&churnv1.Change{}, "object")
	typeField    = numberOf(&churnv1.Change{}, "type")
	detailField  = numberOf(&churnv1.Change{}, "detail")
	versionField = numberOf(&churnv1.Change{}, "resource_version")
	fieldsField  = numberOf(&churnv1.Change{}, "fields")
	uidField     = numberOf(&churnv1.ObjectRef{}, "uid")
)

// Record decodes the whole change.
func (c Change) Record() (*churnv1.Record, error) {
	r := &churnv1.Record{}
	err := decode(c.Encoded, r)
	r.TimeUnixNano = c.At
	return r, err
}

// Object decodes only what changed. It returns nil if the change does not tell.
func (c Change) Object() (*churnv1.ObjectRef, error) {
	encoded := bytesField(bytesField(c.Encoded, changeField), objectField)
	if encoded == nil {
		return nil, nil
	}
	ref := &churnv1.ObjectRef{}
	return ref, decode(encoded, ref)
}

// Fields counts the fields that changed.
func (c Change) Fields() (count int) {
	value, rest := nextField(bytesField(c.Encoded, changeField), fieldsField)
	for ; value != nil; value, rest = nextField(rest, fieldsField) {
		count++
	}
	return count
}

// Identity is what two agents' reports of one change have in common.
type Identity struct {
	UID, Version string
	Type         churnv1.Change_Type
}

// IsKnown is false for a change that cannot be told from others.
func (i Identity) IsKnown() bool { return i.UID != "" && i.Version != "" }

// Identify returns which change this is a report of, and how much the report tells.
func (c Change) Identify() (Identity, churnv1.Change_Detail) {
	change := bytesField(c.Encoded, changeField)
	uid, version := bytesField(bytesField(change, objectField), uidField), bytesField(change, versionField)
	return Identity{string(uid), string(version), churnv1.Change_Type(intField(change, typeField))}, churnv1.Change_Detail(intField(change, detailField))
}

func decode(encoded []byte, into proto.Message) error {
	if err := proto.Unmarshal(encoded, into); err != nil {
		return fmt.Errorf("%w: a change cannot be decoded: %w", ErrDamaged, err)
	}
	return nil
}

// nextField returns the encoded value of the first field with a number, or nil, and the message after it.
func nextField(message []byte, wanted protowire.Number) (value, rest []byte) {
	for {
		number, _, n := protowire.ConsumeField(message)
		if n < 0 {
			return nil, nil
		}
		if number == wanted {
			return message[protowire.SizeTag(number):n], message[n:]
		}
		message = message[n:]
	}
}

func bytesField(message []byte, number protowire.Number) []byte {
	encoded, _ := nextField(message, number)
	value, _ := protowire.ConsumeBytes(encoded)
	return value
}

func intField(message []byte, number protowire.Number) uint64 {
	encoded, _ := nextField(message, number)
	value, _ := protowire.ConsumeVarint(encoded)
	return value
}
