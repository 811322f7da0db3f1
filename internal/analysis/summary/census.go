package summary

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/churnctl/churnctl/internal/analysis/threshold"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// population is the objects of one namespace that changed, at a few dozen bytes each.
type population struct {
	members []member
	index   map[uint64]int32
	// others holds, by ID, what the members count for already.
	others map[uint64]Others
}

// member is what the choice of a sample knows of an object. Its numbers are hashes, which are the same in every run.
type member struct {
	id, owner uint64
	// kind includes the owner's.
	kind uint64
	// writers and paths are sets of 64 bits. A writer counts once for each type of change.
	writers, paths uint64
	// futile counts the changes that undid the one before, or gave a field only a new order.
	changes, futile int
	// replaced is the values that the latest change replaced.
	replaced uint64
}

// goesNowhere tells a looping object from those to which the same writers bring news just as often.
// A real change may be taken back now and then.
func (m *member) goesNowhere() bool {
	return m.changes >= threshold.Turns && float64(m.futile) >= threshold.Few*float64(m.changes)
}

func mix(a, b uint64) uint64 {
	high, low := bits.Mul64(a^0x9e3779b97f4a7c15, b^0xc2b2ae3d27d4eb4f)
	return high ^ low
}

func bitOf(hash uint64) uint64 { return 1 << (hash % 64) }

// idOf returns zero for no object. It is unique within a namespace.
func idOf(ref *churnv1.ObjectRef) uint64 {
	if ref == nil {
		return 0
	}
	return mix(xxhash.Sum64String(ref.GetKind()), xxhash.Sum64String(ref.GetName()))
}

func (p *population) member(ref, owner *churnv1.ObjectRef) *member {
	id := idOf(ref)
	i, known := p.index[id]
	if !known {
		i = int32(len(p.members))
		p.index[id], p.members = i, append(p.members, member{id: id})
	}
	m := &p.members[i]
	m.owner, m.kind = idOf(owner), mix(xxhash.Sum64String(ref.GetKind()), xxhash.Sum64String(owner.GetKind()))
	return m
}

func (m *member) add(changes int, kind churnv1.Change_Type, writer string) {
	m.changes += changes
	m.writers |= bitOf(mix(uint64(kind), xxhash.Sum64String(writer)))
}

func (p *population) count(c *churnv1.Change) {
	m := p.member(c.GetObject(), first(c.GetOwners()))
	m.add(1, c.GetType(), WriterOfChange(c))
	var before, after uint64
	isReorder := false
	for _, f := range c.GetFields() {
		path := xxhash.Sum64String(f.GetPath())
		m.paths |= bitOf(path)
		before, after = before+mix(path, f.GetBefore().GetTimelessHash()), after+mix(path, f.GetAfter().GetTimelessHash())
		isReorder = isReorder || f.GetOp() == churnv1.FieldChange_OP_REORDER || hasSameItems(f)
	}
	if isReorder || after != 0 && after == m.replaced {
		m.futile++
	}
	m.replaced = before
}

func (p *population) enrol(o *Object) {
	m := p.member(o.Ref, o.Owner)
	for _, w := range o.Writes {
		m.add(w.Count, w.Type, w.Writer)
	}
	for path, f := range o.Fields {
		m.paths |= bitOf(xxhash.Sum64String(path))
		m.futile = max(m.futile, f.Returns, f.Reorders)
	}
	if p.others == nil {
		p.others = map[uint64]Others{}
	}
	p.others[m.id] = o.Others
}

// size is what the object's summary costs to hold and to analyse, without its events. A field keeps its first and last changes.
func (m *member) size() int {
	return (2 + estimateDistinct(m.paths)) * (1 + min(m.changes, 2*memory)/16)
}

func (p *population) size() (sum int) {
	for i := range p.members {
		sum += p.members[i].size()
	}
	return sum
}

// maxOwners bounds a walk up the owners, which may form a ring.
const maxOwners = 8

// lineage returns a member and those of its owners that changed, and the ID of the topmost owner that is known.
func (p *population) lineage(i int32, into []int32) (members []int32, root uint64) {
	for members = append(into, i); ; members = append(members, i) {
		m := &p.members[i]
		owner, changed := p.index[m.owner]
		if m.owner == 0 || !changed || len(members) == maxOwners {
			return members, cmp.Or(m.owner, m.id)
		}
		i = owner
	}
}

// choice is an object that a sample keeps.
type choice struct {
	class  uint64
	others Others
}

// choose picks all members if they fit a size. Else it picks a sample, and has each of the rest counted with one of its own class.
//
// The classes take turns, so an object that is unlike the others is kept however many those are. Within a class the
// hash decides, so that each minute keeps the same objects. A family comes together, since its changes explain one another.
func (p *population) choose(size int) map[uint64]choice {
	s := newSampling(p)
	// Where not all fit, half the room gives as good a sample.
	if p.size() > size {
		size /= 2
	}
	for _, i := range s.turns() {
		if s.size < size || !s.kinds[p.members[i].kind] {
			s.keepFamily(i, size)
		}
	}
	return s.account()
}

// sampling is the state of choose. Its slices go by member.
type sampling struct {
	*population
	roots, classes []uint64
	// families lists those that have an owner, by the topmost.
	families map[uint64][]int32
	kept     []bool
	kinds    map[uint64]bool
	size     int
}

