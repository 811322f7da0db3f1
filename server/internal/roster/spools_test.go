package roster

import (
	"fmt"
	"slices"
	"testing"
	"time"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/storage/bolt"
)

// rollout drives Spools by the minute.
type rollout struct {
	*testing.T
	db     *bolt.Store
	spools *Spools
	zero   time.Time
}

func (r *rollout) check(err error) {
	if r.Helper(); err != nil {
		r.Fatal(err)
	}
}

func (r *rollout) at(minute int) time.Time { return r.zero.Add(time.Duration(minute) * time.Minute) }

func (r *rollout) restartServer(minute int) {
	if r.spools != nil {
		r.check(r.spools.Save())
	}
	var err error
	r.spools, err = LoadSpools(r.db, r.at(minute))
	r.check(err)
}

// deliver hands over, at one minute, what an agent recorded at another.
func (r *rollout) deliver(a *churnv1.Agent, recorded, delivered int) {
	record := &churnv1.Record{TimeUnixNano: r.at(recorded).UnixNano(), Signal: &churnv1.Record_Change{Change: &churnv1.Change{}}}
	if a.GetScraping() {
		record.Target = &churnv1.Target{Namespace: "shop", Pod: "on-" + a.GetNode()}
		record.Signal = &churnv1.Record_Status{Status: &churnv1.TargetStatus{}}
	}
	r.spools.Observe(&churnv1.IngestRequest{Agent: a, Records: []*churnv1.Record{record}}, r.at(delivered))
}

func (r *rollout) gaps(minute int) (gaps []string) {
	r.check(r.spools.RecordLosses(r.at(minute)))
	minuteOf := func(at int64) float64 { return time.Unix(0, at).Sub(r.zero).Minutes() }
	r.check(r.db.Query(r.Context(), &churnv1.QueryRequest{}, func(g *churnv1.Record) error {
		gaps = append(gaps, fmt.Sprintf("%g-%g %s", minuteOf(g.GetTimeUnixNano()), minuteOf(g.GetGap().GetEndUnixNano()), g.GetTarget().GetPod()))
		return nil
	}))
	return gaps
}

func TestALostSpoolBecomesAGap(t *testing.T) {
	scraper := func(id, node string) *churnv1.Agent { return &churnv1.Agent{SpoolId: id, Node: node, Scraping: true} }
	watcher := func(id string) *churnv1.Agent { return &churnv1.Agent{SpoolId: id, Node: "n-" + id, Watching: true} }
	for name, c := range map[string]struct {
		old *churnv1.Agent
		// then follows an outage of the server from minute 1 to 30.
		then func(r *rollout, old *churnv1.Agent)
		want []string
	}{
		"a scraper is replaced": {scraper("a", "n1"), func(r *rollout, _ *churnv1.Agent) {
			r.deliver(scraper("b", "n1"), 20, 30)
		}, []string{"1-20 on-n1"}},
		"a watcher is replaced": {watcher("a"), func(r *rollout, _ *churnv1.Agent) {
			r.deliver(watcher("b"), 20, 30)
			r.deliver(watcher("b"), 21, 30)
		}, []string{"1-20 "}},
		"a scraper delivers its spool": {scraper("a", "n1"), func(r *rollout, old *churnv1.Agent) { r.deliver(old, 29, 30) }, nil},
		"another node's agent starts":  {scraper("a", "n1"), func(r *rollout, _ *churnv1.Agent) { r.deliver(scraper("b", "n2"), 20, 30) }, nil},
		"the former watcher delivers second": {watcher("a"), func(r *rollout, old *churnv1.Agent) {
			r.deliver(watcher("b"), 20, 30)
			r.check(r.spools.RecordLosses(r.at(30)))
			r.deliver(old, 19, 30)
			old.Watching = false
			r.spools.Heartbeat(&churnv1.HeartbeatRequest{Agent: old}, r.at(30))
		}, nil},
		"a scraper leaves with an empty spool": {scraper("a", "n1"), func(r *rollout, old *churnv1.Agent) {
			r.spools.Heartbeat(&churnv1.HeartbeatRequest{Agent: old, Drained: true}, r.at(30))
			r.deliver(scraper("b", "n1"), 31, 31)
		}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			db, err := bolt.Open(t.TempDir(), bolt.Options{})
			r := &rollout{T: t, db: db, zero: time.Now().Add(-time.Hour)}
			r.check(err)
			defer db.Close()
			r.restartServer(0)
			r.deliver(c.old, 1, 1)
			r.restartServer(30)
			c.then(r, c.old)
			for _, minute := range []int{32, 40} {
				if got := r.gaps(minute); !slices.Equal(got, c.want) {
					t.Errorf("at minute %d the gaps are %q, want %q", minute, got, c.want)
				}
				r.restartServer(minute)
			}
		})
	}
}
