package bolt

import (
	"encoding/binary"
	"hash/maphash"
	"maps"
	"slices"
	"time"

	"go.etcd.io/bbolt"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/storage/internal/codec"
)

// Two agents report the same change around a takeover, each with its own
// clock. An index on disk would be larger than the changes, and be written at
// random; so the changes near in time are remembered, by the slot.
const (
	slotLength = int64(5 * time.Minute)
	// Slots are forgotten beyond either number, but never the three that a change is looked for in.
	maxSlots        = 64
	maxSlottedTotal = 1 << 20
)

// scope is where a change counts as stored. An import is kept for a time of its
// own, so a copy elsewhere does not stand for it.
type scope struct {
	cluster string
	// imported is the partition of an import, or zero for all the others.
	imported int64
}

func scopeOf(p *partition, cluster string) scope {
	if p.imported() {
		return scope{cluster, p.id}
	}
	return scope{cluster: cluster}
}

type slotKey struct {
	scope
	number int64
}

// storedChange is what the index knows of a change: the tick in its slot, and in two bits how much it tells.
type storedChange uint16

const (
	tick       = int64(20 * time.Millisecond)
	mostDetail = 3
)

func (c storedChange) offset() int64 { return int64(c>>2) * tick }

func (c storedChange) detail() churnv1.Change_Detail { return churnv1.Change_Detail(c & mostDetail) }

func detailOf(c *churnv1.Change) churnv1.Change_Detail { return min(max(c.GetDetail(), 0), mostDetail) }

// changeKey is a change's hash. As bytes it needs no padding, and a slot may hold millions.
type changeKey [8]byte

func keyOf(hash uint64) (key changeKey) {
	binary.LittleEndian.PutUint64(key[:], hash)
	return key
}

type slot struct {
	seen map[changeKey]storedChange
	used uint64
}

// outdated is a stored change of which a more detailed report has come.
type outdated struct {
	scope
	when   codec.Span
	hash   uint64
	detail churnv1.Change_Detail
}

type changeIndex struct {
	slots    map[slotKey]*slot
	clock    uint64
	outdated []outdated
}

var changeSeed = maphash.MakeSeed()

// hashChange returns zero for a change that cannot be told from others.
func hashChange(c *churnv1.Change) uint64 {
	type identity struct {
		uid, version string
		kind         churnv1.Change_Type
	}
	i := identity{c.GetObject().GetUid(), c.GetResourceVersion(), c.GetType()}
	if i.uid == "" || i.version == "" {
		return 0
	}
	return maphash.Comparable(changeSeed, i)
}

func newStoredChange(at int64, c *churnv1.Change) storedChange {
	return storedChange(at%slotLength/tick<<2) | storedChange(detailOf(c))
}

// admit reports whether a change is to be stored, and if so remembers it.
func (x *changeIndex) admit(tx *bbolt.Tx, sc scope, at int64, c *churnv1.Change) (bool, error) {
	hash, number := hashChange(c), at/slotLength
	if hash == 0 || at < 0 || at > codec.Always.End-3*slotLength {
		return true, nil
	}
	for n := number - 1; n <= number+1; n++ {
		s, err := x.slot(tx, slotKey{sc, n})
		if err != nil {
			return false, err
		}
		if old, ok := s.seen[keyOf(hash)]; ok {
			if old.detail() >= detailOf(c) {
				return false, nil
			}
			start := n*slotLength + old.offset()
			x.outdated = append(x.outdated, outdated{sc, codec.Span{Start: start, End: start + tick}, hash, old.detail()})
			delete(s.seen, keyOf(hash))
		}
	}
	x.slots[slotKey{sc, number}].seen[keyOf(hash)] = newStoredChange(at, c)
	return true, nil
}

