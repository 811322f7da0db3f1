package files

import (
	"cmp"
	"slices"

	"github.com/churnctl/churnctl/internal/extract/objdiff"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// compare returns the change between two versions of an object, which may be only parts of it.
func (r *reader) compare(before, after string) (*churnv1.Change, error) {
	tracker := objdiff.NewTracker(r.redactor, trackerBytes)
	if err := tracker.Seed(objdiff.Event{JSON: before}); err != nil {
		return nil, errNotJSON
	}
	change, err := tracker.Observe(objdiff.Event{Type: churnv1.Change_TYPE_MODIFIED, JSON: after})
	if err != nil {
		return nil, errNotJSON
	}
	return change, nil
}

// infer holds a change that no watch reported, until it is known whether one reported that object's.
func (j *job) infer(change *churnv1.Change) {
	j.used, j.inferred = true, append(j.inferred, change)
}

// flushInferred passes on the changes from diffs, tables and single versions. A watch tells
// the same changes better, so those of the objects that one has seen change are dropped.
func (r *reader) flushInferred() error {
	r.compareSingles()
	for _, change := range r.inferred {
		if ref := change.GetObject(); r.changed[[2]string{ref.GetNamespace(), ref.GetName()}] {
			continue
		}
		r.records++
		if err := r.out(&churnv1.Record{Signal: &churnv1.Record_Change{Change: change}}); err != nil {
			return err
		}
	}
	return nil
}

// compareSingles compares the files that each hold one version of the same object, as before.yaml and after.yaml do.
func (r *reader) compareSingles() {
	slices.SortStableFunc(r.singles, func(a, b object) int {
		return cmp.Or(cmp.Compare(a.uid, b.uid), cmp.Compare(len(a.revision), len(b.revision)), cmp.Compare(a.revision, b.revision))
	})
	last := map[objectKey]object{}
	for _, o := range r.singles {
		if before, ok := last[o.objectKey]; ok && before.uid == o.uid && before.revision != o.revision {
			if change, err := r.compare(before.json, o.json); err == nil {
				r.inferred = append(r.inferred, change)
			}
		}
		last[o.objectKey] = o
	}
}
