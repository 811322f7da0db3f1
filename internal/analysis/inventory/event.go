package inventory

import (
	"cmp"
	"slices"
	"time"
)

// Event is what an Event of either API group says. Only files have these fields.
type Event struct {
	About           Key
	Reason, Message string
	Count           int
	// Seconds is the time from the first occurrence to the last, or zero.
	Seconds float64
}

// Events returns the Events, the most frequent first.
func (inv *Inventory) Events() (events []Event) {
	for _, o := range inv.byKind["Event"] {
		e := decode[struct {
			InvolvedObject, Regarding                         Key
			Reason, Message, Note                             string
			Count, DeprecatedCount                            int
			FirstTimestamp, DeprecatedFirstTimestamp          string
			LastTimestamp, DeprecatedLastTimestamp, EventTime string
			Series                                            struct {
				Count            int
				LastObservedTime string
			}
		}](o)
		event := Event{
			About: cmp.Or(e.InvolvedObject, e.Regarding), Reason: e.Reason, Message: cmp.Or(e.Message, e.Note),
			Count: max(e.Count, e.DeprecatedCount, e.Series.Count),
		}
		first, errFirst := time.Parse(time.RFC3339, cmp.Or(e.FirstTimestamp, e.DeprecatedFirstTimestamp, e.EventTime))
		last, errLast := time.Parse(time.RFC3339, cmp.Or(e.Series.LastObservedTime, e.LastTimestamp, e.DeprecatedLastTimestamp))
		if errFirst == nil && errLast == nil {
			event.Seconds = last.Sub(first).Seconds()
		}
		events = append(events, event)
	}
	slices.SortStableFunc(events, func(a, b Event) int { return cmp.Compare(b.Count, a.Count) })
	return events
}
