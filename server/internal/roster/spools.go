package roster

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// An agent that is replaced before it has delivered its spool leaves a gap.
// Its successor cannot tell, since the spool goes with the pod. This file does.

const (
	// lostAfter is longer than a running agent stays silent, even while it finds the server again.
	lostAfter = time.Minute
	// forgetAfter ends the wait for a successor, as on a node that has left the cluster.
	forgetAfter = 7 * 24 * time.Hour
)

// spool is how far one agent's records have arrived. It is stored. Times are Unix nanoseconds, or zero.
type spool struct {
	Cluster  string `json:"cluster,omitempty"`
	Node     string `json:"node,omitempty"`
	Agent    string `json:"agent"`
	Scraping bool   `json:"scraping,omitempty"`
	// Since is the first sign of it, and Until the time of its latest record.
	Since   int64           `json:"since"`
	Until   int64           `json:"until,omitempty"`
	Targets []spooledTarget `json:"targets,omitempty"`
	// WatchUntil is the time of its latest change or coverage, and WatchResumed that of another agent's next.
	WatchUntil   int64 `json:"watchUntil,omitempty"`
	WatchResumed int64 `json:"watchResumed,omitempty"`
	// By the servers' clocks: its last message, and its last word that it owed no scrapes, or no changes.
	Heard       int64 `json:"heard,omitempty"`
	ScrapesDone int64 `json:"scrapesDone,omitempty"`
	WatchDone   int64 `json:"watchDone,omitempty"`
}

type spooledTarget struct {
	Namespace string `json:"namespace"`
	Workload  string `json:"workload,omitempty"`
	Pod       string `json:"pod"`
	Container string `json:"container,omitempty"`
	Until     int64  `json:"until"`
}

func (s *state) spoolOf(a *churnv1.Agent, now time.Time) *spool {
	own := s.spools[a.GetSpoolId()]
	if own == nil {
		own = &spool{Since: now.UnixNano()}
		s.spools[a.GetSpoolId()] = own
	}
	own.Cluster, own.Node, own.Agent, own.Scraping = s.cluster, a.GetNode(), a.GetName(), a.GetScraping()
	own.Heard = max(own.Heard, now.UnixNano())
	return own
}

// hearSpool notes that an agent is alive, or that it has left nothing behind.
func (s *state) hearSpool(beat *churnv1.HeartbeatRequest, now time.Time) {
	a := beat.GetAgent()
	if a.GetSpoolId() == "" {
		return
	}
	own := s.spoolOf(a, now)
	if beat.GetDrained() {
		// It stays for now, as the successor of an agent that may have been lost.
		own.Targets, own.ScrapesDone = nil, max(own.ScrapesDone, now.UnixNano())
	}
	if beat.GetDrained() || !a.GetWatching() {
		own.WatchUntil, own.WatchResumed, own.WatchDone = 0, 0, max(own.WatchDone, now.UnixNano())
	}
}

// progress is how far one batch takes its agent's records.
type progress struct {
	agent                  *churnv1.Agent
	statuses               []sighting
	since, until           int64
	watchSince, watchUntil int64
}

func progressOf(batch *churnv1.IngestRequest) progress {
	p := progress{agent: batch.GetAgent()}
	for _, r := range batch.GetRecords() {
		at := r.GetTimeUnixNano()
		if r.GetTarget().GetPod() != "" && r.GetStatus() != nil {
			p.statuses = append(p.statuses, sighting{target: r.GetTarget(), at: at})
		}
		if r.GetChange() != nil || r.GetCoverage() != nil {
			p.watchSince, p.watchUntil = min(cmp.Or(p.watchSince, at), at), max(p.watchUntil, at, r.GetCoverage().GetEndUnixNano())
		}
		// A log may reach back to before the agent.
		if at != 0 && r.GetLogs() == nil {
			p.since, p.until = min(cmp.Or(p.since, at), at), max(p.until, at)
		}
	}
	return p
}

// advanceSpool reports whether the spool is new.
func (s *state) advanceSpool(p progress, now time.Time) (news bool) {
	news = s.spools[p.agent.GetSpoolId()] == nil
	own := s.spoolOf(p.agent, now)
	own.Since, own.Until = min(own.Since, cmp.Or(p.since, own.Since)), max(own.Until, p.until)
	// The agent's farewell may have reached the store first, through another replica.
	if now.UnixNano() > own.ScrapesDone {
		for _, seen := range p.statuses {
			own.noteTarget(seen.target, seen.at)
		}
	}
	own.Targets = slices.DeleteFunc(own.Targets, func(t spooledTarget) bool { return own.Until-t.Until > int64(targetLife) })
	if p.watchSince == 0 {
		return news
	}
	if now.UnixNano() > own.WatchDone {
		own.WatchUntil = max(own.WatchUntil, p.watchUntil)
	}
	if own.WatchResumed <= own.WatchUntil {
		own.WatchResumed = 0
	}
	for _, other := range s.spools {
		if endedEarlier := other.WatchUntil != 0 && other.WatchUntil < p.watchUntil; other != own && endedEarlier {
			other.WatchResumed = min(cmp.Or(other.WatchResumed, p.watchSince), p.watchSince)
		}
	}
	return news
}

