package fleet

import (
	"math"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/storage/internal/codec"
)

// sameChange is how far apart two agents' reports of one change may be.
const sameChange = 5 * time.Minute

// changes passes on the best report of each change: the most detailed, and of
// those the earliest. The reports may have come through different replicas, so
// they first meet when they are read.
type changes struct {
	answer *codec.Answer
	// held are in the order of reading. Each waits until no rival can follow.
	held []*report
	best map[identity]*report
}

type identity struct {
	uid, version string
	kind         uint64
	// An import is kept for a time of its own, so a copy elsewhere does not stand for it.
	imported bool
}

type report struct {
	identity
	entry    codec.Entry
	stream   *codec.Stream
	window   codec.Span
	detail   uint64
	outdated bool
}

func (c *changes) add(stream codec.Stream, e codec.Entry, window codec.Span, imported bool) {
	r := &report{entry: e, stream: &stream, window: window}
	r.identity, r.detail = identify(e.Record)
	r.imported = imported
	if r.uid != "" && r.version != "" {
		if rival := c.best[r.identity]; rival != nil && time.Unix(0, e.Start).Sub(time.Unix(0, rival.entry.Start)).Abs() <= sameChange {
			if better := r.detail > rival.detail || r.detail == rival.detail && e.Start < rival.entry.Start; !better {
				return
			}
			rival.outdated = true
		}
		if c.best == nil {
			c.best = map[identity]*report{}
		}
		c.best[r.identity] = r
	}
	c.held = append(c.held, r)
}

// release passes on the reports that none from a time on can outdo.
func (c *changes) release(from int64) error {
	for ; len(c.held) > 0; c.held = c.held[1:] {
		r := c.held[0]
		if from != math.MaxInt64 && time.Unix(0, from).Sub(time.Unix(0, r.entry.Start)) <= sameChange {
			break
		}
		if c.held[0] = nil; c.best[r.identity] == r {
			delete(c.best, r.identity)
		}
		if !r.outdated {
			if err := c.answer.Entry(r.entry, *r.stream, r.window, nil); err != nil {
				return err
			}
		}
	}
	return nil
}

var (
	changeFields = (*churnv1.Change)(nil).ProtoReflect().Descriptor().Fields()
	objectField  = changeFields.ByName("object").Number()
	typeField    = changeFields.ByName("type").Number()
	detailField  = changeFields.ByName("detail").Number()
	versionField = changeFields.ByName("resource_version").Number()
	uidField     = (*churnv1.ObjectRef)(nil).ProtoReflect().Descriptor().Fields().ByName("uid").Number()
)

// identify looks into an encoded record. Most of those that a short query
// reads are only possible rivals, and are not worth decoding.
func identify(record []byte) (id identity, detail uint64) {
	change := bytesField(record, protowire.Number(codec.ChangeSignal))
	id.uid, id.version = string(bytesField(bytesField(change, objectField), uidField)), string(bytesField(change, versionField))
	id.kind, _ = protowire.ConsumeVarint(field(change, typeField))
	detail, _ = protowire.ConsumeVarint(field(change, detailField))
	return id, detail
}

// field returns a message from the value of one of its fields on, or nil.
func field(message []byte, wanted protowire.Number) []byte {
	for {
		number, _, n := protowire.ConsumeField(message)
		if n < 0 {
			return nil
		}
		if number == wanted {
			return message[protowire.SizeTag(number):]
		}
		message = message[n:]
	}
}

func bytesField(message []byte, number protowire.Number) []byte {
	value, _ := protowire.ConsumeBytes(field(message, number))
	return value
}
