package objdiff

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/churnctl/churnctl/internal/redact"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// version is one state of an object, without credentials.
type version struct {
	// body lacks what every write moves, and managed is its managedFields.
	body, managed *node
	metadataOnly  bool
	size          int
}

// decode returns an object without its credentials, and its full name.
func decode(r *redact.Redactor, data []byte, hint *churnv1.ObjectRef) (obj, meta map[string]any, ref *churnv1.ObjectRef, err error) {
	if err := utiljson.Unmarshal(data, &obj); err != nil {
		return nil, nil, nil, fmt.Errorf("decode object: %w", err)
	}
	meta, _ = obj["metadata"].(map[string]any)
	if stringIn(meta, "name") == "" {
		return nil, nil, nil, errors.New("decode object: it has no metadata.name")
	}
	ref = reference(stringIn(obj, "apiVersion"), stringIn(obj, "kind"), stringIn(meta, "name"), stringIn(meta, "uid"))
	ref.Namespace, ref.Resource = stringIn(meta, "namespace"), hint.GetResource()
	if hint.GetKind() != "" {
		// A metadata-only reply hides its kind, and the redactor must know a Secret.
		ref.Group, ref.Version, ref.Kind = hint.GetGroup(), cmp.Or(hint.GetVersion(), ref.Version), hint.GetKind()
		obj["apiVersion"], obj["kind"] = strings.TrimPrefix(ref.Group+"/"+ref.Version, "/"), ref.Kind
	}
	r.Object(obj)
	meta, _ = obj["metadata"].(map[string]any)
	return obj, meta, ref, nil
}

func stringIn(m map[string]any, key string) string {
	s, _ := m[key].(string)
	return s
}

func reference(apiVersion, kind, name, uid string) *churnv1.ObjectRef {
	group, ver, ok := strings.Cut(apiVersion, "/")
	if !ok {
		group, ver = "", apiVersion
	}
	return &churnv1.ObjectRef{Group: group, Version: ver, Kind: kind, Name: name, Uid: uid}
}

// parse returns an event's version, and its change as far as it needs no previous one.
func parse(r *redact.Redactor, e Event) (*version, *churnv1.Change, error) {
	obj, meta, ref, err := decode(r, e.JSON, e.Ref)
	if err != nil {
		return nil, nil, err
	}
	change := &churnv1.Change{
		Object: ref, Type: e.Type,
		ResourceVersion: stringIn(meta, "resourceVersion"), CreatedUnix: unixSeconds(stringIn(meta, "creationTimestamp")),
	}
	change.Generation, _ = meta["generation"].(int64)
	v := &version{metadataOnly: e.MetadataOnly}
	managed := build(meta["managedFields"], &v.size)
	for _, key := range []string{"managedFields", "resourceVersion", "generation", "uid", "creationTimestamp", "selfLink"} {
		delete(meta, key)
	}
	delete(obj, "apiVersion")
	delete(obj, "kind")
	body := build(obj, &v.size)
	v.body, v.managed = &body, &managed
	for _, o := range body.get("metadata").get("ownerReferences").children() {
		at := len(change.Owners)
		if o.str("controller") == "true" {
			at = 0
		}
		change.Owners = slices.Insert(change.Owners, at, reference(o.str("apiVersion"), o.str("kind"), o.str("name"), o.str("uid")))
	}
	return v, change, nil
}

// Snapshot returns a whole object without its credentials. hint supplies the
// group, version, kind and resource where the JSON does not tell, and may be nil.
func Snapshot(r *redact.Redactor, data []byte, hint *churnv1.ObjectRef) (*churnv1.Object, error) {
	obj, _, ref, err := decode(r, data, hint)
	if err != nil {
		return nil, err
	}
	clean, err := json.Marshal(obj)
	if err != nil {
		return nil, fmt.Errorf("encode object: %w", err)
	}
	return &churnv1.Object{Ref: ref, Json: clean}, nil
}
