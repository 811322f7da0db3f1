package bolt

import (
	"cmp"
	"hash/maphash"
	"maps"
	"slices"

	"go.etcd.io/bbolt"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/storage"
	"github.com/churnctl/churnctl/storage/internal/codec"
)

// Two agents report the same change around a takeover, each with its own
// clock. An index on disk would be larger than the changes, and be written at
// random; so the changes near in time are remembered, by the slot.
const (
	// reach is how many slots before and after its own a change is looked for in.
	reach = int64(codec.SameChange) / slotLength
	// A slot is forgotten once so many changes have had no need of it. So the
	// batches of a quiet cluster, or of a late agent, leave a storm its slots.
	slotPatience = 1 << 16
	maxSlots     = 1024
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

// outdated is a stored change of which a more detailed report has come.
type outdated struct {
	scope
	when   codec.Span
	hash   uint64
	detail churnv1.Change_Detail
}

type changeIndex struct {
	slots map[slotKey]*slot
	// clock counts the changes that were looked for.
	clock    uint64
	outdated []outdated
}

var changeSeed = maphash.MakeSeed()

// identify returns a change's hash, which is zero if it cannot be told from others, and its note.
func identify(c storage.Change) (uint64, note) {
	identity, detail := c.Identify()
	if !identity.IsKnown() {
		return 0, 0
	}
	return maphash.Comparable(changeSeed, identity), noteOf(c.At, detail)
}

// admit reports whether a change is to be stored, and if so remembers it.
func (x *changeIndex) admit(tx *bbolt.Tx, sc scope, c storage.Change) (bool, error) {
	hash, next := identify(c)
	if hash == 0 || c.At < 0 || c.At > codec.Always.End-(reach+2)*slotLength {
		return true, nil
	}
	x.clock++
	number := c.At / slotLength
	for n := number - reach; n <= number+reach; n++ {
		s, err := x.slot(tx, slotKey{sc, n})
		if err != nil {
			return false, err
		}
		if old, ok := s.get(hash); ok {
			if old.detail() >= next.detail() {
				return false, nil
			}
			start := n*slotLength + old.offset()
			x.outdated = append(x.outdated, outdated{sc, codec.Span{Start: start, End: start + tick}, hash, old.detail()})
			s.remove(hash)
		}
	}
	x.slots[slotKey{sc, number}].put(hash, next)
	return true, nil
}

func (x *changeIndex) slot(tx *bbolt.Tx, key slotKey) (*slot, error) {
	s := x.slots[key]
	if s == nil {
		s = &slot{buckets: map[uint16][]uint64{}}
		err := filterChanges(tx, key.scope, key.span(), func(c storage.Change) bool {
			s.put(identify(c))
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
	s.used = x.clock
	return s, nil
}

// settle follows the writing of a batch. It removes the changes that the batch
// outdated, and forgets the slots that have fallen out of use.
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
			err := filterChanges(tx, sc, when, func(c storage.Change) bool {
				hash, stored := identify(c)
				detail, ok := details[hash^salt]
				return !ok || stored.detail() > detail
			})
			if err != nil {
				return err
			}
		}
		x.outdated = nil
	}
	maps.DeleteFunc(x.slots, func(_ slotKey, s *slot) bool { return x.clock-s.used > slotPatience })
	if excess := len(x.slots) - maxSlots; excess > 0 {
		byUse := func(a, b slotKey) int { return cmp.Compare(x.slots[a].used, x.slots[b].used) }
		for _, key := range slices.SortedFunc(maps.Keys(x.slots), byUse)[:excess] {
			delete(x.slots, key)
		}
	}
	return nil
}

// filterChanges shows keep the stored changes of a period, and removes those that it refuses.
func filterChanges(tx *bbolt.Tx, sc scope, when codec.Span, keep func(storage.Change) bool) error {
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

func filterStream(b *bucket, sc *scan, keep func(storage.Change) bool) error {
	for !sc.done {
		blocks, err := sc.step(b)
		if err != nil {
			return err
		}
		for _, blk := range blocks {
			entries, err := blk.Entries()
			before := len(entries)
			entries = slices.DeleteFunc(entries, func(e codec.Entry) bool {
				return e.Overlaps(sc.window) && !keep(e.Change())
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
