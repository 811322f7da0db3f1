//go:build linux

package fleet

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/churnctl/churnctl/internal/client"
	"github.com/churnctl/churnctl/internal/testutil"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

const (
	replicaCount, clusterCount = 3, 100
	// wave is how many clusters get the bad release at a time.
	wave = 3
)

type fleet struct {
	*rig
	clusters []*simulated
	upgraded int
}

// The steps build on one another, so the first failure ends the test.
func TestFleet(t *testing.T) {
	var names []string
	for i := range clusterCount {
		names = append(names, fmt.Sprintf("cluster-%03d", i))
	}
	f := &fleet{rig: newRig(t, replicaCount, names)}
	ctx, cancel := context.WithCancel(t.Context())
	var agents sync.WaitGroup
	stopAgents := func() { cancel(); agents.Wait() }
	defer stopAgents()
	for i, name := range names {
		c := &simulated{name: name}
		for _, p := range f.replicas {
			c.conns = append(c.conns, f.dial(t, p, name))
		}
		f.clusters = append(f.clusters, c)
		agents.Go(func() { c.run(ctx, rand.New(rand.NewPCG(1, uint64(i)))) })
	}
	step := func(name string, do func(*testing.T)) {
		if !t.Run(name, do) {
			t.FailNow()
		}
	}

	var silenced string
	step("a bad release reaches the first clusters", func(t *testing.T) {
		f.flows(t)
		f.upgrade()
		silenced = f.awaitIncidents(t, f.replicas[0])[0].GetFingerprint()
		f.churnctl(t, f.replicas[1], "silence", silenced)
		_, err := body(f.browser.PostForm("https://"+f.replicas[2].address+"/sign-in", url.Values{"token": {secret(admin)}}))
		must(t, err)
	})
	step("the replica that analyses most is killed", func(t *testing.T) {
		victim := f.busiest(t)
		f.interrupt(t, victim.Kill, 1)
		f.flows(t)
		f.upgrade()
		f.awaitIncidents(t, f.replicas[(slices.Index(f.replicas, victim)+1)%replicaCount])
		victim.start(t)
		f.awaitReady(t, victim)
	})
	step("the bucket's server is killed", func(t *testing.T) {
		f.interrupt(t, f.S3.Kill, clusterCount/4)
		must(t, f.S3.Start())
		f.flows(t)
	})
	step("the database is killed", func(t *testing.T) {
		f.upgrade()
		alerts := func() {
			if metrics, err := f.get(f.replicas[0], "/metrics", secret(admin)); err != nil || !strings.Contains(metrics, silenced) {
				t.Errorf("the metrics lack an open incident: %v", err)
			}
		}
		alerts()
		f.interrupt(t, f.Postgres.Kill, clusterCount/4)
		alerts()
		must(t, f.Postgres.Start())
		f.flows(t)
	})
	step("every replica gives the same answers", func(t *testing.T) {
		for _, p := range f.replicas {
			for _, in := range f.awaitIncidents(t, p) {
				if in.GetEpisodeCount() != 1 || (in.GetSilence() != nil) != (in.GetFingerprint() == silenced) {
					t.Errorf("after the outages: %v", in)
				}
			}
			testutil.Retry(t, func() error { return f.listsAll(t, p) })
			for _, path := range []string{"/", "/incidents/" + silenced} {
				if page, err := f.get(p, path, ""); err != nil || !strings.Contains(page, "unstable-order") {
					t.Errorf("with another replica's session, %s gives %v", path, err)
				}
			}
		}
		line := fmt.Sprintf(`(?m)^unstable-order +widget-operator +since %s, not seen in %s +%d `, badVersion, goodVersion, f.upgraded)
		out := f.churnctl(t, f.replicas[0], "incidents")
		if t.Log(out); !regexp.MustCompile(line).MatchString(out) || strings.Count(out, "unstable-order") != 1 {
			t.Error("the bad release is not one line")
		}
	})
	stopAgents()
	step("nothing acknowledged is lost or doubled", f.storedOnce)
}

func (f *fleet) upgrade() {
	for _, c := range f.clusters[f.upgraded:][:wave] {
		c.upgraded.Store(true)
	}
	f.upgraded += wave
}

