package objdiff

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"
)

type nodeKind uint8

const (
	literal nodeKind = iota // a number, a boolean or a null in a list
	text
	object
	list
)

// node is a JSON value that knows its hash, so that equal parts are skipped at once.
type node struct {
	key  string // in its parent object
	text string
	kids []node // of an object, sorted by key
	hash uint64
	kind nodeKind
}

// nodeBytes is the size of a node without its strings.
const nodeBytes = 72

// build converts a decoded JSON value, in which a *node stands for itself.
// A null field is dropped: the API server treats it as absent.
func build(value any) node {
	var n node
	switch v := value.(type) {
	case *node:
		return *v
	case map[string]any:
		n.kind, n.kids = object, make([]node, 0, len(v))
		for _, key := range slices.Sorted(maps.Keys(v)) {
			if v[key] != nil {
				kid := build(v[key])
				kid.key = key
				n.kids = append(n.kids, kid)
			}
		}
	case []any:
		n.kind, n.kids = list, make([]node, len(v))
		for i, item := range v {
			n.kids[i] = build(item)
		}
	case string:
		n.kind, n.text = text, v
	case nil:
		n.text = "null"
	default:
		n.text = fmt.Sprint(v)
	}
	n.hash = mix(uint64(n.kind), xxhash.Sum64String(n.text))
	for i := range n.kids {
		n.hash = mix(n.hash, xxhash.Sum64String(n.kids[i].key)+n.kids[i].hash)
	}
	return n
}

// bytes returns the size of n in memory.
func (n *node) bytes() int {
	size := nodeBytes + len(n.key) + len(n.text)
	for i := range n.kids {
		size += n.kids[i].bytes()
	}
	return size
}

func mix(a, b uint64) uint64 {
	var buf [16]byte
	binary.LittleEndian.PutUint64(buf[:], a)
	binary.LittleEndian.PutUint64(buf[8:], b)
	return xxhash.Sum64(buf[:])
}

// get returns an object's field. Like the other accessors, it accepts nil.
func (n *node) get(key string) *node {
	if n == nil || n.kind != object {
		return nil
	}
	i, ok := slices.BinarySearchFunc(n.kids, key, func(kid node, key string) int { return strings.Compare(kid.key, key) })
	if !ok {
		return nil
	}
	return &n.kids[i]
}

func (n *node) str(key string) string {
	if kid := n.get(key); kid != nil {
		return kid.text
	}
	return ""
}

func (n *node) children() []node {
	if n == nil {
		return nil
	}
	return n.kids
}

// is reports whether n is absent or of that kind.
func (n *node) is(kind nodeKind) bool { return n == nil || n.kind == kind }

// appendJSON stops soon after the text has reached limit bytes.
func (n *node) appendJSON(b []byte, limit int) []byte {
	switch n.kind {
	case literal:
		return append(b, n.text...)
	case text:
		return strconv.AppendQuote(b, n.text[:min(len(n.text), limit)])
	}
	brackets := "[]"
	if n.kind == object {
		brackets = "{}"
	}
	b = append(b, brackets[0])
	for i := 0; i < len(n.kids) && len(b) <= limit; i++ {
		if i > 0 {
			b = append(b, ',')
		}
		if n.kind == object {
			b = append(strconv.AppendQuote(b, n.kids[i].key), ':')
		}
		b = n.kids[i].appendJSON(b, limit)
	}
	return append(b, brackets[1])
}
