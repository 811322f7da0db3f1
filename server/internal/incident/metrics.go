package incident

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// incidentGauge has only labels that stay the same for an incident, so that an alert does too.
func incidentGauge(name, help string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, []string{"fingerprint", "cluster", "namespace", "workload", "cause"}, nil)
}

var (
	incidentGauges = map[*prometheus.Desc]func(*churnv1.Incident) float64{
		incidentGauge("churn_incident_open", "One for each open incident."):                        func(*churnv1.Incident) float64 { return 1 },
		incidentGauge("churn_incident_cores", "CPU that would go away with the incident's cause."): (*churnv1.Incident).GetCores,
		incidentGauge("churn_incident_changes_per_second", "Object changes that it causes."):       (*churnv1.Incident).GetChangesPerSecond,
		incidentGauge("churn_incident_passes_per_second", "Reconciles a second that it causes."):   (*churnv1.Incident).GetPassesPerSecond,
		incidentGauge("churn_incident_confidence", "The confidence of its finding: 1 low, 2 medium, 3 high."): func(in *churnv1.Incident) float64 {
			return float64(confidenceRank(in.GetConfidence()))
		},
		incidentGauge("churn_incident_silenced", "One while the incident is silenced, else zero."): func(in *churnv1.Incident) float64 {
			if in.GetSilence() != nil {
				return 1
			}
			return 0
		},
	}
	succeededDesc = prometheus.NewDesc("churn_analysis_last_success_timestamp_seconds", "When the last analysis succeeded, or the server started.", nil, nil)
	periodDesc    = prometheus.NewDesc("churn_analysis_period_seconds", "The time between analyses.", nil, nil)
	tookDesc      = prometheus.NewDesc("churn_analysis_duration_seconds", "How long the last analysis took.", nil, nil)
	roundsDesc    = prometheus.NewDesc("churn_analysis_rounds_total", "Analyses of one cluster that this replica has begun.", nil, nil)
	failuresDesc  = prometheus.NewDesc("churn_analysis_failures_total", "Analyses that failed.", nil, nil)
)

// Describe implements prometheus.Collector.
func (m *Monitor) Describe(out chan<- *prometheus.Desc) {
	for desc := range incidentGauges {
		out <- desc
	}
	for _, desc := range []*prometheus.Desc{succeededDesc, periodDesc, tookDesc, roundsDesc, failuresDesc} {
		out <- desc
	}
}

// Collect implements prometheus.Collector.
func (m *Monitor) Collect(out chan<- prometheus.Metric) {
	open, err := NewLedger(m.Store).List(&churnv1.ListIncidentsRequest{OpenOnly: true})
	if err == nil {
		m.lastOpen.Store(&open)
	} else if last := m.lastOpen.Load(); last != nil {
		open = *last
	}
	for _, in := range open {
		for desc, value := range incidentGauges {
			out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value(in), in.GetFingerprint(), in.GetCluster(), in.GetNamespace(), in.GetWorkload(), in.GetCause())
		}
	}
	out <- prometheus.MustNewConstMetric(succeededDesc, prometheus.GaugeValue, time.Duration(m.succeeded.Load()).Seconds())
	out <- prometheus.MustNewConstMetric(periodDesc, prometheus.GaugeValue, m.Period.Seconds())
	out <- prometheus.MustNewConstMetric(tookDesc, prometheus.GaugeValue, time.Duration(m.took.Load()).Seconds())
	out <- prometheus.MustNewConstMetric(roundsDesc, prometheus.CounterValue, float64(m.rounds.Load()))
	out <- prometheus.MustNewConstMetric(failuresDesc, prometheus.CounterValue, float64(m.failures.Load()))
}