// flows waits until every cluster has had a new batch acknowledged.
func (f *fleet) flows(t *testing.T) {
	t.Helper()
	var before []uint64
	for _, c := range f.clusters {
		before = append(before, c.sent.Load())
	}
	for i, c := range f.clusters {
		testutil.Retry(t, func() error {
			if c.acknowledged.Load() <= before[i] {
				return fmt.Errorf("%s is stuck at batch %d", c.name, c.sent.Load())
			}
			return nil
		})
	}
}

// interrupt kills something while batches are under way, and waits for that many deliveries to fail.
func (f *fleet) interrupt(t *testing.T, kill func(), failures uint64) {
	t.Helper()
	count := func() (underWay, failed uint64) {
		for _, c := range f.clusters {
			acknowledged := c.acknowledged.Load()
			underWay, failed = underWay+c.sent.Load()-acknowledged, failed+c.failures.Load()
		}
		return underWay, failed
	}
	var before uint64
	testutil.Retry(t, func() error {
		underWay, failed := count()
		if before = failed; underWay < 2*replicaCount {
			return fmt.Errorf("only %d batches are under way", underWay)
		}
		kill()
		t.Logf("killed with %d batches under way", underWay)
		return nil
	})
	testutil.Retry(t, func() error {
		if _, failed := count(); failed-before < failures {
			return fmt.Errorf("only %d deliveries have failed", failed-before)
		}
		return nil
	})
}

// awaitIncidents waits until each upgraded cluster has one open incident, with its culprit and evidence, and no other has any.
func (f *fleet) awaitIncidents(t *testing.T, p *replica) (incidents []*churnv1.Incident) {
	t.Helper()
	testutil.Retry(t, func() error {
		reply, err := churnv1.NewIncidentServiceClient(p.admin).ListIncidents(t.Context(), nil)
		if err != nil {
			return err
		}
		incidents = reply.GetIncidents()
		slices.SortFunc(incidents, func(a, b *churnv1.Incident) int { return strings.Compare(a.GetCluster(), b.GetCluster()) })
		right := slices.EqualFunc(incidents, f.clusters[:f.upgraded], func(in *churnv1.Incident, c *simulated) bool {
			return in.GetCluster() == c.name && in.GetImage() == c.target().GetImage() && in.GetEndUnixNano() == 0 && in.GetHasEvidence()
		})
		if !right {
			return fmt.Errorf("%d clusters loop, and the incidents are %v", f.upgraded, incidents)
		}
		return nil
	})
	return incidents
}

func (f *fleet) listsAll(t *testing.T, p *replica) error {
	queries := churnv1.NewQueryServiceClient(p.admin)
	targets, err := queries.ListTargets(t.Context(), nil)
	if err != nil {
		return err
	}
	images, err := queries.ListImages(t.Context(), nil)
	if err != nil {
		return err
	}
	scraped := map[string]bool{}
	for _, target := range targets.GetTargets() {
		scraped[target.GetCluster()] = true
	}
	if got := len(images.GetPeriods()); len(scraped) != clusterCount || got != clusterCount+f.upgraded {
		return fmt.Errorf("%s lists targets in %d clusters, and %d image periods", p.address, len(scraped), got)
	}
	return nil
}

func (f *fleet) storedOnce(t *testing.T) {
	var total, failures uint64
	for i, c := range f.clusters {
		copies := map[uint64]int{}
		must(t, client.Query(t.Context(), f.replicas[i%replicaCount].admin, &churnv1.QueryRequest{Cluster: c.name}, func(r *churnv1.Record) error {
			if r.GetGap() != nil {
				t.Errorf("%s has a gap: %v", c.name, r)
			}
			for _, series := range r.GetMetrics().GetSeries() {
				copies[uint64(series.GetValue())]++
			}
			return nil
		}))
		// The batch that was under way at the end may or may not be stored.
		for sequence := uint64(1); sequence <= c.sent.Load(); sequence++ {
			if n := copies[sequence]; n > 1 || n == 0 && sequence <= c.acknowledged.Load() {
				t.Errorf("%s has batch %d of %d stored %d times", c.name, sequence, c.acknowledged.Load(), n)
			}
		}
		total, failures = total+c.acknowledged.Load(), failures+c.failures.Load()
	}
	t.Logf("%d batches were acknowledged, and %d deliveries failed", total, failures)
}