func (x *changeIndex) slot(tx *bbolt.Tx, key slotKey) (*slot, error) {
	s := x.slots[key]
	if s == nil {
		s = &slot{seen: map[changeKey]storedChange{}}
		err := filterChanges(tx, key.scope, key.span(), func(at int64, c *churnv1.Change) bool {
			s.seen[keyOf(hashChange(c))] = newStoredChange(at, c)
			return true
		})
		if err != nil {
			return nil, err
		}
		if x.slots == nil {
			x.slots = map[slotKey]*slot{}
		}
		x.slots[key] = s
	}
	x.clock++
	s.used = x.clock
	return s, nil
}

// settle follows the writing of a batch. It removes the changes that the batch
// outdated, and forgets the slots that were used least recently.
func (x *changeIndex) settle(tx *bbolt.Tx) error {
	if len(x.outdated) > 0 {
		// One pass serves them all, since they come from one batch.
		when, details := codec.Never, map[uint64]churnv1.Change_Detail{}
		scopes := map[scope]bool{}
		for _, o := range x.outdated {
			when, scopes[o.scope] = when.Union(o.when), true
			details[o.hash^maphash.Comparable(changeSeed, o.scope)] = o.detail
		}
		for sc := range scopes {
			salt := maphash.Comparable(changeSeed, sc)
			err := filterChanges(tx, sc, when, func(_ int64, c *churnv1.Change) bool {
				detail, ok := details[hashChange(c)^salt]
				return !ok || detailOf(c) > detail
			})
			if err != nil {
				return err
			}
		}
		x.outdated = nil
	}
	for {
		var oldest slotKey
		total, used := 0, ^uint64(0)
		for key, s := range x.slots {
			if total += len(s.seen); s.used < used {
				oldest, used = key, s.used
			}
		}
		if len(x.slots) <= 3 || len(x.slots) <= maxSlots && total <= maxSlottedTotal {
			return nil
		}
		delete(x.slots, oldest)
	}
}

// filterChanges shows keep the stored changes of a period, and removes those that it refuses.
func filterChanges(tx *bbolt.Tx, sc scope, when codec.Span, keep func(at int64, c *churnv1.Change) bool) error {
	list, err := partitions(tx)
	if err != nil {
		return err
	}
	for _, p := range list {
		if scopeOf(p, sc.cluster) != sc || !p.times.Overlaps(when) {
			continue
		}
		b := openBucket(tx, p.name())
		found, err := streams(b, func(s codec.Stream) bool { return s.Signal == codec.ChangeSignal && s.Cluster == sc.cluster })
		if err != nil {
			return err
		}
		for _, s := range found {
			if err := filterStream(b, newScan(s.id, when), keep); err != nil {
				return err
			}
		}
		if b.grown != 0 {
			p.bytes += b.grown
			if err := p.save(tx); err != nil {
				return err
			}
		}
	}
	return nil
}

func filterStream(b *bucket, sc *scan, keep func(int64, *churnv1.Change) bool) error {
	for !sc.done {
		blocks, err := sc.step(b)
		if err != nil {
			return err
		}
		for _, blk := range blocks {
			entries, err := blk.Entries()
			before := len(entries)
			entries = slices.DeleteFunc(entries, func(e codec.Entry) bool {
				if err != nil || !e.Overlaps(sc.window) {
					return false
				}
				var r *churnv1.Record
				r, err = e.Decode()
				return err == nil && !keep(e.Start, r.GetChange())
			})
			if err == nil && len(entries) < before {
				if err = b.deleteLong(blk.key.bytes()); err == nil {
					err = writeBlock(b, blk.key, entries)
				}
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// forget drops the slots of a period, whose changes may no longer be stored.
func (x *changeIndex) forget(when codec.Span) {
	maps.DeleteFunc(x.slots, func(key slotKey, _ *slot) bool { return key.span().Overlaps(when) })
}

func (k slotKey) span() codec.Span {
	return codec.Span{Start: k.number * slotLength, End: (k.number+1)*slotLength - 1}
}
