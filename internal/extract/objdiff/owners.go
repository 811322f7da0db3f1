package objdiff

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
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

// managed is one entry of managedFields.
type managed struct {
	manager, subresource string
	apply                bool
	time                 int64
	fields               fieldSet
}

// managedBytes is the size of an entry without its fields.
const managedBytes = 128

// fieldSet is a part of a fieldsV1, read only as deep as a changed path leads.
type fieldSet struct {
	key, raw string
	kids     []fieldSet
}

func (s *fieldSet) children() []fieldSet {
	if s.kids == nil {
		gjson.Parse(s.raw).ForEach(func(key, value gjson.Result) bool {
			if value.IsObject() {
				s.kids = append(s.kids, fieldSet{key: key.Str, raw: value.Raw})
			}
			return true
		})
	}
	return s.kids
}

func (s *fieldSet) get(key string) *fieldSet {
	for i := range s.children() {
		if s.kids[i].key == key {
			return &s.kids[i]
		}
	}
	return nil
}

func (v *version) readManaged(entries gjson.Result) {
	entries.ForEach(func(_, entry gjson.Result) bool {
		var m managed
		entry.ForEach(func(key, value gjson.Result) bool {
			switch key.Str {
			case "manager":
				m.manager = own(value)
			case "subresource":
				m.subresource = own(value)
			case "operation":
				m.apply = value.Str == "Apply"
			case "time":
				m.time = unixSeconds(value.Str)
			case "fieldsV1":
				if !v.metadataOnly {
					m.fields.raw = strings.Clone(value.Raw)
				} else if metadata := gjson.Get(value.Raw, "f:metadata"); metadata.Exists() {
					m.fields.raw = `{"f:metadata":` + metadata.Raw + "}"
				}
			}
			return true
		})
		v.managed, v.size = append(v.managed, m), v.size+managedBytes+len(m.fields.raw)
		return true
	})
}

// fold drops what was read of the field sets, which a kept version has no room for.
func (v *version) fold() {
	for i := range v.managed {
		v.managed[i].fields.kids = nil
	}
}

// managers lists a version's managedFields, and marks what was stamped since previous.
func (v *version) managers(previous *version) []*churnv1.Manager {
	out := make([]*churnv1.Manager, len(v.managed))
	for i, e := range v.managed {
		out[i] = &churnv1.Manager{
			Name: e.manager, Subresource: e.subresource, Apply: e.apply, TimeUnix: e.time,
			Stamped: previous != nil && !slices.ContainsFunc(previous.managed, func(old managed) bool {
				return old.manager == e.manager && old.subresource == e.subresource && old.time == e.time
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
	for i := range v.managed {
		entry := &v.managed[i]
		switch c := claimOn(&entry.fields, path, side, items); {
		case c > best:
			best, names = c, []string{entry.manager}
		case c == best:
			names = append(names, entry.manager)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func claimOn(set *fieldSet, path []step, side int, items []*node) claim {
	for i, s := range path {
		switch {
		case set == nil:
			return unclaimed
		case len(set.children()) == 0 && i > 0:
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
	if len(set.children()) == 0 {
		return claim(len(path))
	}
	return unclaimed
}

// member finds a list's item in a field set, where it is spelled v:VALUE or k:{KEY FIELDS}.
func member(set *fieldSet, item *node) *fieldSet {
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
	for i := range set.children() {
		spelled, ok := strings.CutPrefix(set.kids[i].key, "k:")
		var fields map[string]any
		if !ok || utiljson.Unmarshal([]byte(spelled), &fields) != nil {
			continue
		}
		differs := func(want node) bool { return item.str(want.key) != want.text }
		if !slices.ContainsFunc(build(fields).kids, differs) {
			return &set.kids[i]
		}
	}
	return nil
}
