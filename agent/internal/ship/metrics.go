package ship

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// loss is a way to lose records, as the metrics name it.
type loss string

const (
	lostToFullSpool loss = "full"
	lostToDisk      loss = "disk"
	lostToDamage    loss = "damaged"
	lostAsRefused   loss = "refused"
	lostAsInvalid   loss = "invalid"
	// lostInKill has no series, since nobody has counted those records.
	lostInKill loss = ""
)

// counts tell what became of the records.
type counts struct {
	sent          prometheus.Counter
	dropped, gaps *prometheus.CounterVec
}

func newCounts() counts {
	c := counts{
		sent: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "churn_agent_records_sent_total", Help: "Records that the server has stored.",
		}),
		dropped: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "churn_agent_records_dropped_total", Help: "Records that were collected and will never reach the server.",
		}, []string{"reason"}),
		gaps: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "churn_agent_gaps_total", Help: "Times that something was missed or lost.",
		}, []string{"stage"}),
	}
	// A series that began at its first loss would show no increase.
	for _, how := range []loss{lostToFullSpool, lostToDisk, lostToDamage, lostAsRefused, lostAsInvalid} {
		c.dropped.WithLabelValues(string(how))
	}
	for _, stage := range []churnv1.Gap_Stage{churnv1.Gap_STAGE_SCRAPE, churnv1.Gap_STAGE_WATCH, churnv1.Gap_STAGE_SPOOL} {
		c.gapsIn(stage)
	}
	return c
}

func (c counts) gapsIn(stage churnv1.Gap_Stage) prometheus.Counter {
	return c.gaps.WithLabelValues(strings.ToLower(strings.TrimPrefix(stage.String(), "STAGE_")))
}

func (c counts) lose(how loss, records uint32) {
	c.gapsIn(churnv1.Gap_STAGE_SPOOL).Inc()
	if how != lostInKill {
		c.dropped.WithLabelValues(string(how)).Add(float64(records))
	}
}

// Metrics returns the state of the spool, and the counts of what has left it or never reached it.
func (s *Shipper) Metrics() []prometheus.Collector {
	gauge := func(name, help string, value func() int64) prometheus.Collector {
		return prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(value()) })
	}
	return []prometheus.Collector{
		s.counts.sent, s.counts.dropped, s.counts.gaps,
		gauge("churn_agent_spool_records", "Records that wait for the server.", func() int64 {
			backlog := s.spool.Backlog()
			return int64(backlog.OnDisk + backlog.InMemory)
		}),
		gauge("churn_agent_spool_bytes", "The size of the spool, with its damaged files.", func() int64 {
			return s.spool.Backlog().Bytes
		}),
		gauge("churn_agent_spool_limit_bytes", "The size at which the spool drops new records.", func() int64 {
			return s.options.MaxBytes
		}),
		gauge("churn_agent_spool_disk_failing", "Whether the disk refused the last batch.", func() int64 {
			if s.spool.DiskError() != nil {
				return 1
			}
			return 0
		}),
	}
}
