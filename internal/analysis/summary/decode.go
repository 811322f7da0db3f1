package summary

import (
	"cmp"
	"errors"
	"strings"

	"github.com/churnctl/churnctl/internal/analysis/inventory"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

var errMalformed = errors.New("a summary's parts do not fit together")

// maxCount is far more changes than any period has, and far less than overflows a sum.
const maxCount = 1 << 40

// Decode reads the message of a record that has the time start.
func Decode(start int64, in *churnv1.Summary) (Summary, error) {
	s := make(Summary, len(in.GetObjects()))
	for _, raw := range in.GetObjects() {
		o := &Object{
			Ref: raw.GetRef(), Owner: raw.GetOwner(), Managers: raw.GetManagers(), Timed: true, Lives: int(raw.GetLives()),
			firstUID: cmp.Or(raw.GetFirstUid(), raw.GetRef().GetUid()), Bytes: int(raw.GetSizeBytes()),
			FirstGeneration: raw.GetFirstGeneration(), LastGeneration: raw.GetLastGeneration(),
			Others: Others{count(raw.GetOtherObjects()), count(raw.GetOtherChanges()), count(raw.GetOtherChildChanges())},
		}
		if !o.decodeFields(raw.GetFields()) {
			return nil, errMalformed
		}
		writes, ok := o.decodeWrites(start, raw)
		if !ok || !o.decodeEvents(start, raw, writes) {
			return nil, errMalformed
		}
		s[inventory.KeyOf(o.Ref)] = o
	}
	return s, nil
}

func count(n uint64) int { return int(min(n, maxCount)) }

func (o *Object) decodeFields(fields []*churnv1.Summary_Field) bool {
	o.Fields = make(map[string]*Field, len(fields))
	for _, raw := range fields {
		if raw.GetPath() == "" || strings.Contains(raw.GetPath(), separator) {
			return false
		}
		if len(raw.GetCounts()) == 0 {
			continue
		}
		if o.Fields[raw.GetPath()] = decodeField(raw); o.Fields[raw.GetPath()] == nil {
			return false
		}
	}
	return true
}

// decodeField returns nil for a malformed one.
func decodeField(raw *churnv1.Summary_Field) *Field {
	f := &Field{
		First:   Example{raw.GetBefore(), raw.GetAfter(), int(raw.GetItemCount()), raw.GetSameItems()},
		Largest: raw.GetLargest(), Gained: raw.GetGained(), Lost: raw.GetLost(), Latest: raw.GetLatest(),
	}
	for i, n := range f.counts() {
		if i < len(raw.GetCounts()) {
			*n = count(raw.GetCounts()[i])
		}
	}
	if f.Changes == 1 {
		f.Latest = f.First.After
	}
	names, head, tail := raw.GetWriters(), raw.GetHead(), raw.GetTail()
	if f.Changes <= memory {
		tail = head
	}
	hasWriters := len(names) == len(raw.GetWriterCounts()) && int(raw.GetLastWriter()) < len(names)
	hasSteps := len(head) == 2*min(f.Changes, memory) && len(tail) == len(head)
	if f.Changes == 0 || !hasWriters || !hasSteps {
		return nil
	}
	f.Writers, f.lastWriter = make([]Writer, len(names)), names[raw.GetLastWriter()]
	for i, name := range names {
		f.Writers[i] = Writer{name, count(raw.GetWriterCounts()[i])}
	}
	f.head, f.tail = decodeSteps(head, raw.GetHeadCounted()), decodeSteps(tail, 0)
	return f
}

func decodeSteps(hashes []uint32, counted uint32) []step {
	steps := make([]step, len(hashes)/2)
	for i := range steps {
		steps[i] = step{hashes[2*i], hashes[2*i+1], counted>>i&1 != 0}
	}
	return steps
}

func (o *Object) decodeWrites(start int64, object *churnv1.Summary_Object) (writes []*Write, ok bool) {
	o.Writes = make(map[Shape]*Write, len(object.GetWrites()))
	for _, raw := range object.GetWrites() {
		paths := make([]string, len(raw.GetFields()))
		for i, index := range raw.GetFields() {
			if int(index) >= len(object.GetFields()) {
				return nil, false
			}
			paths[i] = object.GetFields()[index].GetPath()
			if raw.GetType() == churnv1.Change_TYPE_MODIFIED && o.Fields[paths[i]] == nil {
				return nil, false
			}
		}
		w := &Write{
			Shape:    Shape{raw.GetType(), raw.GetWriter(), raw.GetCompared(), strings.Join(paths, separator), terminate(raw.GetFieldWriters())},
			Tally:    Tally{count(raw.GetCount()), start + raw.GetFirstNano(), start + raw.GetLastNano()},
			Managers: raw.GetManagers(),
		}
		hasWriters := w.writers == "" || len(raw.GetFieldWriters()) == len(paths)
		if w.Count == 0 || !hasWriters || o.Writes[w.Shape] != nil {
			return nil, false
		}
		o.Writes[w.Shape], o.Tally, writes = w, o.Plus(w.Tally), append(writes, w)
	}
	return writes, len(writes) > 0
}

func (o *Object) decodeEvents(at int64, raw *churnv1.Summary_Object, writes []*Write) bool {
	gaps, skips, values := raw.GetEventGapsNano(), raw.GetEventSkips(), raw.GetEventValues()
	if len(raw.GetEventWrites()) != len(gaps) || len(skips) != 0 && len(skips) != len(gaps) {
		return false
	}
	o.Events = make([]Event, len(gaps))
	for i, index := range raw.GetEventWrites() {
		if int(index) >= len(writes) {
			return false
		}
		at += gaps[i]
		e := Event{At: at, Write: writes[index]}
		if len(skips) > 0 {
			e.Skipped = int(skips[i])
		}
		if n := len(raw.GetWrites()[index].GetFields()); e.Write.Type == churnv1.Change_TYPE_MODIFIED && n > 0 {
			if n > len(values) {
				return false
			}
			e.Values, values = values[:n:n], values[n:]
		}
		o.Events[i] = e
	}
	return true
}
