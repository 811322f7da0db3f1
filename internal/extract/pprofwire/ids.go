package pprofwire

// ids turns a table's IDs into indexes. Go numbers its tables from one, which needs no map.
type ids struct {
	dense  uint64
	sparse map[uint64]uint32
}

func (t *ids) reset() { *t = ids{} }

// add reports whether id is new and not zero.
func (t *ids) add(id uint64) bool {
	if t.sparse == nil && id == t.dense+1 {
		t.dense++
		return true
	}
	if _, again := t.index(id); again || id == 0 {
		return false
	}
	if t.sparse == nil {
		t.sparse = map[uint64]uint32{}
	}
	t.sparse[id] = uint32(t.dense) + uint32(len(t.sparse))
	return true
}

func (t *ids) index(id uint64) (uint32, bool) {
	if id-1 < t.dense {
		return uint32(id - 1), true
	}
	i, ok := t.sparse[id]
	return i, ok
}
