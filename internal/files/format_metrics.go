package files

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/extract/metrics"
	"github.com/churnctl/churnctl/internal/files/internal/plaintext"
	"github.com/churnctl/churnctl/internal/files/internal/walk"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

var metricsFormat = &format{line: func(l plaintext.Line) bool { return metrics.Recognizes(l.Text) }, read: readMetrics, ofProcess: true}

var errBadSample = errors.New("it is cut short or not Prometheus text")

func readMetrics(j *job) error {
	parsed, err := metrics.ParseFile(j.in)
	if err != nil && !errors.Is(err, metrics.ErrNotMetrics) {
		return err
	}
	var lost losses
	for _, line := range parsed.Damaged {
		lost.add(line, errBadSample)
	}
	lost.noteOn(j.file, "metric")
	if len(parsed.Scrapes) == 0 && len(j.formats) == 1 {
		j.note("it has none of the metrics that the analysis reads", "Scrape the operator's own /metrics.")
	}
	for i, scrape := range parsed.Scrapes {
		for _, record := range j.byContainer(scrape.Metrics) {
			for _, s := range record.GetMetrics().GetSeries() {
				record.TimeUnixNano = max(record.TimeUnixNano, s.GetTimeUnixNano())
				for name, value := range s.GetLabels() {
					s.Labels[name] = j.redactor.Text(value)
				}
			}
			// The name dates one scrape only, and a date in the text is closer.
			if record.TimeUnixNano = cmp.Or(unixNano(scrape.Time), record.TimeUnixNano); i == 0 && (len(parsed.Scrapes) == 1 || scrape.Time.IsZero()) {
				record.TimeUnixNano = j.timeOr(record.TimeUnixNano)
			}
			j.keep(record)
		}
	}
	return nil
}

// byContainer splits a scrape whose series name their pods, as cAdvisor's and a federation's do.
// Of a node's many containers it keeps those that the input knows, if it knows any.
func (j *job) byContainer(scrape *churnv1.Metrics) (records []*churnv1.Record) {
	groups, anyKnown := map[place]*churnv1.Metrics{}, false
	for _, s := range scrape.GetSeries() {
		var at place
		if l := s.GetLabels(); l["pod"] != "" && l["namespace"] != "" {
			at = place{l["namespace"], l["pod"], l["container"]}
		}
		if strings.HasPrefix(s.GetName(), "container_") && len(s.GetLabels()) > 0 && (at.container == "" || at.container == "POD") && s.GetLabels()["id"] != "" {
			continue // The sum of a cgroup, or the sandbox.
		}
		if groups[at] == nil {
			groups[at] = &churnv1.Metrics{}
			anyKnown = anyKnown || j.places.knows(at.pod)
		}
		groups[at].Series = append(groups[at].Series, s)
	}
	for _, at := range slices.SortedFunc(maps.Keys(groups), place.compare) {
		record := &churnv1.Record{Signal: &churnv1.Record_Metrics{Metrics: groups[at]}}
		if at.pod != "" {
			if anyKnown && !j.places.knows(at.pod) {
				continue
			}
			record.Target = j.places.named(at)
		}
		records = append(records, record)
	}
	return records
}

// flushUntimed passes on the scrapes that have no time, in the order that their counters give.
func (r *reader) flushUntimed() error {
	progress := func(record *churnv1.Record) (started, total float64) {
		for _, s := range record.GetMetrics().GetSeries() {
			if s.GetName() == "process_start_time_seconds" {
				started = s.GetValue()
			} else if strings.HasSuffix(s.GetName(), "_total") {
				total += s.GetValue()
			}
		}
		return started, total
	}
	type scrape struct {
		record         *churnv1.Record
		started, total float64
	}
	scrapes := make([]scrape, len(r.untimed))
	for i, record := range r.untimed {
		scrapes[i].record = record
		scrapes[i].started, scrapes[i].total = progress(record)
	}
	slices.SortStableFunc(scrapes, func(a, b scrape) int { return cmp.Or(cmp.Compare(a.started, b.started), cmp.Compare(a.total, b.total)) })
	for _, s := range scrapes {
		if err := r.send(s.record); err != nil {
			return err
		}
	}
	if len(scrapes) > 1 {
		r.problems = append(r.problems, walk.Problem{
			Reason: count(len(scrapes), "scrape") + " of metrics have no time, so they were ordered by their counters and give no rates",
			Advice: "Put the time into each file's name, as in metrics-$(date -u +%Y%m%dT%H%M%SZ).txt.",
		})
	}
	return nil
}
