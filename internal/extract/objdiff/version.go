package objdiff

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/churnctl/churnctl/internal/extract/redact"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// version is one state of an object, without what every write moves.
type version struct {
	// body has no credentials. Most metadata-only versions are never compared,
	// or only with their equal, so theirs is built from metadata on demand.
	body         *node
	metadata     string
	metadataOnly bool
	parts        parts
	managed      []managed
	size         int
}

// versionBytes is the size of a version and its place in the tracker, without their strings.
const versionBytes = 344

var errNoName = errors.New("decode object: it has no metadata.name")

// decode returns an object without its credentials.
func decode(r *redact.Redactor, data string, ref *churnv1.ObjectRef) (obj map[string]any, err error) {
	if err := utiljson.Unmarshal([]byte(data), &obj); err != nil {
		return nil, fmt.Errorf("decode object: %w", err)
	}
	if obj == nil {
		return nil, errNoName
	}
	if ref.GetKind() != "" {
		// A metadata-only reply hides its kind, and the redactor must know a Secret.
		obj["apiVersion"], obj["kind"] = strings.TrimPrefix(ref.GetGroup()+"/"+ref.GetVersion(), "/"), ref.GetKind()
	}
	r.Object(obj)
	return obj, nil
}

// parse returns an event's version, and its change as far as it needs no comparison.
func (t *Tracker) parse(e Event) (*version, *churnv1.Change, error) {
	h, err := readHead(e.JSON, e.Ref)
	if err != nil {
		return nil, nil, err
	}
	h.change.Type = e.Type
	v := &version{metadata: h.metadata, metadataOnly: e.MetadataOnly, size: versionBytes + len(h.metadata)}
	v.readManaged(h.managedFields)
	if e.MetadataOnly {
		if !gjson.Valid(h.metadata) {
			return nil, nil, errors.New("decode object: its metadata is not JSON")
		}
		return v, h.change, nil
	}
	ref := h.change.GetObject()
	previous, _ := t.previous.find(nameIn(ref)) // A metadata-only one has no parts.
	text, known := v.parts.cut(h.before+h.metadata+h.after, previous)
	if v.body, err = buildBody(t.redactor, text, ref, known); err != nil {
		return nil, nil, err
	}
	v.size += v.body.bytes()
	return v, h.change, nil
}

// buildBody decodes an object, and adds the fields that are known already.
func buildBody(r *redact.Redactor, text string, ref *churnv1.ObjectRef, known []*node) (*node, error) {
	obj, err := decode(r, text, ref)
	if err != nil {
		return nil, err
	}
	delete(obj, "apiVersion")
	delete(obj, "kind")
	for _, n := range known {
		obj[n.key] = n
	}
	return new(build(obj)), nil
}

// metadataNode returns the metadata without its credentials.
func (v *version) metadataNode(r *redact.Redactor, ref *churnv1.ObjectRef) *node {
	body := v.body
	if body == nil {
		// Valid JSON fails only on a number beyond float64, and then has no fields to show.
		body, _ = buildBody(r, `{"metadata":`+v.metadata+"}", ref, nil)
	}
	return body.get("metadata")
}

// Snapshot returns a whole object without its credentials. hint supplies the
// group, version, kind and resource where the JSON does not tell, and may be nil.
func Snapshot(r *redact.Redactor, data string, hint *churnv1.ObjectRef) (*churnv1.Object, error) {
	h, err := readHead(data, hint)
	if err != nil {
		return nil, err
	}
	ref := h.change.GetObject()
	obj, err := decode(r, data, ref)
	if err != nil {
		return nil, err
	}
	clean, err := json.Marshal(obj)
	if err != nil {
		return nil, fmt.Errorf("encode object: %w", err)
	}
	return &churnv1.Object{Ref: ref, Json: clean}, nil
}
