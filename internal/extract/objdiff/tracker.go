// Package objdiff turns watch events into changes: which fields moved since an
// object's previous version, and who manages them. Credentials are hashed
// before anything is compared or returned.
package objdiff

import (
	"github.com/churnctl/churnctl/internal/extract/redact"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// Event is a watch event.
type Event struct {
	Type churnv1.Change_Type
	JSON string
	// Ref supplies the group, version, kind and resource where the JSON does not tell. It may be nil.
	Ref *churnv1.ObjectRef
	// MetadataOnly says that the JSON lacks all but the metadata.
	MetadataOnly bool
}

// name leaves out the UID, so that a re-created object is compared with its predecessor.
type name struct{ group, kind, namespace, name string }

func nameIn(ref *churnv1.ObjectRef) name {
	return name{ref.GetGroup(), ref.GetKind(), ref.GetNamespace(), ref.GetName()}
}

// Tracker remembers the objects that changed last. It is not safe for concurrent use.
type Tracker struct {
	redactor *redact.Redactor
	previous *shelves
}

// NewTracker returns a tracker that keeps about budget bytes of previous versions.
func NewTracker(r *redact.Redactor, budget int) *Tracker {
	return &Tracker{redactor: r, previous: newShelves(budget)}
}

// Seed remembers a version without reporting a change.
func (t *Tracker) Seed(e Event) error {
	v, change, err := t.parse(e)
	if err == nil {
		t.previous.swap(nameIn(change.GetObject()), v)
	}
	return err
}

// Observe returns the change that an event stands for.
func (t *Tracker) Observe(e Event) (*churnv1.Change, error) {
	v, change, err := t.parse(e)
	if err != nil {
		return nil, err
	}
	previous := t.previous.swap(nameIn(change.GetObject()), v)
	change.Managers = v.managers(previous)
	if !e.MetadataOnly {
		change.SizeBytes = uint32(len(e.JSON))
	}
	if previous == nil {
		return change, nil
	}
	d := differ{redactor: t.redactor, versions: [2]*version{previous, v}}
	if previous.metadataOnly || v.metadataOnly {
		change.Detail = churnv1.Change_DETAIL_METADATA
		if ref := change.GetObject(); previous.metadata != v.metadata {
			d.descend(step{field: "metadata"}, previous.metadataNode(t.redactor, ref), v.metadataNode(t.redactor, ref))
		}
	} else {
		change.Detail = churnv1.Change_DETAIL_FULL
		d.compareObjects(previous.body.kids, v.body.kids)
	}
	v.fold()
	change.Fields, change.OmittedFields = d.fields, d.omitted
	return change, nil
}
