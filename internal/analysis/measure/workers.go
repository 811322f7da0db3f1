package measure

import (
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/analysis/changes"
	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/convention"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
	"github.com/churnctl/churnctl/internal/extract/stacks"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// Workers returns the parts that work on objects: a queue's reconcilers, and goroutines that
// make API requests or whose functions are named for reconciling. The largest come first.
func (p *Process) Workers() []code.Part {
	reconciling := map[code.Part]int64{}
	for _, run := range p.Split.Runs {
		reconciling[run.Part] += run.Nanos(func(s Sample) bool { return p.code.Reconciles(s.Whole) })
	}
	parts := slices.DeleteFunc(p.Split.Parts(code.Reconcile, code.Goroutine), func(part code.Part) bool {
		return p.Split.ShareOf(reconciling[part]) < threshold.Most*p.Split.Share(part) && !p.Calls(part)
	})
	// A reconcile that only waits costs too little to be sampled.
	for _, site := range p.Sites {
		isWorker := site.Part.Kind == code.Reconcile || site.Part.Kind == code.Goroutine && !site.External
		if isWorker && !slices.Contains(parts, site.Part) {
			parts = append(parts, site.Part)
		}
	}
	for _, profile := range p.Goroutines {
		for _, s := range profile.V.Samples {
			if part := p.PartOf(s.Stack); part.Kind == code.Reconcile && p.code.InReconcile(s.Stack) && !slices.Contains(parts, part) {
				parts = append(parts, part)
			}
		}
	}
	return parts
}

// assignParts gives each worker to the controller that it is named after, or else to those that have none.
func (p *Process) assignParts() {
	active := slices.DeleteFunc(slices.Clone(p.Controllers), func(c *Controller) bool { return !c.Active() })
	var unnamed []code.Part
	for _, part := range p.Workers() {
		// "endpoint_slice" is a better name for its reconciler than "endpoint".
		var owner *Controller
		for _, c := range active {
			if c.Runs(part) && (owner == nil || len(c.Name) > len(owner.Name)) {
				owner = c
			}
		}
		if owner != nil && part.Kind == code.Reconcile {
			owner.Parts = append(owner.Parts, part)
		} else {
			unnamed = append(unnamed, part)
		}
	}
	for _, part := range unnamed {
		// A work queue runs reconcilers, and an operator's own counter may count any goroutine's work.
		owners := slices.DeleteFunc(slices.Clone(active), func(c *Controller) bool {
			isQueue := c.Adds.Known() || c.Busy > 0
			return slices.ContainsFunc(c.Parts, c.Runs) || isQueue && part.Kind != code.Reconcile || convention.SeesEverything(c.Name)
		})
		if len(owners) == 0 {
			owners = []*Controller{p.Unqueued}
		}
		for _, c := range owners {
			c.Parts = append(c.Parts, part)
		}
	}
	for _, c := range active {
		if c.Busy == 0 && !c.Depth.Known() {
			c.Busy = p.Presence(c.Parts...)
		}
	}
}

// GroupOf returns the only group of workers that runs a part, or nil.
func (p *Process) GroupOf(part code.Part) *Controller {
	groups := slices.DeleteFunc(p.Groups(), func(c *Controller) bool { return !slices.Contains(c.Parts, part) })
	if len(groups) != 1 {
		return nil
	}
	return groups[0]
}

// PartName names a use of CPU, by its controller where that is known.
func (p *Process) PartName(part code.Part) string {
	if c := p.GroupOf(part); c != nil && c.Counted() && (c.Runs(part) || len(c.Parts) == 1) {
		return strings.TrimSuffix("controller "+strings.TrimPrefix(c.Name, "controller-"), "-controller")
	}
	fields := strings.FieldsFunc(part.String(), func(r rune) bool { return strings.ContainsRune(".(*)[]", r) })
	if part.Kind == code.Reconcile && len(fields) == 3 && fields[2] == "Reconcile" {
		return fields[1]
	}
	return part.String()
}

// measureUnqueued counts the reconciles that no metric does. Each witness sees only some of them.
func (p *Process) measureUnqueued() {
	c := p.Unqueued
	c.Busy = p.Presence(c.Parts...)
	sites := slices.DeleteFunc(slices.Clone(p.Sites), func(s *Site) bool { return s.Calls == 0 || !slices.Contains(c.Parts, s.Part) })
	if len(sites) > 0 {
		// Most requests of a repeating sequence come once in each turn of it.
		var rates []float64
		for _, s := range sites {
			rates = append(rates, p.TracedRate(s))
		}
		c.Pace = AtLeast(changes.Median(rates), Trace)
	}
	// The log and the wake-ups do not tell the queues of a process apart.
	if p.ReconcileRate() >= threshold.LoopRate {
		return
	}
	failures := Lines(p.Tallies(churnv1.LogLine_KIND_ERROR))
	switch timers, requeues := float64(p.Wakes[code.ByTimer]), float64(p.Wakes[code.ByRequeue]); {
	case timers > 0 && p.Wakes[code.ByFailure] == 0:
		// Setting a timer wakes the queue's goroutine, and its firing wakes the worker.
		c.Requeues = timers / 2 / p.TracedSeconds()
	case requeues > 0 && len(p.Logs) > 0 && failures == 0:
		c.Requeues = requeues / p.TracedSeconds()
	}
	if c.Requeues > 0 {
		c.Pace = AtLeast(c.Requeues, Trace)
	}
	if c.Rate() == 0 && len(c.Parts) > 0 && p.EventWakes() > 0 {
		c.Pace = AtLeast(float64(p.EventWakes())/p.TracedSeconds(), Trace)
	}
	// A log names each reconcile, so it is believed before a guess from requests.
	if logged := p.LogRate(p.Reconciled()); logged > 0 && logged >= threshold.Few*c.Rate() {
		c.Pace = AtLeast(max(logged, c.Requeues), Log|c.Pace.Witnesses)
	}
}

// Presence returns the share of the goroutine profiles in which one of some parts is at work, and
// not waiting for more. It is zero if they are too few to tell.
func (p *Process) Presence(parts ...code.Part) float64 {
	return p.shareOfSnapshots(func(id stacks.ID) bool {
		_, calls := p.code.SiteOf(id)
		atWork := p.code.InReconcile(id) || calls || !p.code.Blocks(id)
		return atWork && slices.Contains(parts, p.PartOf(id))
	})
}

// Runnable returns the share of the goroutine profiles that find a part running or ready to. That
// holds however little CPU a crowded node gives it. It is zero if they are too few to tell.
func (p *Process) Runnable(parts ...code.Part) float64 {
	if !p.TellsRunnable() {
		return 0
	}
	return p.shareOfSnapshots(func(id stacks.ID) bool { return !p.code.Blocks(id) && slices.Contains(parts, p.PartOf(id)) })
}

// WaitingAt returns where most workers of some parts are in the goroutine profiles, and their share.
func (p *Process) WaitingAt(parts ...code.Part) (stacks.ID, float64) {
	var samples []stacks.Sample
	for _, profile := range p.Goroutines {
		for _, s := range profile.V.Samples {
			if p.code.InReconcile(s.Stack) && slices.Contains(parts, p.PartOf(s.Stack)) {
				samples = append(samples, s)
			}
		}
	}
	tree := p.code.Tree(samples)
	path := tree.Heaviest(threshold.Most)
	if len(path) == 0 {
		return 0, 0
	}
	last := path[len(path)-1]
	return p.code.Observed(last), float64(last.Weight) / float64(tree.Weight)
}

// Running returns the operator's own function in which most goroutine profiles have somebody who does not wait, and how many do.
func (p *Process) Running() (at stacks.Frame, snapshots int) {
	counts := map[string]int{}
	for _, profile := range p.Goroutines {
		if !slices.ContainsFunc(profile.V.Samples, func(s stacks.Sample) bool { return p.code.Blocks(s.Stack) }) {
			continue
		}
		seen := map[string]bool{}
		for _, s := range profile.V.Samples {
			own := p.code.Own(s.Stack)
			if own == 0 || !p.PartOf(s.Stack).IsWork() || p.code.Blocks(s.Stack) || p.code.InKernel(s.Stack) {
				continue
			}
			if frame := p.code.Last(own); !seen[frame.Function] {
				seen[frame.Function] = true
				if counts[frame.Function]++; counts[frame.Function] > snapshots {
					at, snapshots = frame, counts[frame.Function]
				}
			}
		}
	}
	return at, snapshots
}

// TellsRunnable reports whether there are enough goroutine profiles that show who is parked. The text of debug=1 does not.
func (p *Process) TellsRunnable() bool { return p.shareOfSnapshots(p.code.Blocks) > 0 }

// AwaitsLease reports whether the process is a standby, which waits to become the leader.
func (p *Process) AwaitsLease() bool {
	if status := p.Meter.Sum("leader_election_master_status", nil); len(status) > 0 {
		return status.Last() == 0
	}
	return p.alwaysHas(p.code.AwaitsLease)
}

// AwaitsCaches reports whether the process waits for an informer's first list all the time.
func (p *Process) AwaitsCaches() bool { return p.alwaysHas(p.code.AwaitsCaches) }

func (p *Process) alwaysHas(is func(stacks.ID) bool) bool {
	return len(p.Goroutines) > 0 && p.snapshotsWith(is) == len(p.Goroutines)
}

func (p *Process) shareOfSnapshots(is func(stacks.ID) bool) float64 {
	if len(p.Goroutines) < threshold.Snapshots {
		return 0
	}
	return float64(p.snapshotsWith(is)) / float64(len(p.Goroutines))
}

func (p *Process) snapshotsWith(is func(stacks.ID) bool) (n int) {
	for _, profile := range p.Goroutines {
		if slices.ContainsFunc(profile.V.Samples, func(s stacks.Sample) bool { return is(s.Stack) }) {
			n++
		}
	}
	return n
}
