package process

import (
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/analysis/code"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// Writes are the verbs that can change an object.
var Writes = []code.Verb{code.Post, code.Put, code.Patch, code.Delete}

// Requests counts the client's requests of those verbs, or of all, whose status code is accepted.
func (p *Process) Requests(accept func(status string) bool, verbs ...code.Verb) Series {
	return p.Meter.Sum("rest_client_requests_total", func(l map[string]string) bool {
		return (len(verbs) == 0 || slices.Contains(verbs, code.Verb(strings.ToUpper(l["method"])))) && (accept == nil || accept(l["code"]))
	})
}

// Succeeded accepts the status codes of success.
func Succeeded(status string) bool { return strings.HasPrefix(status, "2") }

// AlwaysWriting reports whether most goroutine profiles catch a write, as they do behind a client's rate limiter.
func (p *Process) AlwaysWriting() bool {
	caught := 0
	for _, s := range p.Sites {
		if s.Writes() {
			caught += s.Snapshots
		}
	}
	return len(p.Goroutines) >= fewSnapshots && 10*caught >= 8*len(p.Goroutines)
}

// Admissions returns the admission requests served a second, by the metrics or else the log.
func (p *Process) Admissions() float64 {
	rate := max(p.Meter.Sum("controller_runtime_webhook_requests_total", isAdmission).Rate(), p.Meter.Sum("admission_requests_total", nil).Rate())
	if rate == 0 {
		for _, t := range p.Tallies(churnv1.LogLine_KIND_ADMISSION) {
			rate += float64(len(t.Lines)) / max(1, p.LogSeconds())
		}
	}
	return rate
}

func isAdmission(labels map[string]string) bool { return labels["webhook"] != "/convert" }

// Conflicted accepts the status code of a write that lost a race.
func Conflicted(status string) bool { return status == "409" }
