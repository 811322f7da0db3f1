package objdiff

import (
	"regexp"
	"strings"
	"unicode"

	"github.com/cespare/xxhash/v2"
)

const (
	// maxText bounds a value's text. It is for people; hashes carry the identity.
	maxText = 240
	// lead is how much equal text is kept before the first difference.
	lead = 40
)

var timestamp = regexp.MustCompile(`\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z| ?[+-]\d\d:?\d\d)?(?: [A-Z]{3,4})?(?: m=\+[\d.]+)?`)

// unordered hashes n blind to the order of lists and, if words is set, of the words in strings.
func (n *node) unordered(words bool) uint64 {
	if n.kind == text && words {
		var sum uint64
		for word := range strings.FieldsFuncSeq(n.text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
			sum += xxhash.Sum64String(word)
		}
		return sum
	}
	if len(n.kids) == 0 {
		return n.hash
	}
	var sum uint64
	for i := range n.kids {
		sum += mix(xxhash.Sum64String(n.kids[i].key), n.kids[i].unordered(words))
	}
	return mix(uint64(n.kind), sum)
}

// timeless hashes n blind to timestamps.
func (n *node) timeless() uint64 {
	if n.kind == text && strings.Count(n.text, ":") >= 2 {
		return xxhash.Sum64String(timestamp.ReplaceAllLiteralString(n.text, "T"))
	}
	if len(n.kids) == 0 {
		return n.hash
	}
	hash := uint64(n.kind)
	for i := range n.kids {
		hash = mix(hash, xxhash.Sum64String(n.kids[i].key)+n.kids[i].timeless())
	}
	return hash
}

// show returns n's text, from shortly before it first differs from other.
func (n *node) show(other *node) string {
	if n.kind != text {
		return shorten(string(n.appendJSON(nil, maxText)))
	}
	if other == nil || max(len(n.text), len(other.text)) <= maxText {
		return shorten(n.text)
	}
	same := 0
	for same < min(len(n.text), len(other.text)) && n.text[same] == other.text[same] {
		same++
	}
	if same <= lead {
		return shorten(n.text)
	}
	return shorten("…" + n.text[same-lead:])
}

func shorten(s string) string {
	if len(s) > maxText {
		s = s[:maxText] + "…"
	}
	return strings.ToValidUTF8(s, "")
}

// showItems returns some of a list's items as a list.
func showItems(items []*node) string {
	b := []byte{'['}
	for i := 0; i < len(items) && len(b) <= maxText; i++ {
		if i > 0 {
			b = append(b, ',')
		}
		b = items[i].appendJSON(b, maxText)
	}
	return shorten(string(append(b, ']')))
}

// showOrder returns the same few items as they stand in two orders, which first differ at from.
func showOrder(before, after []node, from int) (was, now string) {
	const shown = 4
	picked := map[uint64]bool{after[from].unordered(false): true}
	for i := from; i < min(len(before), from+shown); i++ {
		picked[before[i].unordered(false)] = true
	}
	show := func(items []node) string {
		var names []*node
		for i := from; i < len(items) && len(names) < len(picked); i++ {
			if picked[items[i].unordered(false)] {
				names = append(names, nameOf(&items[i]))
			}
		}
		return showItems(names)
	}
	return show(before), show(after)
}

// nameOf returns an item's name where it has one, else the item.
func nameOf(item *node) *node {
	for _, key := range listKeys {
		if name := item.get(key); name != nil {
			return name
		}
	}
	return item
}
