package files

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/churnctl/churnctl/internal/extract/objdiff"
	"github.com/churnctl/churnctl/internal/files/internal/document"
	"github.com/churnctl/churnctl/internal/files/internal/limit"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

const (
	trackerBytes = 256 << 20
	// sampleBytes bounds the versions that are held in case their objects turn out to be hot.
	sampleBytes = 64 << 20
	// An object with hotChanges changes is sampled, up to maxSamples of them.
	hotChanges = 3
	maxSamples = 200
	// An addition of an object that is older than this comes from the list that starts a watch.
	listedAge = 30 * time.Second
)

// watch follows the objects of one file. The file is a watch if it has events, or
// two versions of an object outside lists. Lists that are polled give changes
// but no coverage, and anything else is a dump.
type watch struct {
	*job
	tracker *objdiff.Tracker
	objects map[objectKey]*history
	order   []*history
	steps   []*step
	lost    losses

	// listing holds, for each kind, the last key of the sorted list that starts a watch.
	listing                  map[[2]string]string
	listed                   bool
	watching, events, polled bool
	held                     int
}

// history is what has been seen of one name.
type history struct {
	// latest has no JSON once that is over the budget.
	latest  object
	last    *step
	changes int
	// listed says that it was there before the watch began, and tracked that the tracker knows it.
	listed, tracked bool
}

// step is a change. An object that first appears without an event is one only
// if the file proves to be a watch, so it waits in first.
type step struct {
	at     int64
	change *churnv1.Change
	first  *object
}

func newWatch(j *job) *watch {
	return &watch{job: j, tracker: objdiff.NewTracker(j.redactor, trackerBytes), objects: map[objectKey]*history{}, listing: map[[2]string]string{}}
}

func (w *watch) add(o object) {
	if strings.Count(o.json, "{") > limit.ObjectMappings {
		w.lost.add(o.line, errTooLarge)
		return
	}
	if err := o.identify(); err != nil {
		w.lost.add(o.line, err)
		return
	}
	w.cluster.learn(&o)
	if o.event != churnv1.Change_TYPE_UNSPECIFIED {
		w.watching, w.events = true, true
	}
	h := w.objects[o.objectKey]
	if h == nil {
		h = &history{listed: o.inList || w.isListed(&o)}
		w.objects[o.objectKey], w.order = h, append(w.order, h)
		if h.listed || o.event == churnv1.Change_TYPE_UNSPECIFIED {
			if h.latest = o; !h.listed {
				w.steps = append(w.steps, &step{at: o.at, first: &o})
			}
			return
		}
	} else if isRepeat(&h.latest, &o) {
		return
	}
	w.listed = true
	if err := w.change(h, o); err != nil {
		w.lost.add(o.line, err)
	}
}

// isListed reports whether an object's first version belongs to the list that kubectl prints before it watches.
func (w *watch) isListed(o *object) bool {
	if o.event == churnv1.Change_TYPE_MODIFIED || o.event == churnv1.Change_TYPE_DELETED {
		return false
	}
	if o.at != 0 && o.created != 0 {
		return o.at-o.created > int64(listedAge)
	}
	kind, key := [2]string{o.group, o.kind}, o.namespace+"/"+o.name
	w.listed = w.listed || key < w.listing[kind]
	w.listing[kind] = key
	return !w.listed
}

// isRepeat reports a version that comes again, as when a watch is restarted or a list is polled.
func isRepeat(last, o *object) bool {
	if o.event == churnv1.Change_TYPE_DELETED && last.event != o.event || o.uid != last.uid {
		return false
	}
	return o.revision == last.revision && (o.revision != "" || o.json == last.json)
}

