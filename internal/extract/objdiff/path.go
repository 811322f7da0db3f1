package objdiff

import (
	"strconv"
	"strings"
)

// step leads into an object's field or a list's item.
type step struct {
	field string
	// label is what stands between an item's brackets: "2" or "name=web".
	label string
	// item is the list's item, in the previous version and in this one.
	item [2]*node
}

func pathString(path []step) string {
	var b strings.Builder
	for _, s := range path {
		switch {
		case s.label != "":
			b.WriteString("[" + s.label + "]")
		case !isPlain(s.field):
			b.WriteString("[" + strconv.Quote(s.field) + "]")
		case b.Len() > 0:
			b.WriteString("." + s.field)
		default:
			b.WriteString(s.field)
		}
	}
	return b.String()
}

func keyLabel(key, value string) string {
	if strings.ContainsAny(value, `[]"`) {
		value = strconv.Quote(value)
	}
	return key + "=" + value
}

func isPlain(field string) bool {
	return field != "" && !strings.ContainsFunc(field, func(r rune) bool {
		return r != '_' && r != '-' && (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
	})
}
