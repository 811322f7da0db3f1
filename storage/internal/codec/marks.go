package codec

import (
	"iter"

	"github.com/churnctl/churnctl/storage"
)

// PastMarks yields the marks of a stream's records at both ends of a span, if they have been analysed already.
func PastMarks(s Stream, span Span) iter.Seq[storage.Mark] {
	return func(yield func(storage.Mark) bool) {
		for _, topic := range storage.TopicsOf(s.Signal.Name()) {
			for _, at := range []int64{span.Start, span.End} {
				isDated := s.Timeless == "" && at > 0 && at <= storage.LatestMarked
				if topic != storage.TopicAnalysis && isDated && !yield(storage.Mark{Topic: topic, Cluster: s.Cluster, Start: storage.MarkStart(at)}) {
					return
				}
			}
		}
	}
}
