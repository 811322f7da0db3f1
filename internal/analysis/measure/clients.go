package measure

import (
	"cmp"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/capture"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
)

// Habit is one client's requests of one verb for one resource, over all its objects.
type Habit struct {
	// Client has no namespace or name.
	Client
	// Objects holds the requests for each, the most frequent first.
	Objects                                                []*Requests
	Total, Succeeded, Conflicts, Failed, Answered, Repeats int

	denied int
	span   capture.Span
	// moments are the times of the requests, in order.
	moments []int64
}

func (h *Habit) add(r *Requests) {
	h.Objects, h.Total = append(h.Objects, r), h.Total+r.Total()
	h.Succeeded, h.Conflicts = h.Succeeded+r.Succeeded, h.Conflicts+r.Conflicts
	h.Failed, h.Answered, h.Repeats = h.Failed+r.Failed, h.Answered+r.Answered, h.Repeats+r.Repeats
	h.denied, h.moments = h.denied+r.denied, append(h.moments, r.moments...)
}

// Habits sums up the log by client, verb and resource. The most frequent come first.
func (a *Audit) Habits() (habits []*Habit) {
	byClient := map[Client]*Habit{}
	for _, r := range a.Requests {
		c := r.Client
		if c.Namespace, c.Name = "", ""; byClient[c] == nil {
			byClient[c] = &Habit{Client: c}
			habits = append(habits, byClient[c])
		}
		byClient[c].add(r)
	}
	for _, h := range habits {
		slices.Sort(h.moments)
		h.span.Add(h.moments[0], h.moments[len(h.moments)-1])
	}
	slices.SortStableFunc(habits, func(x, y *Habit) int { return cmp.Compare(y.Total, x.Total) })
	return habits
}

// Refusal returns the message of the commonest object's last refusal, or nothing.
func (h *Habit) Refusal() string {
	if i := slices.IndexFunc(h.Objects, func(r *Requests) bool { return r.Refusal != "" }); i >= 0 {
		return h.Objects[i].Refusal
	}
	return ""
}

// Span returns the time from the first request to the last.
func (h *Habit) Span() capture.Span { return h.span }

// Rate returns so many of its requests as a rate, over the time that they lasted.
func (h *Habit) Rate(requests int) float64 { return float64(requests) / max(1, h.span.Seconds()) }

// Period returns the mean seconds between two requests for one object, or two equal reads.
// It is infinite if none comes again.
func (h *Habit) Period() float64 {
	distinct := 0
	for _, r := range h.Objects {
		distinct += max(1, len(r.reads))
	}
	return max(1, h.span.Seconds()) * float64(distinct) / float64(h.Total-distinct)
}

// IsDenied reports whether nearly all the requests are refused for who sends them.
func (h *Habit) IsDenied() bool { return float64(h.denied) >= threshold.NearlyAll*float64(h.Total) }

// Persists reports whether the requests go on for longer than a burst does, and do not thin out as they would with backoff.
func (h *Habit) Persists() bool {
	lastThird := h.span.End - (h.span.End-h.span.Start)/3
	earlier, _ := slices.BinarySearch(h.moments, lastThird)
	isSteady := float64(3*(len(h.moments)-earlier)) >= threshold.Steady*float64(len(h.moments))
	return h.span.Seconds() >= threshold.Persisting && isSteady
}
