package cause

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/process"
	"github.com/churnctl/churnctl/internal/analysis/prose"
	"github.com/churnctl/churnctl/internal/analysis/scene"
	"github.com/churnctl/churnctl/internal/report"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// Backoff takes a key below one failure a second within a few seconds.
const retryRate, retryCount = 1, 8

var errorRetry = detector{
	Cause: report.Cause{
		Name:  "error-retry",
		Title: "retries without backoff",
		Explanation: "A pass fails for a reason that will not go away, and comes straight back. The queue's backoff is bypassed: " +
			"by a fixed RequeueAfter, a rate limiter with a low ceiling, or an event that the failing pass causes itself.",
		Signature:  "Most passes fail, at a rate that does not fall.",
		LookAlike:  "Failures whose gaps double.",
		Fix:        "Return the error so that the queue backs off, with no fixed requeue. Return a TerminalError for what no retry can cure.",
		Mitigation: "Remove the reason for the error, or delete or pause the object that fails, which leaves it unmanaged.",
	},
	process: func(q *inquiry, p *process.Process) []*Finding {
		c := failing(p)
		logged := process.LinesOf(c, p.Tallies(churnv1.LogLine_KIND_ERROR))
		rate, evidence := failures(p, c, logged)
		if rate < retryRate || q.driving(p, c) != nil || backsOff(logged) {
			return nil
		}
		// Under load, each real change may fail once or twice.
		load := q.Load(p, c)
		if len(logged) > 0 && logged[0].Key.Name != "" {
			load = q.KnownLoad(p, c)
		}
		if load > 0.3*rate {
			return nil
		}
		f := newFinding(p, c, report.High)
		f.Evidence, f.Objects = evidence, q.reconciled(p, c, logged)
		f.Summary = fmt.Sprintf("%s fails%s and retries %s times a second, without slowing down", named(c), strings.Replace(objectsPhrase(f.Objects), " ", " on ", 1), prose.Rate(rate))
		var text string
		if len(logged) > 0 {
			text = process.Commonest(logged[0].Lines, process.ErrorText)
			f.Summary += ": " + strings.TrimSuffix(text, ".")
		}
		f.Summary += "."
		if line := q.failedCall(p, rate, text); line.Site != nil {
			f.setLine(q.Code, line)
		} else {
			f.setReconciler(q.Code)
			f.atMost(report.Medium)
		}
		f.Loop = []string{"pass", cmp.Or(f.Call, "work"), "error", "retry"}
		return []*Finding{f}
	},
}

// isFailure accepts the status codes that no healthy pass gets every time. A
// 404 answers "does it exist?", and a 409 is conflictStorm's.
func isFailure(status string) bool {
	return !process.Succeeded(status) && status != "404" && status != "409" && status != "101"
}

// failures returns the rate of failures that do not decay, from the best signal that shows them.
func failures(p *process.Process, c *process.Controller, logged []process.Tally) (float64, []string) {
	// Keys that back off together fail in waves, and only a log tells them from one key that never does.
	steady := func(s process.Series) bool {
		return s.Increase() >= retryCount && s.Steady() && (len(logged) > 0 || s.Even())
	}
	var evidence []string
	var rate float64
	if c != nil && steady(c.Errors) && c.Failing() && p.Requests(process.Conflicted, code.Put, code.Patch).Rate() < process.FailingShare*c.Errors.Rate() {
		rate = c.Errors.Rate()
		evidence = append(evidence, fmt.Sprintf("%.0f of %.0f passes failed in %.0f s, at a rate that does not fall", c.Errors.Increase(), c.Passes.Increase(), c.Errors.Seconds()))
	}
	// An operator may swallow the error and ask for a requeue.
	passes, _ := p.Passes()
	if c != nil {
		passes = c.Rate()
	}
	if refused := p.Requests(isFailure); steady(refused) && refused.Rate() >= process.FailingShare*passes {
		rate = cmp.Or(rate, refused.Rate())
		codes := slices.DeleteFunc(p.Meter.Values("rest_client_requests_total", "code"), func(status string) bool {
			return !isFailure(status) || p.Requests(func(s string) bool { return s == status }).Increase() < 0.1*refused.Increase()
		})
		evidence = append(evidence, fmt.Sprintf("%.0f API requests failed with %s", refused.Increase(), prose.List(codes)))
	}
	if len(logged) > 0 && len(logged[0].Lines) >= retryCount && logged[0].Seconds() >= 2 {
		var sum float64
		for _, t := range logged {
			sum += float64(len(t.Lines)) / p.LogSeconds()
		}
		if t := logged[0]; rate > 0 || sum >= process.FailingShare*passes && t.Rate() >= retryRate/2.0 && (t.Key.Name != "" || c != nil && passes > 0 || len(p.Controllers) == 0) {
			rate = cmp.Or(rate, sum)
			evidence = append(evidence, fmt.Sprintf("its log has %d errors for one key in %.0f s, with gaps that do not grow", len(t.Lines), t.Seconds()))
		}
	}
	return rate, evidence
}

// backsOff reports whether the log shows the most frequent key's gaps growing, or long already.
func backsOff(logged []process.Tally) bool {
	if len(logged) == 0 || logged[0].Key.Name == "" {
		return false
	}
	lines := logged[0].Lines
	if len(lines) < retryCount/2 {
		return len(logged) > 1
	}
	first, middle, last := lines[0].GetTimeUnixNano(), lines[len(lines)/2].GetTimeUnixNano(), lines[len(lines)-1].GetTimeUnixNano()
	// With doubling gaps, the first half of the failures takes a small part of the time.
	return last-middle > 4*(middle-first) && last-first > 1e9 || logged[0].Rate() > 0 && logged[0].Rate() < 0.2
}

// failedCall finds the request that fails, if one does.
func (q *inquiry) failedCall(p *process.Process, rate float64, text string) scene.Line {
	all := append([]code.Verb{code.Get}, process.Writes...)
	failed := isFailure
	// Where passes fail and the only refusals are these, they are the failure.
	for _, status := range []string{"404", "409"} {
		is := func(s string) bool { return s == status }
		if p.Requests(failed).Rate() < 0.25*rate && p.Requests(is).Rate() >= 0.5*rate && (text == "" || containsAny(text, "not found", "could not find", "already exists")) {
			failed = is
		}
	}
	refused := p.Requests(failed)
	verbs := q.failingVerbs(p, failed, all...)
	sites := slices.DeleteFunc(slices.Clone(p.Sites), func(s *process.Site) bool {
		if refused.Known() && s.External == (refused.Rate() >= 0.25*rate) {
			return true
		}
		return !s.External && s.Verb != code.Unknown && !slices.Contains(verbs, s.Verb)
	})
	// A status write after the failure only reports it.
	if !containsAny(strings.ToLower(text), "status") && slices.ContainsFunc(sites, func(s *process.Site) bool { return s.Reach != code.Status }) {
		reports := slices.DeleteFunc(slices.Clone(sites), func(s *process.Site) bool { return s.Reach != code.Status })
		line := q.failingLine(p, slices.DeleteFunc(sites, func(s *process.Site) bool { return s.Reach == code.Status }), rate)
		line.Candidates, line.Proven = append(slices.Clone(line.Candidates), reports...), line.Proven && len(reports) == 0
		return line
	}
	return q.failingLine(p, sites, rate)
}

func containsAny(s string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(s, part) })
}
