package watch

import (
	"context"
	"slices"
	"time"

	"github.com/churnctl/churnctl/agent/internal/pause"
)

const unwatchedPeriod = 3 * time.Second

func (w *watcher) reportUnwatched(ctx context.Context) {
	for w.Unwatched != nil && pause.For(ctx, unwatchedPeriod) {
		if forbidden, capped, known := w.ledger.unwatchedGroups(); known {
			w.Unwatched(forbidden, capped)
		}
	}
}

// unwatchedGroups returns the API groups with a resource that is not watched, for lack of a right
// or over the cap. They are known once coverage has begun.
func (l *ledger) unwatchedGroups() (forbidden, capped []string, known bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range l.entries {
		switch {
		case e.Group == "":
			// To withhold the core group's Secrets is a choice, not an oversight.
		case e.states[""].reason == reasonCapped:
			capped = append(capped, e.Group)
		case e.forbiddenEverywhere():
			forbidden = append(forbidden, e.Group)
		}
	}
	slices.Sort(forbidden)
	slices.Sort(capped)
	return slices.Compact(forbidden), slices.Compact(capped), !l.start.IsZero()
}

// forbiddenEverywhere is false for a resource that RBAC narrows to some namespaces.
func (e *entry) forbiddenEverywhere() bool {
	for _, s := range e.states {
		if s.reason != reasonForbidden {
			return false
		}
	}
	return true
}
