package objdiff

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// head is an object, read as far as can be done without decoding it. That
// spares the managedFields, which are half of a typical object.
type head struct {
	change *churnv1.Change
	// The object is before + metadata + after, less what every write moves.
	before, metadata, after string
	managedFields           gjson.Result
}

func readHead(text string, hint *churnv1.ObjectRef) (head, error) {
	ref := reference(own(gjson.Get(text, "apiVersion")), own(gjson.Get(text, "kind")), "", "")
	if ref.Resource = hint.GetResource(); hint.GetKind() != "" {
		ref.Group, ref.Version, ref.Kind = hint.GetGroup(), cmp.Or(hint.GetVersion(), ref.Version), hint.GetKind()
	}
	h := head{change: &churnv1.Change{Object: ref}}
	meta := gjson.Get(text, "metadata")
	kept := make([]string, 0, 32)
	meta.ForEach(func(key, value gjson.Result) bool {
		if h.read(key.Str, value) {
			kept = append(kept, ",", key.Raw, ":", value.Raw)
		}
		return true
	})
	if ref.Name == "" {
		return h, errNoName
	}
	kept[0] = "{"
	h.before, h.metadata, h.after = text[:meta.Index], strings.Join(append(kept, "}"), ""), text[meta.Index+len(meta.Raw):]
	return h, nil
}

// read takes a field of the metadata, and reports whether versions are compared by it.
func (h *head) read(key string, value gjson.Result) (compared bool) {
	switch key {
	case "name":
		h.change.Object.Name = own(value)
		return true
	case "namespace":
		h.change.Object.Namespace = own(value)
		return true
	case "ownerReferences":
		h.change.Owners = ownersIn(value)
		return true
	case "uid":
		h.change.Object.Uid = own(value)
	case "resourceVersion":
		h.change.ResourceVersion = own(value)
	case "generation":
		h.change.Generation = value.Int()
	case "managedFields":
		h.managedFields = value
	case "creationTimestamp", "selfLink":
	default:
		return true
	}
	return false
}

// ownersIn lists owner references, the controller first.
func ownersIn(references gjson.Result) (owners []*churnv1.ObjectRef) {
	references.ForEach(func(_, o gjson.Result) bool {
		at := len(owners)
		if o.Get("controller").Bool() {
			at = 0
		}
		owners = slices.Insert(owners, at, reference(own(o.Get("apiVersion")), own(o.Get("kind")), own(o.Get("name")), own(o.Get("uid"))))
		return true
	})
	return owners
}

// own returns a JSON string as valid UTF-8 that keeps no document alive.
func own(value gjson.Result) string { return strings.Clone(strings.ToValidUTF8(value.Str, "\uFFFD")) }

func reference(apiVersion, kind, name, uid string) *churnv1.ObjectRef {
	group, ver, ok := strings.Cut(apiVersion, "/")
	if !ok {
		group, ver = "", apiVersion
	}
	return &churnv1.ObjectRef{Group: group, Version: ver, Kind: kind, Name: name, Uid: uid}
}
