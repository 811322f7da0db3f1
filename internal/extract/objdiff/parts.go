package objdiff

import (
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"
	"github.com/tidwall/gjson"
)

// partNames are the fields that are redacted alike whatever stands beside them.
var partNames = [...]string{"metadata", "spec", "status"}

// parts are the hashes of those fields' text. A write mostly moves one, and the others need no decoding.
type parts [len(partNames)]uint64

// cut hashes an object's parts. It returns those that previous has too, and the
// object with null in their place. previous may be nil.
func (p *parts) cut(text string, previous *version) (rest string, known []*node) {
	var out strings.Builder
	done := 0
	gjson.Parse(text).ForEach(func(key, value gjson.Result) bool {
		i := slices.Index(partNames[:], key.Str)
		if i < 0 || !value.IsObject() {
			return true
		}
		if p[i] = xxhash.Sum64String(value.Raw); previous == nil || previous.parts[i] != p[i] {
			return true
		}
		if n := previous.body.get(key.Str); n != nil {
			out.WriteString(text[done:value.Index])
			out.WriteString("null")
			done, known = value.Index+len(value.Raw), append(known, n)
		}
		return true
	})
	return out.String() + text[done:], known
}