func newSampling(p *population) *sampling {
	n := len(p.members)
	s := &sampling{
		population: p, roots: make([]uint64, n), classes: make([]uint64, n), kept: make([]bool, n),
		families: map[uint64][]int32{}, kinds: map[uint64]bool{},
	}
	familyWriters := map[uint64]uint64{}
	var lineage []int32
	for i, m := range p.members {
		if lineage, s.roots[i] = p.lineage(int32(i), lineage[:0]); m.owner != 0 {
			s.families[s.roots[i]] = append(s.families[s.roots[i]], int32(i))
			familyWriters[s.roots[i]] |= m.writers | p.members[lineage[len(lineage)-1]].writers
		}
	}
	for i, m := range p.members {
		// Members of a class have the same writers and fields, changed about as often, and all go somewhere or nowhere.
		pace := uint64(bits.Len(uint(m.changes)))
		if m.goesNowhere() {
			pace = ^pace
		}
		s.classes[i] = mix(mix(m.sort(), m.paths), mix(pace, familyWriters[s.roots[i]]))
	}
	return s
}

// sort is coarser than a class, and finer than a kind.
func (m *member) sort() uint64 { return mix(m.kind, m.writers) }

// turns orders the members by how much of their class comes before them. The first of each class
// come by how much of their sort does, the busiest first, since there may be too many classes for all.
func (s *sampling) turns() []int32 {
	order := make([]int32, len(s.members))
	for i := range order {
		order[i] = int32(i)
	}
	slices.SortFunc(order, s.byHash)
	inClass, inSort := make([]int32, len(order)), make([]int32, len(order))
	before, slowBefore := map[uint64]int32{}, map[uint64]int32{}
	var firsts []int32
	for _, i := range order {
		m := &s.members[i]
		size := int32(m.size())
		if inClass[i] = before[s.classes[i]]; inClass[i] == 0 {
			firsts = append(firsts, i)
		}
		before[s.classes[i]] += size
		// A slow object's pace and writers differ from minute to minute. Past the first few of
		// a class they share their turns, or no minute would keep the same ones as the last.
		if m.changes < threshold.Turns {
			alike := mix(m.kind, m.paths)
			if inClass[i] >= siblings*size {
				inClass[i] = slowBefore[alike]
			}
			slowBefore[alike] += size
		}
	}
	busiest := func(a, b int32) int {
		return cmp.Or(cmp.Compare(s.members[b].changes, s.members[a].changes), s.byHash(a, b))
	}
	slices.SortFunc(firsts, busiest)
	clear(before)
	for _, i := range firsts {
		inSort[i] = before[s.members[i].sort()]
		before[s.members[i].sort()] += int32(s.members[i].size())
	}
	slices.SortFunc(order, func(a, b int32) int {
		if turn := cmp.Or(cmp.Compare(inClass[a], inClass[b]), cmp.Compare(inSort[a], inSort[b])); turn != 0 {
			return turn
		}
		return busiest(a, b)
	})
	return order
}

func (s *sampling) byHash(a, b int32) int {
	return cmp.Or(cmp.Compare(s.roots[a], s.roots[b]), cmp.Compare(s.members[a].id, s.members[b].id))
}

// siblings is how many of one class come along with their family. It is well above what makes children too many.
const siblings = 24

// keepFamily keeps a member with its owners and, while there is room, some of each class in its family.
func (s *sampling) keepFamily(i int32, size int) {
	s.keepLineage(i)
	family := s.families[s.roots[i]]
	delete(s.families, s.roots[i])
	slices.SortFunc(family, s.byHash)
	taken := map[uint64]int{}
	for _, j := range family {
		if taken[s.classes[j]]++; taken[s.classes[j]] <= siblings && s.size < size {
			s.keepLineage(j)
		}
	}
}

func (s *sampling) keepLineage(i int32) {
	lineage, _ := s.lineage(i, make([]int32, 0, maxOwners))
	for _, j := range lineage {
		if !s.kept[j] {
			s.kept[j], s.kinds[s.members[j].kind] = true, true
			s.size += s.members[j].size()
		}
	}
}

// account returns the kept members. Each of the others is counted with one of its class, or else of its sort or its kind.
func (s *sampling) account() map[uint64]choice {
	likenesses := func(i int) [3]uint64 { return [3]uint64{s.classes[i], s.members[i].sort(), s.members[i].kind} }
	chosen, alike := map[uint64]choice{}, map[uint64][]int32{}
	for i, m := range s.members {
		if s.kept[i] {
			chosen[m.id] = choice{s.classes[i], s.others[m.id]}
			for _, likeness := range likenesses(i) {
				alike[likeness] = append(alike[likeness], int32(i))
			}
		}
	}
	for _, members := range alike {
		slices.SortFunc(members, func(a, b int32) int {
			return cmp.Or(cmp.Compare(s.members[a].changes, s.members[b].changes), s.byHash(a, b))
		})
	}
	for i, m := range s.members {
		if s.kept[i] {
			continue
		}
		like := likenesses(i)
		peers := alike[like[0]]
		if len(peers) == 0 {
			// The quieter half, since the busiest were kept for being so.
			peers = alike[like[slices.IndexFunc(like[:], func(likeness uint64) bool { return len(alike[likeness]) > 0 })]]
			peers = peers[:(len(peers)+1)/2]
		}
		id, own := s.members[peers[m.id%uint64(len(peers))]].id, s.others[m.id]
		peer := chosen[id]
		peer.others.Objects += 1 + own.Objects
		peer.others.Changes += m.changes + own.Changes
		chosen[id] = peer
		if owner, ok := chosen[m.owner]; ok && m.owner != 0 {
			owner.others.ChildChanges += m.changes
			chosen[m.owner] = owner
		}
	}
	return chosen
}
