package codec

import (
	"time"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// Agents repeat objects and statuses every few minutes, and a short window may
// hold none. A status looks back less, since it would bring back a dead pod.
const (
	LongestLookBack = time.Hour
	statusLookBack  = 10 * time.Minute
)

func LookBack(s Signal) time.Duration {
	switch s {
	case objectSignal:
		return LongestLookBack
	case statusSignal:
		return statusLookBack
	}
	return 0
}

// Widen moves a span's start back.
func Widen(s Span, by time.Duration) Span {
	s.Start = max(s.Start, Always.Start+int64(by)) - int64(by)
	return s
}

// latest keeps the last record of each object, and of each target, from before a window.
type latest struct {
	index   map[subject]int
	times   []int64
	records []*churnv1.Record
}

type subject struct {
	Stream
	group, kind, objectNamespace, name string
}

func (l *latest) add(s Stream, at int64, r *churnv1.Record) {
	ref := r.GetObject().GetRef()
	key := subject{s, ref.GetGroup(), ref.GetKind(), ref.GetNamespace(), ref.GetName()}
	switch i, ok := l.index[key]; {
	case !ok:
		if l.index == nil {
			l.index = map[subject]int{}
		}
		l.index[key] = len(l.records)
		l.times, l.records = append(l.times, at), append(l.records, r)
	case at >= l.times[i]:
		l.times[i], l.records[i] = at, r
	}
}

func (l *latest) flush(emit func(*churnv1.Record) error) error {
	for _, r := range l.records {
		if err := emit(r); err != nil {
			return err
		}
	}
	return nil
}
