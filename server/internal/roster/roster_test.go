package roster

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/protobuf/proto"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/server/internal/blob"
	"github.com/churnctl/churnctl/server/internal/clock"
	"github.com/churnctl/churnctl/storage/bolt"
)

func check(t *testing.T, err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T) *bolt.Store {
	db, err := bolt.Open(t.TempDir(), bolt.Options{})
	check(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

func seen(minute int, image string) *churnv1.IngestRequest {
	return &churnv1.IngestRequest{Records: []*churnv1.Record{{
		TimeUnixNano: int64(time.Duration(minute) * time.Minute),
		Target:       &churnv1.Target{Namespace: "shop", Pod: "shop-0", Workload: "StatefulSet/shop", Image: image},
	}}}
}

func TestImagePeriods(t *testing.T) {
	type run struct {
		image    string
		from, to int
	}
	for name, c := range map[string]struct {
		runs []run
		want string
	}{
		"rollout":  {[]run{{"a", 1, 12}, {"b", 10, 20}}, "[a 1-12 b 10-20]"},
		"rollback": {[]run{{"a", 1, 10}, {"b", 10, 20}, {"a", 20, 30}}, "[a 1-10 b 10-20 a 20-30]"},
		"outage":   {[]run{{"a", 1, 10}, {"a", 50, 60}}, "[a 1-60]"},
	} {
		var batches []*churnv1.IngestRequest
		for minute := range 61 {
			for _, r := range c.runs {
				if r.from <= minute && minute <= r.to {
					batches = append(batches, seen(minute, r.image))
				}
			}
		}
		for _, order := range []string{"in order", "backwards"} {
			// The pod's agent moves between two replicas.
			db := open(t)
			m, other := New(db), New(db)
			for i, batch := range batches {
				[]*Roster{m, other}[i/7%2].Observe(batch)
				if i%7 == 6 || i == len(batches)-1 {
					check(t, errors.Join(other.Save(), m.Save()))
				}
			}
			periods := func() []*churnv1.ImagePeriod {
				reply, err := m.Images(nil)
				check(t, err)
				return reply.GetPeriods()
			}
			var got []string
			for _, p := range periods() {
				got = append(got, fmt.Sprintf("%s %g-%g", p.GetImage(), time.Duration(p.GetStartUnixNano()).Minutes(), time.Duration(p.GetEndUnixNano()).Minutes()))
			}
			if fmt.Sprint(got) != c.want {
				t.Errorf("%s, %s: %v, want %s", name, order, got, c.want)
			}
			if check(t, m.Sweep(time.Unix(3601, 0))); len(periods()) > 0 {
				t.Errorf("%s: periods outlive their records", name)
			}
			slices.Reverse(batches)
		}
	}
}

func TestWhatFallsSilentIsForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := open(t)
		v := New(db)
		v.Observe(seen(1, "a"))
		v.Heartbeat(&churnv1.HeartbeatRequest{Agent: &churnv1.Agent{Node: "one", Scraping: true}, Nodes: []string{"one"}})
		for _, want := range []string{"1 target, 1 agent, []", "1 target, 0 agent, [one]", "0 target, 0 agent, [one]"} {
			// Another replica knows at once what is new.
			lists, err := New(db).Targets(nil)
			check(t, err)
			list := lists[""]
			if got := fmt.Sprintf("%d target, %d agent, %v", len(list.GetTargets()), len(list.GetAgents()), list.GetNodesWithoutAgent()); got != want {
				t.Errorf("got %s, want %s", got, want)
			}
			time.Sleep(3 * time.Minute)
		}
		time.Sleep(nodesLife)
		check(t, v.Sweep(time.Now()))
		if keys, err := db.BlobKeys(collection); len(keys) > 0 || err != nil {
			t.Errorf("a retired cluster leaves %v, %v", keys, err)
		}
	})
}

func FuzzDecode(f *testing.F) {
	s := newState("")
	s.seeTarget(sightingsIn(seen(1, "a"))[""][0], time.Now())
	s.hearSpool(&churnv1.HeartbeatRequest{Agent: &churnv1.Agent{SpoolId: "a"}}, time.Now())
	value, _ := s.encode()
	f.Add(value)
	f.Fuzz(func(t *testing.T, value []byte) {
		if s, err := decode("", value); err == nil {
			s.settle(s.losses())
			_, err = s.encode()
			check(t, err)
		}
	})
}

func TestAnotherReplicaRecallsAClockOffset(t *testing.T) {
	db, agent := open(t), &churnv1.Agent{Cluster: "east", Name: "a"}
	first := New(db)
	for _, offset := range []time.Duration{0, -30 * time.Second} {
		first.Heartbeat(&churnv1.HeartbeatRequest{Agent: &churnv1.Agent{Cluster: "east", Name: "a", ClockOffsetNano: int64(offset)}})
	}
	// By itself, the replica would need three readings to believe so small a lag.
	now := time.Now()
	offsets := clock.New(slog.New(slog.DiscardHandler), New(db).ClockOffset)
	if got := offsets.Measure(agent, now.Add(-31*time.Second).UnixNano(), now); got != -30*time.Second {
		t.Errorf("the offset is %s", got)
	}
}

func TestUpgradeCanBeRepeated(t *testing.T) {
	db := open(t)
	images, err := proto.Marshal(&churnv1.ListImagesResponse{Periods: []*churnv1.ImagePeriod{{Cluster: "east"}, {Cluster: "west"}}})
	check(t, err)
	for range 2 {
		spools := []byte(`{"id": {"cluster": "east", "agent": "a", "since": 1, "watchUntil": 5}}`)
		check(t, errors.Join(blob.Put(db, "images", "periods", images), blob.Put(db, "spools", "all", spools), Upgrade(db)))
	}
	states, err := New(db).load("")
	check(t, err)
	east, west := states["east"], states["west"]
	if len(east.images[containerKey{}]) != 1 || len(west.images[containerKey{}]) != 1 || east.spools["id"].WatchUntil != 5 || len(west.spools) > 0 {
		t.Errorf("got %+v and %+v", east, west)
	}
}