func (w *watch) change(h *history, o object) error {
	if o.mayBeCut {
		return document.ErrCut // What it has lost would read as a change.
	}
	if !h.tracked && h.latest.json != "" {
		// A first version that cannot be decoded leaves the change without fields.
		_ = w.tracker.Seed(objdiff.Event{JSON: h.latest.json, Ref: h.latest.hint()})
	}
	h.tracked = true
	event, reborn := o.event, o.uid != h.latest.uid
	switch {
	case event == churnv1.Change_TYPE_UNSPECIFIED && reborn:
		event = churnv1.Change_TYPE_ADDED
	case event == churnv1.Change_TYPE_UNSPECIFIED, event == churnv1.Change_TYPE_ADDED && !reborn && o.uid != "":
		event = churnv1.Change_TYPE_MODIFIED
	}
	change, err := w.tracker.Observe(objdiff.Event{Type: event, JSON: o.json, Ref: o.hint()})
	if err != nil {
		return errNotJSON
	}
	// Without events, a deletion shows as one more print of the object, unchanged.
	if o.event == churnv1.Change_TYPE_UNSPECIFIED && reborn && h.last != nil && len(h.last.change.GetFields()) == 0 {
		h.last.change.Type = churnv1.Change_TYPE_DELETED
	}
	h.last = &step{at: o.at, change: change}
	w.steps = append(w.steps, h.last)
	h.changes++
	// Two dumps in one file may overlap by chance.
	w.watching, w.polled = w.watching || !o.inList && !h.latest.inList, w.polled || h.changes > 1
	if w.held -= len(h.latest.json); w.held > sampleBytes && !h.listed && h.changes < hotChanges {
		o.json = ""
	}
	h.latest, w.held = o, w.held+len(o.json)
	return nil
}

func (w *watch) finish() error {
	var lost losses
	defer lost.noteOn(w.file, "object")
	for _, h := range w.samples() {
		snapshot, err := objdiff.Snapshot(w.redactor, h.latest.json, h.latest.hint())
		if err != nil {
			lost.add(h.latest.line, errNotJSON)
		} else if err := w.emit(&churnv1.Record{TimeUnixNano: cmp.Or(h.latest.at, w.timeOr(0)), Signal: &churnv1.Record_Object{Object: snapshot}}); err != nil {
			return err
		}
	}
	if len(w.order) == 0 && w.lost.n == 0 && len(w.formats) == 1 {
		w.note("it holds no objects with a kind and a name", "")
	}
	if len(w.order) == 1 && w.order[0].changes == 0 && !w.order[0].latest.inList && !w.order[0].latest.mayBeCut {
		w.singles = append(w.singles, w.order[0].latest)
	}
	if !w.watching && !w.polled || len(w.order) == 0 {
		return nil
	}
	for _, s := range w.steps {
		if s.first != nil && w.watching {
			s.change, _ = objdiff.NewTracker(w.redactor, 0).Observe(objdiff.Event{Type: churnv1.Change_TYPE_ADDED, JSON: s.first.json, Ref: s.first.hint()})
		}
		if s.change == nil {
			continue
		}
		if err := w.emit(&churnv1.Record{TimeUnixNano: s.at, Signal: &churnv1.Record_Change{Change: s.change}}); err != nil {
			return err
		}
	}
	if !w.watching {
		return nil
	}
	return w.emit(w.coverage())
}

// samples returns what is kept whole: all of a dump or a first list, and the hottest objects with their owners.
func (w *watch) samples() []*history {
	hot := slices.DeleteFunc(slices.Clone(w.order), func(h *history) bool { return h.changes < hotChanges })
	slices.SortStableFunc(hot, func(a, b *history) int { return b.changes - a.changes })
	wanted := map[objectKey]bool{}
	for _, h := range hot[:min(len(hot), maxSamples)] {
		wanted[h.latest.objectKey] = true
		for _, owner := range h.last.change.GetOwners() {
			wanted[objectKey{owner.GetGroup(), owner.GetKind(), h.latest.namespace, owner.GetName()}] = true
			wanted[objectKey{owner.GetGroup(), owner.GetKind(), "", owner.GetName()}] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(w.order), func(h *history) bool {
		keep := h.listed || h.latest.event == churnv1.Change_TYPE_UNSPECIFIED || wanted[h.latest.objectKey]
		return !keep || h.latest.json == ""
	})
}
