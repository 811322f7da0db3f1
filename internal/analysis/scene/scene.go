// Package scene joins the loops among objects with the processes that were
// captured: who writes each, from which line, and whom it wakes.
package scene

import (
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/capture"
	"github.com/churnctl/churnctl/internal/analysis/churn"
	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/inventory"
	"github.com/churnctl/churnctl/internal/analysis/process"
)

// Scene holds the facts from which detectors draw findings.
type Scene struct {
	Code      *code.Index
	Inventory *inventory.Inventory
	History   *churn.History
	Audit     *Audit
	Sight     Sight
	// Narrowed says that the user asked about these processes only.
	Narrowed  bool
	Processes []*process.Process
	// Loops come busiest first, each with its echoes folded in.
	Loops []*Loop

	// apiServer holds its metrics, if they are among the files. It is nobody's operator.
	apiServer process.Meter
	// The rest is worked out once, since each answer takes a walk over all changes.
	changed []*churn.Object
	kinds   map[*process.Controller]string
	tied    map[concern][]*churn.Object
	loads   map[concern]float64
	own     map[*process.Process]float64
}

// Loop is a loop among objects, with the processes in it.
type Loop struct {
	*churn.Loop
	// Writer is the captured process that keeps it going, or nil.
	Writer *Tie
	// Accomplices are other captured processes that write in it.
	Accomplices []*Tie
	// Rivals are the processes that may be the writer, if the data does not settle it.
	Rivals []*process.Process
	// Woken are the processes that only react to it.
	Woken []*Woken
	// Alive says that it keeps itself going. A heartbeat does not; Why gives the evidence.
	Alive bool
	Why   string
	// Twins are the same loop on other kinds. Echoes are changes that only follow from it.
	Twins, Echoes []*Loop
}

// New works a capture's facts out.
func New(c *capture.Capture, x *code.Index, inv *inventory.Inventory) *Scene {
	s := &Scene{Code: x, Inventory: inv, Narrowed: c.Narrowed, Sight: sightOf(c.Coverage), Audit: readAudit(c.Audit)}
	s.kinds, s.tied = map[*process.Controller]string{}, map[concern][]*churn.Object{}
	s.loads, s.own = map[concern]float64{}, map[*process.Process]float64{}
	var alive int64
	for _, p := range c.Processes {
		if _, end := p.Span(); len(p.Metrics) > 0 || c.Interrupted(p) {
			alive = max(alive, end)
		}
	}
	s.History = churn.Read(c.Changes, inv, s.Sight.Start, s.Sight.End, alive)
	s.changed = changedIn(s.History)
	for _, p := range c.Processes {
		if m := process.Meter(p.Metrics); len(m.Sum(webhookCalls, nil)) > 0 && len(p.CPU) == 0 {
			s.apiServer = m
			continue
		}
		s.Processes = append(s.Processes, process.New(x, inv, p))
	}
	for _, found := range s.History.Loops {
		l := &Loop{Loop: found}
		if !found.Members[0].IsBookkeeping() {
			s.findWriter(l)
		}
		s.Loops = append(s.Loops, l)
	}
	for _, l := range s.Loops {
		l.Alive, l.Why = s.isAlive(l)
	}
	s.fold()
	for _, l := range s.Loops {
		s.findWoken(l)
	}
	return s
}

const webhookCalls = "apiserver_admission_webhook_admission_duration_seconds_count"

// Admissions returns the admission requests a second that a process serves, by its own account or else the API server's.
func (s *Scene) Admissions(p *process.Process) float64 {
	rate := p.Admissions()
	if rate == 0 && len(s.apiServer) > 0 {
		for _, hook := range s.Inventory.Webhooks(p.Pod) {
			rate += s.apiServer.Sum(webhookCalls, process.Where("name", hook.Name)).Rate()
		}
	}
	return rate
}

// Writes reports whether a process is one of the loop's writers.
func (l *Loop) Writes(p *process.Process) bool {
	return l.Writer != nil && l.Writer.Process == p || slices.ContainsFunc(l.Accomplices, func(t *Tie) bool { return t.Process == p })
}

// WithTwins returns the loop and its twins.
func (l *Loop) WithTwins() []*Loop { return append([]*Loop{l}, l.Twins...) }

// TotalRate returns the changes a second of the loop and its twins.
func (l *Loop) TotalRate() float64 {
	var rate float64
	for _, twin := range l.WithTwins() {
		rate += twin.Rate()
	}
	return rate
}
