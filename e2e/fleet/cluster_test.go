//go:build linux

package fleet

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/google/pprof/profile"
	"google.golang.org/grpc"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

const (
	// A simulated agent sends a batch for each tick.
	tick = 2 * time.Second
	// batchSeries is in each batch once, with the batch's number as its value. Unlike a change, the store cannot tell it for a repeat.
	batchSeries = "batch_number"

	goodVersion, badVersion = "v1.9.0", "v1.10.0"
)

// simulated is a cluster with one operator, and an agent that resends like the real one.
type simulated struct {
	name  string
	conns []*grpc.ClientConn
	// upgraded makes the operator run the release that loops.
	upgraded atomic.Bool

	// sent is the last batch that has left, and acknowledged the last that a replica has taken.
	sent, acknowledged, failures atomic.Uint64
}

func (c *simulated) agent() *churnv1.Agent {
	return &churnv1.Agent{Name: "agent", Node: "node", SpoolId: "spool", Scraping: true, Watching: true}
}

// run sends until ctx ends. After a failure it turns to any replica, and now and then
// it acts as if an acknowledgement was lost. All clusters use one sender's name.
func (c *simulated) run(ctx context.Context, random *rand.Rand) {
	var stream churnv1.IngestService_IngestClient
	hangUp := func() {}
	defer func() { hangUp() }()
	deliver := func(batch *churnv1.IngestRequest) (err error) {
		if stream == nil {
			hangUp()
			var open context.Context
			open, hangUp = context.WithCancel(ctx)
			service := churnv1.NewIngestServiceClient(c.conns[random.IntN(len(c.conns))])
			if _, err := service.Heartbeat(open, &churnv1.HeartbeatRequest{Agent: c.agent(), Nodes: []string{"node"}}); err != nil {
				return err
			}
			if stream, err = service.Ingest(open); err != nil {
				return err
			}
		}
		_ = stream.Send(batch) // Recv has the reason.
		_, err = stream.Recv()
		return err
	}
	start := time.Now().Add(-time.Duration(random.Int64N(int64(tick))))
	for sequence := uint64(1); ctx.Err() == nil; {
		// A backlog goes out as one batch, as it does from a spool.
		sleep(ctx, time.Until(start.Add(tick)))
		batch := &churnv1.IngestRequest{Sender: "spool", Sequence: sequence, Agent: c.agent()}
		for ; time.Since(start) >= tick; start = start.Add(tick) {
			batch.Records = append(batch.Records, c.records(start)...)
		}
		batch.Records = append(batch.Records, &churnv1.Record{
			TimeUnixNano: start.UnixNano(), Target: c.target(),
			Signal: &churnv1.Record_Metrics{Metrics: &churnv1.Metrics{Series: []*churnv1.Metrics_Series{{Name: batchSeries, Value: float64(sequence)}}}},
		})
		for c.sent.Store(sequence); ctx.Err() == nil; stream = nil {
			if deliver(batch) != nil {
				c.failures.Add(1)
				sleep(ctx, time.Second)
			} else if c.acknowledged.Store(sequence); random.IntN(8) > 0 {
				break
			}
		}
		sequence++
	}
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

func (c *simulated) target() *churnv1.Target {
	version := goodVersion
	if c.upgraded.Load() {
		version = badVersion
	}
	return &churnv1.Target{
		Namespace: "shop", Workload: "Deployment/widget-operator", Pod: "widget-operator-" + version, Container: "manager",
		Image: "registry.test/widget-operator:" + version,
	}
}

// records returns one tick. They name no cluster, so that the credential must.
func (c *simulated) records(start time.Time) []*churnv1.Record {
	at := start.UnixNano()
	records := []*churnv1.Record{{TimeUnixNano: at, Target: c.target(), Signal: &churnv1.Record_Status{Status: &churnv1.TargetStatus{Leader: true}}}}
	if !c.upgraded.Load() {
		return records
	}
	records = append(records,
		&churnv1.Record{TimeUnixNano: at, Signal: &churnv1.Record_Coverage{Coverage: &churnv1.Coverage{EndUnixNano: at + int64(tick), Everything: true}}},
		&churnv1.Record{TimeUnixNano: at, Target: c.target(), Signal: &churnv1.Record_Profile{
			Profile: &churnv1.Profile{Kind: churnv1.Profile_KIND_CPU, Pprof: busyProfile(start)},
		}})
	const step = 200 * time.Millisecond
	for after := time.Duration(0); after < tick; after += step {
		records = append(records, reorder(start.Add(after), uint64(start.Add(after).UnixNano()/int64(step))))
	}
	return records
}

// reorder is the nth write of a list in a new order.
func reorder(at time.Time, n uint64) *churnv1.Record {
	writers := []string{"widget-operator"}
	order := func(n uint64) *churnv1.Value {
		text := []string{`["a","b","c"]`, `["c","a","b"]`, `["b","c","a"]`}[n%3]
		return &churnv1.Value{Text: text, Hash: 1 + n%3, TimelessHash: 1 + n%3, UnorderedHash: 9, ItemCount: 3}
	}
	return &churnv1.Record{TimeUnixNano: at.UnixNano(), Signal: &churnv1.Record_Change{Change: &churnv1.Change{
		Type: churnv1.Change_TYPE_MODIFIED, Detail: churnv1.Change_DETAIL_FULL, ResourceVersion: fmt.Sprint(n),
		Object: &churnv1.ObjectRef{
			Group: "example.com", Version: "v1", Kind: "Widget", Resource: "widgets", Namespace: "shop", Name: "basket", Uid: "basket",
		},
		Managers: []*churnv1.Manager{{Name: writers[0], Subresource: "status", TimeUnix: at.Unix(), Stamped: true}},
		Fields: []*churnv1.FieldChange{{
			Path: "status.members", Op: churnv1.FieldChange_OP_REORDER, Before: order(n), After: order(n + 1),
			ManagersBefore: writers, ManagersAfter: writers,
		}},
	}}}
}

// busyProfile is a tick in which a reconciler takes half a core, and updates a status.
func busyProfile(start time.Time) []byte {
	const controller = "sigs.k8s.io/controller-runtime/pkg/internal/controller.(*Controller[...])"
	cpu := &profile.ValueType{Type: "cpu", Unit: "nanoseconds"}
	p := &profile.Profile{
		SampleType: []*profile.ValueType{{Type: "samples", Unit: "count"}, cpu},
		PeriodType: cpu, Period: 1e7, TimeNanos: start.UnixNano(), DurationNanos: int64(tick),
	}
	sample := &profile.Sample{Value: []int64{int64(tick) / 2 / p.Period, int64(tick) / 2}}
	for i, name := range []string{
		"k8s.io/client-go/rest.(*Request).Do", "sigs.k8s.io/controller-runtime/pkg/client.(*subResourceClient).Update",
		"example.com/widgets/controllers.(*WidgetReconciler).Reconcile",
		controller + ".Reconcile", controller + ".reconcileHandler", controller + ".processNextWorkItem",
	} {
		function := &profile.Function{ID: uint64(i + 1), Name: name, Filename: "/src/controller.go"}
		location := &profile.Location{ID: function.ID, Line: []profile.Line{{Function: function, Line: 40}}}
		p.Function, p.Location, sample.Location = append(p.Function, function), append(p.Location, location), append(sample.Location, location)
	}
	p.Sample = []*profile.Sample{sample}
	var b bytes.Buffer
	_ = p.Write(&b) // A buffer takes everything.
	return b.Bytes()
}
