package capture

import (
	"slices"
	"strings"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// routeNodeMetrics moves cAdvisor's series, which a loose scrape of a node has
// for every container, to the processes that they are about.
func (c *Capture) routeNodeMetrics() {
	isNodes := func(s *churnv1.Metrics_Series) bool {
		return strings.HasPrefix(s.GetName(), "container_") && s.GetLabels()["pod"] != ""
	}
	var node []Timed[*churnv1.Metrics]
	c.Processes = slices.DeleteFunc(c.Processes, func(p *Process) bool {
		had := len(node)
		for i, m := range p.Metrics {
			if slices.ContainsFunc(m.V.GetSeries(), isNodes) {
				node = append(node, m)
				p.Metrics[i].V = &churnv1.Metrics{Series: slices.DeleteFunc(slices.Clone(m.V.GetSeries()), isNodes)}
			}
		}
		moved := len(node) > had
		p.Metrics = slices.DeleteFunc(p.Metrics, func(m Timed[*churnv1.Metrics]) bool { return moved && len(m.V.GetSeries()) == 0 })
		own := slices.ContainsFunc(node[had:], func(m Timed[*churnv1.Metrics]) bool { return len(p.seriesIn(m.V, isNodes)) > 0 })
		return moved && !own && len(p.Metrics)+len(p.CPU)+len(p.Logs)+len(p.Statuses) == 0
	})
	byPod := map[string][]*Process{}
	for _, p := range c.Processes {
		byPod[p.Target.GetPod()] = append(byPod[p.Target.GetPod()], p)
	}
	for _, m := range node {
		done := map[string]bool{}
		for _, s := range m.V.GetSeries() {
			if pod := s.GetLabels()["pod"]; !done[pod] {
				done[pod] = true
				for _, p := range byPod[pod] {
					push(&p.Metrics, m.At, &churnv1.Metrics{Series: p.seriesIn(m.V, isNodes)})
				}
			}
		}
	}
}

// seriesIn returns the picked series that are about a process. Those without a container are the whole pod's.
func (p *Process) seriesIn(m *churnv1.Metrics, pick func(*churnv1.Metrics_Series) bool) []*churnv1.Metrics_Series {
	matches := func(want, label string) bool { return want == "" || want == label }
	return slices.DeleteFunc(slices.Clone(m.GetSeries()), func(s *churnv1.Metrics_Series) bool {
		l := s.GetLabels()
		return !pick(s) || l["pod"] != p.Target.GetPod() || !matches(p.Target.GetNamespace(), l["namespace"]) ||
			l["container"] == "" || !matches(p.Target.GetContainer(), l["container"])
	})
}
