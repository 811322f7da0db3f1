package server

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"golang.org/x/sync/singleflight"
	"google.golang.org/protobuf/proto"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/server/internal/history"
)

func newRegistry(known *history.History) *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		&impatient{Collector: stateCollector{known}})
	return registry
}

// stateCollector reports the database's size and the state of the agents.
type stateCollector struct{ known *history.History }

var clockOffset = prometheus.NewDesc("churn_clock_offset_seconds",
	"How far an agent's clock is ahead of the server's, for which its records are corrected.",
	[]string{"cluster", "node", "agent"}, nil)

var clusterWatched = prometheus.NewDesc("churn_cluster_watched",
	"One while an agent watches the cluster's API, else zero. A cluster that is silent for a day is left out.",
	[]string{"cluster"}, nil)

func (c stateCollector) Describe(out chan<- *prometheus.Desc) {
	prometheus.DescribeByCollect(c, out)
	out <- clockOffset
	out <- clusterWatched
}

func (c stateCollector) Collect(out chan<- prometheus.Metric) {
	gauge := func(name, help string, value int64) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, nil), prometheus.GaugeValue, float64(value))
	}
	if stats, err := c.known.Store.Stats(); err == nil {
		gauge("churn_store_file_bytes", "The size of the database.", stats.FileBytes)
		gauge("churn_store_used_bytes", "The part of it that holds data.", stats.UsedBytes)
	}
	clusters, err := c.known.Roster.Targets(nil)
	if err != nil {
		return
	}
	now := &churnv1.ListTargetsResponse{}
	for cluster, list := range clusters {
		proto.Merge(now, list)
		if len(list.GetAgents()) > 0 || list.GetNodesUnknown() == "" {
			var watched float64
			if slices.ContainsFunc(list.GetAgents(), (*churnv1.Agent).GetWatching) {
				watched = 1
			}
			out <- prometheus.MustNewConstMetric(clusterWatched, prometheus.GaugeValue, watched, cluster)
		}
	}
	var failing, watching int64
	for _, t := range now.GetTargets() {
		fails := slices.ContainsFunc(t.GetStatus().GetScrapes(), func(s *churnv1.TargetStatus_Scrape) bool { return s.GetError() != "" })
		if fails && !t.GetStatus().GetGone() {
			failing++
		}
	}
	for _, a := range now.GetAgents() {
		if a.GetWatching() {
			watching++
		}
		seconds := time.Duration(a.GetClockOffsetNano()).Seconds()
		out <- prometheus.MustNewConstMetric(clockOffset, prometheus.GaugeValue, seconds, a.GetCluster(), a.GetNode(), a.GetName())
	}
	gauge("churn_targets", "Containers being scraped.", int64(len(now.GetTargets())))
	gauge("churn_targets_failing", "Those of them with a signal that failed or was skipped.", failing)
	gauge("churn_agents", "Agents with a recent heartbeat.", int64(len(now.GetAgents())))
	gauge("churn_agents_watching", "Those of them that watch the API.", watching)
	gauge("churn_nodes_without_agent", "Nodes on which no agent scrapes.", int64(len(now.GetNodesWithoutAgent())))
	var unwatched int
	for _, u := range now.GetUnwatchedGroups() {
		unwatched += len(u.GetGroups())
	}
	gauge("churn_api_groups_unwatched", "API groups whose changes go unrecorded until a person acts.", int64(unwatched))
}

// scrapePatience is half of Prometheus's default timeout.
const scrapePatience = 5 * time.Second

// impatient repeats a collector's last metrics while the store keeps it waiting. A scrape that timed out would end every alert.
type impatient struct {
	prometheus.Collector
	flight singleflight.Group
	last   atomic.Value
}

func (c *impatient) Collect(out chan<- prometheus.Metric) {
	collect := func() (any, error) {
		var metrics []prometheus.Metric
		collected := make(chan prometheus.Metric)
		go func() {
			defer close(collected)
			c.Collector.Collect(collected)
		}()
		for m := range collected {
			metrics = append(metrics, m)
		}
		c.last.Store(metrics)
		return nil, nil
	}
	select {
	case <-c.flight.DoChan("", collect):
	case <-time.After(scrapePatience):
	}
	metrics, _ := c.last.Load().([]prometheus.Metric)
	for _, m := range metrics {
		out <- m
	}
}
