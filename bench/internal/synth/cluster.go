package synth

import (
	"fmt"
	"time"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

const (
	// BatchPeriod is an agent's.
	BatchPeriod = 250 * time.Millisecond
	// ChangesPerSecond are spread over a hundred objects.
	ChangesPerSecond = 10
	clusterOperators = 10
)

// Cluster makes what the agents of one cluster send, with their default intervals.
type Cluster struct {
	Name     string
	start    time.Time
	programs []*Program
}

// NewCluster returns the nth, which runs the same operators as the others.
func NewCluster(n int, start time.Time) *Cluster {
	// Clusters are out of step, as real ones are.
	c := &Cluster{Name: fmt.Sprint("cluster-", n), start: start.Add(time.Duration(n) * 23 * time.Millisecond)}
	for i := range clusterOperators {
		c.programs = append(c.programs, NewProgram(i))
	}
	return c
}

// Batch returns the nth and its time.
func (c *Cluster) Batch(n int) (time.Time, []*churnv1.Record) {
	const (
		perSecond               = int(time.Second / BatchPeriod)
		perScrape, perProfiling = 15 * perSecond, 300 * perSecond
	)
	age := time.Duration(n) * BatchPeriod
	at := c.start.Add(age)
	var records []*churnv1.Record
	for version := n * ChangesPerSecond / perSecond; version < (n+1)*ChangesPerSecond/perSecond; version++ {
		records = append(records, Change(fmt.Sprint("widget-", version%100), version+1, at))
	}
	for i, program := range c.programs {
		if n%perScrape == i*perScrape/clusterOperators {
			records = append(records, Metrics(Target(i, 0), at, age, 1))
		}
		if n%perProfiling == i*perProfiling/clusterOperators {
			records = append(records, CPURecord(Target(i, 0), at, program.Profile(at)))
		}
	}
	for _, r := range records {
		r.Cluster = c.Name
	}
	return at, records
}
