package cluster

import (
	"fmt"
	"net/http"
	"strings"
	"time"
)

// cadvisor serves what each process has really used. As on a node, the CFS
// series exist only under a limit, and a pod's own cgroup has an empty container label.
func (k kubelet) cadvisor(w http.ResponseWriter, _ *http.Request) {
	families := []struct {
		name string
		rows strings.Builder
	}{
		{name: "container_cpu_usage_seconds_total"},
		{name: "container_cpu_cfs_periods_total"},
		{name: "container_cpu_cfs_throttled_periods_total"},
		{name: "container_cpu_cfs_throttled_seconds_total"},
	}
	for _, pod := range k.cluster.podsWhere(func(p *Pod) bool { return p.Node == k.node && p.process != nil && !p.dead() }) {
		used, err := cpuTime(pod.process.PID())
		if err != nil {
			continue
		}
		values := []float64{used.Seconds()}
		if pod.limiter != nil {
			t := pod.limiter.throttling()
			values = append(values, float64(t.periods), float64(t.throttledPeriods), t.throttled.Seconds())
		}
		now, cgroup := time.Now().UnixMilli(), "/kubepods/burstable/pod"+string(pod.uid)
		for i, value := range values {
			cpu := ""
			if i == 0 {
				cpu = `cpu="total",`
			}
			const row = "%s{container=%q,%sid=%q,image=%q,name=%q,namespace=%q,pod=%q} %g %d\n"
			f := &families[i]
			fmt.Fprintf(&f.rows, row, f.name, "", cpu, cgroup, "", "", pod.Namespace, pod.Name, value, now)
			fmt.Fprintf(&f.rows, row, f.name, pod.container, cpu, cgroup+"/"+pod.containerID(), pod.image, pod.containerID(), pod.Namespace, pod.Name, value, now)
		}
	}
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	for i := range families {
		if f := &families[i]; f.rows.Len() > 0 {
			fmt.Fprintf(w, "# TYPE %s counter\n%s", f.name, &f.rows)
		}
	}
}
