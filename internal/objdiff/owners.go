package objdiff

import (
	"math"
	"slices"
	"strings"
	"time"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// maxOwnedItems bounds the items of a list whose managers are looked up.
const maxOwnedItems = 8

// claim is how many steps of a path a manager's field set follows. A set ends
// early at an atomic list or map, and also at a map whose fields went to others.
type claim int

const (
	unclaimed claim = 0
	exact     claim = math.MaxInt
)

// managers lists a version's managedFields, and marks what was stamped since previous.
func (v *version) managers(previous *version) []*churnv1.Manager {
	entries := v.managed.children()
	out := make([]*churnv1.Manager, len(entries))
	for i := range entries {
		e := &entries[i]
		out[i] = &churnv1.Manager{
			Name: e.str("manager"), Subresource: e.str("subresource"),
			Apply: e.str("operation") == "Apply", TimeUnix: unixSeconds(e.str("time")),
			Stamped: previous != nil && !slices.ContainsFunc(previous.managed.children(), func(old node) bool {
				return old.str("manager") == e.str("manager") && old.str("subresource") == e.str("subresource") && old.str("time") == e.str("time")
			}),
		}
	}
	return out
}

func unixSeconds(stamp string) int64 {
	t, err := time.Parse(time.RFC3339, stamp)
	if err != nil {
		return 0
	}
	return t.Unix()
}

// owners returns the managers of a path or, unless items is nil, of those items of the list there.
// side says which of a step's items belongs to this version.
func (v *version) owners(path []step, side int, items []*node) []string {
	var names []string
	best := unclaimed + 1
	for _, entry := range v.managed.children() {
		switch c := claimOn(entry.get("fieldsV1"), path, side, items); {
		case c > best:
			best, names = c, []string{entry.str("manager")}
		case c == best:
			names = append(names, entry.str("manager"))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func claimOn(set *node, path []step, side int, items []*node) claim {
	for i, s := range path {
		switch {
		case set == nil:
			return unclaimed
		case len(set.kids) == 0 && i > 0:
			return claim(i)
		case s.label == "":
			set = set.get("f:" + s.field)
		default:
			set = member(set, s.item[side])
		}
	}
	if set == nil {
		return unclaimed
	}
	owned := func(item *node) bool { return member(set, item) != nil }
	if items == nil || slices.ContainsFunc(items[:min(len(items), maxOwnedItems)], owned) {
		return exact
	}
	if len(set.kids) == 0 {
		return claim(len(path))
	}
	return unclaimed
}

// member finds a list's item in a field set, where it is spelled v:VALUE or k:{KEY FIELDS}.
func member(set, item *node) *node {
	if item.kind != object {
		return set.get("v:" + string(item.appendJSON(nil, 1<<16)))
	}
	for _, key := range listKeys {
		if value := item.get(key); value != nil {
			if m := set.get(`k:{"` + key + `":` + string(value.appendJSON(nil, 1<<16)) + "}"); m != nil {
				return m
			}
		}
	}
	for i := range set.kids {
		spelled, ok := strings.CutPrefix(set.kids[i].key, "k:")
		var fields map[string]any
		if !ok || utiljson.Unmarshal([]byte(spelled), &fields) != nil {
			continue
		}
		differs := func(want node) bool { return item.str(want.key) != want.text }
		if !slices.ContainsFunc(build(fields, new(int)).kids, differs) {
			return &set.kids[i]
		}
	}
	return nil
}