func (s *spool) noteTarget(t *churnv1.Target, at int64) {
	s.Targets = slices.DeleteFunc(s.Targets, func(old spooledTarget) bool {
		return old.Namespace == t.GetNamespace() && old.Pod == t.GetPod() && old.Container == t.GetContainer()
	})
	s.Targets = append(s.Targets, spooledTarget{t.GetNamespace(), t.GetWorkload(), t.GetPod(), t.GetContainer(), at})
}

// loss is what a silent agent owed until its successor began.
type loss struct {
	spoolID string
	// heard is the agent's last message, by which it is known whether it has come back since.
	heard int64
	// name makes the store take the gaps once, however many replicas find them.
	name  string
	gaps  []*churnv1.Record
	watch bool
}

func (s *spool) silent() bool { return time.Since(time.Unix(0, s.Heard)) >= lostAfter }

func (s *state) losses() (losses []loss) {
	for id, old := range s.spools {
		if !old.silent() {
			continue
		}
		name := func(what string, until int64) string { return fmt.Sprint("lost-", what, "-", id, "-", until) }
		if resumed := s.successorSince(old); resumed != 0 && len(old.Targets) > 0 {
			losses = append(losses, loss{id, old.Heard, name("scrapes", old.Until), old.scrapeGaps(resumed), false})
		}
		if old.WatchResumed != 0 {
			losses = append(losses, loss{id, old.Heard, name("watch", old.WatchUntil), old.gap(nil, old.WatchUntil, old.WatchResumed), true})
		}
	}
	return losses
}

func (r *Roster) record(losses []loss) error {
	for _, l := range losses {
		if len(l.gaps) == 0 {
			continue
		}
		if err := r.store.Append(&churnv1.IngestRequest{Sender: l.name, Sequence: 1, Records: l.gaps}); err != nil {
			return err
		}
	}
	return nil
}

// settle strikes off the recorded losses and the spools that owe nothing, and reports whether there were any.
func (s *state) settle(recorded []loss) bool {
	for _, l := range recorded {
		switch old := s.spools[l.spoolID]; {
		case old == nil || old.Heard != l.heard:
		case l.watch:
			old.WatchUntil, old.WatchResumed = 0, 0
		default:
			old.Targets = nil
		}
	}
	before := len(s.spools)
	maps.DeleteFunc(s.spools, func(_ string, old *spool) bool {
		owesNothing := len(old.Targets) == 0 && old.WatchUntil == 0
		return old.silent() && (owesNothing || time.Since(time.Unix(0, old.Until)) > forgetAfter)
	})
	return len(recorded) > 0 || len(s.spools) < before
}

// successorSince returns when the next agent on the node began, or zero.
func (s *state) successorSince(old *spool) (since int64) {
	for _, next := range s.spools {
		if next.Scraping && next.Node == old.Node && next.Since > old.Since {
			since = min(cmp.Or(since, next.Since), next.Since)
		}
	}
	return since
}

func (s *spool) scrapeGaps(resumed int64) (gaps []*churnv1.Record) {
	for _, t := range s.Targets {
		target := &churnv1.Target{Namespace: t.Namespace, Workload: t.Workload, Pod: t.Pod, Container: t.Container, Node: s.Node}
		gaps = append(gaps, s.gap(target, s.Until, resumed)...)
	}
	return gaps
}

// gap returns nothing if the period is empty.
func (s *spool) gap(target *churnv1.Target, since, until int64) []*churnv1.Record {
	if until <= since {
		return nil
	}
	return []*churnv1.Record{{Cluster: s.Cluster, TimeUnixNano: since, Target: target, Signal: &churnv1.Record_Gap{Gap: &churnv1.Gap{
		Stage: churnv1.Gap_STAGE_SPOOL, EndUnixNano: until,
		Reason: "the agent " + s.Agent + " was replaced before the server had all its records, and its spool went with it",
		Advice: "Roll the agents out only while the server is ready.",
	}}}}
}
