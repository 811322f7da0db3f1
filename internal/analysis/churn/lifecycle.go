package churn

import (
	"slices"
	"strings"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// minLives is how many UIDs one name must have had.
const minLives = 4

// recreations finds names that are deleted and made again.
func (h *History) recreations() []*Loop {
	type key struct{ kind, creator string }
	var loops []*Loop
	byKey := map[key]*Loop{}
	for _, o := range h.Objects {
		lives := map[string]bool{}
		var creator string
		for _, e := range o.Events {
			lives[e.GetObject().GetUid()] = true
			if e.GetType() == churnv1.Change_TYPE_ADDED {
				creator = creatorOf(e)
			}
		}
		// One edit of the owner explains one re-creation, not three.
		if len(lives) < minLives || o.IsBookkeeping() || 2*o.ownerEdits() >= len(lives)-1 {
			continue
		}
		k := key{o.Kind, creator}
		if byKey[k] == nil {
			byKey[k] = &Loop{Pattern: Recreate, Substantive: true}
			loops = append(loops, byKey[k])
		}
		byKey[k].addLives(o)
	}
	return h.keepGoing(loops)
}

// addLives takes an object's creations and deletions, and the edits that may be why it is deleted.
func (l *Loop) addLives(o *Object) {
	for _, e := range o.Events {
		step := Step{Event: e}
		switch e.GetType() {
		case churnv1.Change_TYPE_ADDED:
			step.Writer = creatorOf(e)
		case churnv1.Change_TYPE_MODIFIED:
			i := slices.IndexFunc(e.GetFields(), isOwnEdit)
			if i < 0 {
				continue
			}
			step.Field = e.GetFields()[i]
			step.Writer = writerOf(e, step.Field)
		}
		for _, f := range e.GetFields() {
			copiesUID := strings.Contains(f.GetAfter().GetText(), e.GetObject().GetUid())
			if path := General(f.GetPath()); isOwnEdit(f) && !copiesUID && !slices.Contains(l.Fields, path) {
				l.Fields = append(l.Fields, path)
			}
		}
		l.Steps = append(l.Steps, step)
	}
}

// isOwnEdit leaves out what Kubernetes does to every object that is born or dies.
func isOwnEdit(f *churnv1.FieldChange) bool {
	path := f.GetPath()
	return !IsStatus(path) && !strings.HasPrefix(path, "metadata.deletion") && path != "metadata.finalizers" &&
		!strings.Contains(path, "kubernetes.io/") && path != "spec.nodeName"
}

func (h *History) keepGoing(loops []*Loop) []*Loop {
	loops = slices.DeleteFunc(loops, func(l *Loop) bool { return !h.goesOn(l.Steps) })
	for _, l := range loops {
		l.finish()
	}
	return loops
}

// renewals groups, by holder's manager, the Leases whose bodies were not watched. Only their time moves.
func (h *History) renewals() []*Loop {
	var loops []*Loop
	byWriter := map[string]*Loop{}
	for _, o := range h.Objects {
		for _, e := range o.Events {
			if !o.IsBookkeeping() || o.isEvent() || e.GetType() != churnv1.Change_TYPE_MODIFIED || e.GetDetail() != churnv1.Change_DETAIL_METADATA || e.Loop != nil {
				continue
			}
			writer := creatorOf(e)
			if byWriter[writer] == nil {
				byWriter[writer] = &Loop{Pattern: Clock, Fields: []string{"spec.renewTime"}}
				loops = append(loops, byWriter[writer])
			}
			byWriter[writer].Steps = append(byWriter[writer].Steps, Step{Event: e, Writer: writer})
		}
	}
	return h.keepGoing(loops)
}
