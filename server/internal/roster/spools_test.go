package roster

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/protobuf/proto"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/storage/bolt"
)

// rollout drives two replicas by the minute.
type rollout struct {
	*testing.T
	db           *bolt.Store
	first, other *Roster
	zero         time.Time
}

func (r *rollout) at(minute int) time.Time { return r.zero.Add(time.Duration(minute) * time.Minute) }

// wait lets a little time pass even within a minute.
func (r *rollout) wait(minute int) { time.Sleep(max(time.Until(r.at(minute)), time.Millisecond)) }

func (r *rollout) restartServers(minute int) {
	if r.first != nil {
		check(r.T, r.first.Save())
	}
	r.wait(minute)
	r.first, r.other = New(r.db), New(r.db)
}

func (r *rollout) heartbeat(beat *churnv1.HeartbeatRequest) {
	r.wait(0)
	r.other.Heartbeat(proto.CloneOf(beat))
}

// deliver hands over, at one minute, what an agent recorded at another.
func (r *rollout) deliver(a *churnv1.Agent, recorded, delivered int) {
	record := &churnv1.Record{TimeUnixNano: r.at(recorded).UnixNano(), Signal: &churnv1.Record_Change{Change: &churnv1.Change{}}}
	if a.GetScraping() {
		record.Target = &churnv1.Target{Namespace: "shop", Pod: "on-" + a.GetNode()}
		record.Signal = &churnv1.Record_Status{Status: &churnv1.TargetStatus{}}
	}
	r.wait(delivered)
	r.first.Observe(&churnv1.IngestRequest{Agent: proto.CloneOf(a), Records: []*churnv1.Record{record}})
}

func (r *rollout) gaps(minute int) (gaps []string) {
	check(r.T, errors.Join(r.other.Save(), r.first.Save()))
	r.wait(minute)
	check(r.T, errors.Join(r.other.Sweep(time.Time{}), r.first.Sweep(time.Time{})))
	minuteOf := func(at int64) float64 { return time.Unix(0, at).Sub(r.zero).Minutes() }
	check(r.T, r.db.Query(r.Context(), &churnv1.QueryRequest{}, func(g *churnv1.Record) error {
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
			r.gaps(30)
			r.deliver(old, 19, 30)
			old.Watching = false
			r.heartbeat(&churnv1.HeartbeatRequest{Agent: old})
		}, nil},
		"a scraper leaves with an empty spool": {scraper("a", "n1"), func(r *rollout, old *churnv1.Agent) {
			r.deliver(old, 28, 30)
			r.deliver(old, 29, 30) // is saved after the farewell
			r.heartbeat(&churnv1.HeartbeatRequest{Agent: old, Drained: true})
			r.deliver(scraper("b", "n1"), 31, 31)
		}, nil},
	} {
		synctest.Test(t, func(t *testing.T) {
			r := &rollout{T: t, db: open(t), zero: time.Now()}
			r.restartServers(0)
			r.deliver(c.old, 1, 1)
			r.restartServers(30)
			c.then(r, c.old)
			for _, minute := range []int{33, 40} {
				if got := r.gaps(minute); !slices.Equal(got, c.want) {
					t.Errorf("%s: at minute %d the gaps are %q, want %q", name, minute, got, c.want)
				}
				r.restartServers(minute)
			}
		})
	}
}
