package objdiff

import (
	"encoding/binary"

	"github.com/churnctl/churnctl/internal/extract/redact"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// maxFields bounds one change. A loop moves few fields; an edit that moves more is progress.
const maxFields = 64

// differ lists the differences between two versions.
type differ struct {
	redactor *redact.Redactor
	versions [2]*version
	path     []step
	fields   []*churnv1.FieldChange
	omitted  uint32
}

func (d *differ) descend(s step, before, after *node) {
	if before != nil && after != nil && before.hash == after.hash {
		return
	}
	d.path = append(d.path, s)
	d.compare(before, after)
	d.path = d.path[:len(d.path)-1]
}

func (d *differ) compare(before, after *node) {
	switch {
	case before.is(object) && after.is(object) && len(before.children())+len(after.children()) > 0:
		d.compareObjects(before.children(), after.children())
	case before.is(list) && after.is(list):
		d.compareLists(before, after)
	default:
		if f := d.add(before, after); f != nil {
			d.own(f, nil, nil)
		}
	}
}

func (d *differ) compareObjects(before, after []node) {
	for len(before) > 0 || len(after) > 0 {
		var b, a *node
		if len(after) == 0 || len(before) > 0 && before[0].key <= after[0].key {
			b = &before[0]
		}
		if len(before) == 0 || len(after) > 0 && after[0].key <= before[0].key {
			a = &after[0]
		}
		var field string
		if b != nil {
			field, before = b.key, before[1:]
		}
		if a != nil {
			field, after = a.key, after[1:]
		}
		d.descend(step{field: field}, b, a)
	}
}

// add records a difference at the current path. It returns nil past the limit.
func (d *differ) add(before, after *node) *churnv1.FieldChange {
	if len(d.fields) == maxFields {
		d.omitted++
		return nil
	}
	f := &churnv1.FieldChange{
		Path: pathString(d.path), Op: churnv1.FieldChange_OP_REPLACE,
		Before: d.value(before, after), After: d.value(after, before),
	}
	if before == nil {
		f.Op = churnv1.FieldChange_OP_ADD
	} else if after == nil {
		f.Op = churnv1.FieldChange_OP_REMOVE
	}
	d.fields = append(d.fields, f)
	return f
}

// own fills in the managers of the current path, or of some items of the list there.
func (d *differ) own(f *churnv1.FieldChange, gone, come []*node) {
	f.ManagersBefore = d.versions[0].owners(d.path, 0, gone)
	f.ManagersAfter = d.versions[1].owners(d.path, 1, come)
}

func (d *differ) value(n, other *node) *churnv1.Value {
	if n == nil {
		return nil
	}
	v := &churnv1.Value{
		Text: n.show(other), Hash: d.keyed(n.hash),
		UnorderedHash: d.keyed(n.unordered(true)), TimelessHash: d.keyed(n.timeless()),
	}
	if n.kind == list {
		v.ItemCount = uint32(len(n.kids))
	}
	return v
}

// keyed keeps a hash from confirming a guess at a value that an export masks.
func (d *differ) keyed(hash uint64) uint64 {
	return d.redactor.Sum64(binary.LittleEndian.AppendUint64(nil, hash))
}
