package stacks

import (
	"cmp"
	"slices"
)

// Sums adds up values by stack, in the order in which the stacks first appear. The zero value is empty.
type Sums struct {
	list  []Sample
	index map[ID]int32
}

// expect makes room for that many stacks, if none was ever added.
func (s *Sums) expect(stacks int) {
	if s.index == nil {
		s.list, s.index = make([]Sample, 0, stacks), make(map[ID]int32, stacks)
	}
}

// Add adds to a stack's value.
func (s *Sums) Add(id ID, value int64) {
	if i, ok := s.index[id]; ok {
		s.list[i].Value += value
		return
	}
	s.expect(0)
	s.index[id] = int32(len(s.list))
	s.list = append(s.list, Sample{id, value})
}

// Take returns the sums and starts anew.
func (s *Sums) Take() []Sample {
	list := append([]Sample(nil), s.list...)
	s.list = s.list[:0]
	clear(s.index)
	return list
}

// Merge adds up lists that each have a stack at most once. The result is in the order of the stacks' IDs.
func Merge(lists [][]Sample) []Sample {
	var sums Sums
	if len(lists) == 1 {
		sums.list, lists = slices.Clone(lists[0]), nil
	}
	for _, list := range lists {
		sums.expect(len(list))
		for _, s := range list {
			sums.Add(s.Stack, s.Value)
		}
	}
	slices.SortFunc(sums.list, func(a, b Sample) int { return cmp.Compare(a.Stack, b.Stack) })
	return sums.list
}
