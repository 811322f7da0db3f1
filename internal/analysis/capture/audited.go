package capture

import (
	"strconv"
	"strings"

	"github.com/churnctl/churnctl/internal/analysis/convention"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// auditedChanges stands in for a watch, as far as an audit log can: it shows creations and deletions,
// but not which field an update changed. The objects' kinds are their resources' names.
func auditedChanges(log []Timed[*churnv1.AuditEvent]) (changes []Timed[*churnv1.Change]) {
	type name struct{ resource, namespace, name string }
	nameOf := func(e *churnv1.AuditEvent) name {
		return name{e.GetObject().GetResource(), e.GetObject().GetNamespace(), e.GetObject().GetName()}
	}
	// An audit log has no owner references. Any other client's edit in the namespace may be what asks for a new object.
	type editor struct{ namespace, user string }
	edits, ownEdits, creations := map[string]int{}, map[editor]int{}, map[name]int{}
	for _, e := range log {
		switch n := nameOf(e.V); {
		case lifecycleOf(e.V) == churnv1.Change_TYPE_ADDED:
			creations[n]++
		case isEdit(e.V) && creations[n] == 0:
			edits[n.namespace]++
			ownEdits[editor{n.namespace, e.V.GetUser()}]++
		}
	}
	lives := map[name]int{}
	for _, e := range log {
		n, kind := nameOf(e.V), lifecycleOf(e.V)
		if kind == churnv1.Change_TYPE_ADDED && 2*(edits[n.namespace]-ownEdits[editor{n.namespace, e.V.GetUser()}]) < creations[n] {
			lives[n]++
		} else if kind != churnv1.Change_TYPE_DELETED || lives[n] == 0 {
			continue
		}
		// One creation is no sign of anything, and a watch would have shown what became of the object.
		if creations[n] < 2 {
			continue
		}
		change := &churnv1.Change{Type: kind, Object: &churnv1.ObjectRef{
			Group: e.V.GetObject().GetGroup(), Version: e.V.GetObject().GetVersion(), Resource: n.resource, Kind: n.resource,
			Namespace: n.namespace, Name: n.name, Uid: strconv.Itoa(lives[n]),
		}}
		if manager, _, _ := strings.Cut(e.V.GetUserAgent(), "/"); manager != "" {
			change.Managers = []*churnv1.Manager{{Name: manager}}
		}
		push(&changes, e.At, change)
	}
	return changes
}

func tookEffect(e *churnv1.AuditEvent) bool {
	const firstFailure = 300
	isBookkeeping := convention.IsBookkeeping(e.GetObject().GetResource())
	return e.GetCode() < firstFailure && !e.GetDryRun() && e.GetSubresource() == "" && e.GetObject().GetName() != "" && !isBookkeeping
}

func isEdit(e *churnv1.AuditEvent) bool {
	return tookEffect(e) && (e.GetVerb() == "update" || e.GetVerb() == "patch")
}

func lifecycleOf(e *churnv1.AuditEvent) churnv1.Change_Type {
	switch {
	case tookEffect(e) && e.GetVerb() == "create":
		return churnv1.Change_TYPE_ADDED
	case tookEffect(e) && e.GetVerb() == "delete":
		return churnv1.Change_TYPE_DELETED
	}
	return churnv1.Change_TYPE_UNSPECIFIED
}
