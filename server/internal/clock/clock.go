// Package clock measures how far each agent's clock is from the server's, and
// moves records to the server's. Otherwise a node with a wrong clock would file
// them outside every window that is analysed.
package clock

import (
	"cmp"
	"log/slog"
	"maps"
	"sync"
	"time"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

const (
	// tolerance is the least change that is corrected. The analysis aligns what is
	// closer by itself, and needs one steady correction more than an exact one.
	tolerance = 5 * time.Second
	// A message that was slow on its way makes a clock seem behind. An agent waits
	// for at most longestDelay, and a smaller lag counts once enough readings agree.
	longestDelay   = time.Minute
	enoughReadings = 3
	// memory is how long a silent agent's offset is kept. After away it may have been measured anew by another replica.
	memory = time.Hour
	away   = 2 * time.Minute
)

type agentKey struct{ cluster, node, name string }

type state struct {
	offset time.Duration
	heard  time.Time
	// lagging counts the readings in a row that were near lag, and well below offset.
	lag     time.Duration
	lagging int
}

// Offsets holds each agent's correction. It is safe for concurrent use.
type Offsets struct {
	log    *slog.Logger
	recall func(*churnv1.Agent) time.Duration

	mu     sync.Mutex
	agents map[agentKey]*state
}

// New returns offsets that start from what recall says, so that an agent's correction stays the same on another replica.
func New(log *slog.Logger, recall func(*churnv1.Agent) time.Duration) *Offsets {
	return &Offsets{log: log, recall: recall, agents: map[agentKey]*state{}}
}

// Measure takes a reading of an agent's clock and the time of its arrival, and
// returns how far that clock is taken to be ahead. Without a reading it is zero.
func (o *Offsets) Measure(agent *churnv1.Agent, sentUnixNano int64, arrived time.Time) time.Duration {
	if agent == nil || sentUnixNano == 0 {
		return 0
	}
	key := agentKey{agent.GetCluster(), agent.GetNode(), agent.GetName()}
	o.mu.Lock()
	defer o.mu.Unlock()
	s := o.agents[key]
	if s == nil || arrived.Sub(s.heard) > away {
		o.mu.Unlock()
		recalled := o.recall(agent)
		o.mu.Lock()
		maps.DeleteFunc(o.agents, func(_ agentKey, s *state) bool { return arrived.Sub(s.heard) > memory })
		s = cmp.Or(o.agents[key], &state{})
		s.offset, o.agents[key] = cmp.Or(recalled, s.offset), s
	}
	before := s.offset
	s.heard = arrived
	if s.take(time.Unix(0, sentUnixNano).Sub(arrived)); s.offset != before {
		o.log.Warn("an agent's clock offset changed", "agent", key.name, "node", key.node, "ahead", s.offset)
	}
	return s.offset
}

func (s *state) take(reading time.Duration) {
	switch step := reading - s.offset; {
	case step.Abs() <= tolerance:
		s.lagging = 0
		return
	case step < 0 && step >= -longestDelay:
		if s.lagging == 0 || (reading-s.lag).Abs() > time.Second {
			s.lag, s.lagging = reading, 0
		}
		if s.lagging++; s.lagging < enoughReadings {
			return
		}
	}
	s.offset, s.lagging = reading, 0
	if reading.Abs() <= tolerance {
		s.offset = 0
	}
}
