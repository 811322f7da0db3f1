package objdiff

import (
	"slices"
	"strconv"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// listKeys are the fields that, by convention, identify a list's items.
var listKeys = []string{"name", "type", "uid", "id", "key"}

// compareLists takes time linear in the lists' lengths.
func (d *differ) compareLists(before, after *node) {
	b, a := before.children(), after.children()
	if len(b) > 0 && len(b) == len(a) && before.unordered(false) == after.unordered(false) {
		if moved := firstMove(b, a); moved >= 0 {
			d.addReorder(before, after, moved)
		} else {
			d.compareInPlace(b, a)
		}
		return
	}
	if key := commonKey(b, a); key != "" {
		d.compareByKey(key, before, after)
		return
	}
	gone, come := without(b, a), without(a, b)
	if len(b) > 0 && len(b) == len(a) && len(gone) == countUnequal(b, a) {
		d.compareInPlace(b, a)
		return
	}
	d.addMembership(before, after, gone, come)
}

func (d *differ) compareInPlace(before, after []node) {
	for i := range before {
		d.descend(step{label: strconv.Itoa(i), item: [2]*node{&before[i], &after[i]}}, &before[i], &after[i])
	}
}

// compareByKey reports a change of the keys as the list's, and any other as an item's.
func (d *differ) compareByKey(key string, before, after *node) {
	old := make(map[string]*node, len(before.kids))
	for i := range before.kids {
		old[before.kids[i].str(key)] = &before.kids[i]
	}
	var gone, come []*node
	for i := range after.kids {
		item := &after.kids[i]
		name := item.str(key)
		if was := old[name]; was != nil {
			d.descend(step{label: keyLabel(key, name), item: [2]*node{was, item}}, was, item)
			delete(old, name)
		} else {
			come = append(come, item)
		}
	}
	for i := range before.kids {
		if old[before.kids[i].str(key)] != nil {
			gone = append(gone, &before.kids[i])
		}
	}
	b, a := keysOf(before, key), keysOf(after, key)
	if len(gone)+len(come) > 0 {
		d.addMembership(b, a, gone, come)
	} else if b.hash != a.hash {
		d.addReorder(b, a, firstMove(b.kids, a.kids))
	}
}

func (d *differ) addReorder(before, after *node, from int) {
	if f := d.add(before, after); f != nil {
		f.Op = churnv1.FieldChange_OP_REORDER
		f.Before.Text, f.After.Text = showOrder(before.kids, after.kids, from)
		d.own(f, nil, nil)
	}
}

func (d *differ) addMembership(before, after *node, gone, come []*node) {
	f := d.add(before, after)
	if f == nil {
		return
	}
	// A short list reads best whole; of a long one, the items that differ.
	if len(f.GetBefore().GetText()) > maxText || len(f.GetAfter().GetText()) > maxText {
		if before != nil {
			f.Before.Text = showItems(gone)
		}
		if after != nil {
			f.After.Text = showItems(come)
		}
	}
	// Not nil, which would ask for the managers of the whole list.
	d.own(f, append([]*node{}, gone...), append([]*node{}, come...))
}

// commonKey returns a field that tells the items apart in both lists, if there is one.
func commonKey(before, after []node) string {
	if len(before) == 0 || len(after) == 0 {
		return ""
	}
	i := slices.IndexFunc(listKeys, func(key string) bool { return isKey(before, key) && isKey(after, key) })
	if i < 0 {
		return ""
	}
	return listKeys[i]
}

func isKey(items []node, key string) bool {
	seen := map[string]bool{"": true}
	for i := range items {
		name := items[i].str(key)
		if seen[name] {
			return false
		}
		seen[name] = true
	}
	return true
}

func keysOf(n *node, key string) *node {
	keys := &node{kind: list, kids: make([]node, len(n.kids))}
	for i := range n.kids {
		keys.kids[i] = *n.kids[i].get(key)
		keys.hash = mix(keys.hash, keys.kids[i].hash)
	}
	return keys
}

// firstMove returns the first place that holds another item than before, or -1.
func firstMove(before, after []node) int {
	for i := range before {
		if before[i].hash != after[i].hash && before[i].unordered(false) != after[i].unordered(false) {
			return i
		}
	}
	return -1
}

func countUnequal(before, after []node) int {
	n := 0
	for i := range before {
		if before[i].hash != after[i].hash {
			n++
		}
	}
	return n
}

// without returns the items of a that b lacks, counting repeats.
func without(a, b []node) []*node {
	have := make(map[uint64]int, len(b))
	for i := range b {
		have[b[i].hash]++
	}
	var rest []*node
	for i := range a {
		if have[a[i].hash]--; have[a[i].hash] < 0 {
			rest = append(rest, &a[i])
		}
	}
	return rest
}
