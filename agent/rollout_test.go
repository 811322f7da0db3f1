package agent

import (
	"context"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/churnctl/churnctl/internal/client"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/server"
)

// background runs something until the returned function is called, or the test ends.
func background(t *testing.T, run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		check(t, <-done)
	})
	t.Cleanup(stop)
	return stop
}

func TestOnlyARolloutWithoutTheServerLeavesAGap(t *testing.T) {
	t.Parallel()
	const ns = "rollout"
	pod := deploy(t, onNode("node-1", operator(ns, "shop", "--leader-elect")))[0]
	data, s := t.TempDir(), store{address: net.JoinHostPort(lab.NewIP(), "7443")}
	s.conn = must(client.Dial(client.Options{Address: s.address, Insecure: true}))(t)
	defer s.conn.Close()
	serve := func() (stop func()) {
		options := server.Options{DataDir: data, Listener: must(net.Listen("tcp", s.address))(t), Insecure: true}
		return background(t, func(ctx context.Context) error { return server.Run(ctx, options) })
	}
	// Each agent has a new spool, as each pod has.
	replaceAgent := func() (stop func()) {
		cmd := Command()
		cmd.SetErr(t.Output())
		cmd.SetArgs([]string{
			"--kubeconfig", lab.Kubeconfig(), "--server", s.address, "--insecure", "--node", "node-1", "--roles", "scrape",
			"--namespaces", ns, "--spool-dir", t.TempDir(), "--metrics-interval", "200ms", "--discovery-interval", "300ms",
		})
		return background(t, cmd.ExecuteContext)
	}
	statuses := func() records {
		return s.records(t).of(pod).where(func(r *churnv1.Record) bool { return r.GetStatus() != nil })
	}
	awaitMore := func() {
		before := len(statuses())
		eventually(t, "records", func() bool { return len(statuses()) > before })
	}

	stopServer, stopAgent := serve(), replaceAgent()
	awaitMore()
	stopAgent()
	stopAgent = replaceAgent()
	awaitMore()
	outage := statuses()[len(statuses())-1].GetTimeUnixNano()
	stopServer()
	time.Sleep(time.Second) // The agent spools meanwhile.
	stopAgent()
	replaceAgent()
	serve()

	var gaps records
	eventually(t, "the gap", func() bool {
		var all records
		// The connection may not have found the new server yet.
		_ = client.Query(t.Context(), s.conn, &churnv1.QueryRequest{}, func(r *churnv1.Record) error {
			all = append(all, r)
			return nil
		})
		gaps = all.where(func(r *churnv1.Record) bool { return r.GetGap().GetStage() == churnv1.Gap_STAGE_SPOOL })
		return len(gaps) > 0
	})
	if len(gaps.of(pod)) != 1 || gaps[0].GetTimeUnixNano() < outage {
		t.Errorf("want one gap of the pod from %d on, got %v", outage, gaps)
	}
}
