package server

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/grpc/codes"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	reflectionv1 "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/protobuf/proto"

	"github.com/churnctl/churnctl/internal/client"
	"github.com/churnctl/churnctl/internal/client/protocol"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/storage/bolt"
)

func TestAcknowledgedBatchesAreStoredOnceAcrossRestarts(t *testing.T) {
	dir, now := t.TempDir(), time.Now()
	for _, sequences := range [][]uint64{{1, 2, 2}, {2, 3}} {
		s := start(t, config{DataDir: dir, Insecure: true})
		stream := must(churnv1.NewIngestServiceClient(s.dial("")).Ingest(t.Context()))
		for _, n := range sequences {
			check(stream.Send(&churnv1.IngestRequest{Sender: "spool", Sequence: n, Records: []*churnv1.Record{change(now, "shop", fmt.Sprint(n))}}))
			if ack := must(stream.Recv()).GetSequence(); ack != n {
				t.Fatalf("batch %d was acknowledged as %d", n, ack)
			}
		}
		s.stop()
		_, err := stream.Recv()
		wantRefusal(t, err, codes.Unavailable, "stopping")
	}
	check(bolt.Check(dir))
	var names []string
	for _, r := range must(query(start(t, config{DataDir: dir, Insecure: true}).dial(""), nil)) {
		names = append(names, r.GetChange().GetObject().GetName())
	}
	if slices.Sort(names); !slices.Equal(names, []string{"1", "2", "3"}) {
		t.Errorf("stored %v", names)
	}
}

func TestAnswersAreChunkedAndALargeRecordTravelsAlone(t *testing.T) {
	conn := start(t, config{Insecure: true}).dial("")
	sent := map[string]*churnv1.Record{}
	var records []*churnv1.Record
	for i := range 30 {
		size := 400 << 10
		if i == 7 {
			size = 6 << 20 // over gRPC's default cap
		}
		records = append(records, bulky(fmt.Sprint(i), size))
		sent[fmt.Sprint(i)] = records[i]
	}
	check(upload(conn, records...))
	stream := must(churnv1.NewQueryServiceClient(conn).Query(t.Context(), nil))
	for {
		part, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			break
		}
		check(err)
		if size := proto.Size(part); size > protocol.ChunkBytes && len(part.GetRecords()) > 1 {
			t.Errorf("%d records came in a message of %d bytes", len(part.GetRecords()), size)
		}
		for _, r := range part.GetRecords() {
			name := r.GetObject().GetRef().GetName()
			if !proto.Equal(r, sent[name]) {
				t.Errorf("record %s was changed or repeated", name)
			}
			delete(sent, name)
		}
	}
	if len(sent) > 0 {
		t.Errorf("%d records are missing", len(sent))
	}
}

func TestStopOutwaitsNoOneAndLeavesNothingRunning(t *testing.T) {
	before := goleak.IgnoreCurrent()
	s := start(t, config{Insecure: true, AnalysisPeriod: time.Hour, AnalysisWindow: time.Hour, grace: 100 * time.Millisecond})
	conn := s.dial("")
	watch := must(healthv1.NewHealthClient(conn).Watch(t.Context(), nil))
	if got := must(watch.Recv()).GetStatus(); got != healthv1.HealthCheckResponse_SERVING {
		t.Errorf("health is %s", got)
	}
	silent := must(net.Dial("tcp", s.address))
	defer silent.Close()
	s.stop() // the health stream never ends by itself
	conn.Close()
	goleak.VerifyNone(t, before)
}

func TestReflectionListsTheServices(t *testing.T) {
	stream := must(reflectionv1.NewServerReflectionClient(start(t, config{Insecure: true}).dial("")).ServerReflectionInfo(t.Context()))
	check(stream.Send(&reflectionv1.ServerReflectionRequest{MessageRequest: &reflectionv1.ServerReflectionRequest_ListServices{}}))
	if got := must(stream.Recv()).String(); !strings.Contains(got, "churnctl.v1.QueryService") {
		t.Errorf("services: %s", got)
	}
}

func TestLimitsNameTheirFlags(t *testing.T) {
	now := time.Now()
	t.Run("message", func(t *testing.T) {
		conn := start(t, config{Insecure: true, MaxMessageBytes: 1 << 10}).dial("")
		wantRefusal(t, upload(conn, bulky("big", 2<<10)), codes.ResourceExhausted, "--max-message-size")
		check(upload(conn, bulky("small", 100)))
	})
	t.Run("span", func(t *testing.T) {
		conn := start(t, config{Insecure: true, MaxQuerySpan: day}).dial("")
		check(upload(conn, change(now, "shop", "new")))
		must(query(conn, nil))
		check(upload(conn, change(now.Add(-3*day), "shop", "old")))
		_, err := query(conn, nil)
		wantRefusal(t, err, codes.OutOfRange, "--max-query-span")
		if got := must(query(conn, &churnv1.QueryRequest{SinceUnixNano: now.Add(-time.Hour).UnixNano()})); len(got) != 1 {
			t.Errorf("the last hour has %d records", len(got))
		}
		_, err = query(conn, &churnv1.QueryRequest{SinceUnixNano: 2, UntilUnixNano: 1})
		wantRefusal(t, err, codes.InvalidArgument, "swap")
	})
	t.Run("rate", func(t *testing.T) {
		s := start(t, config{MaxRequestRate: 0.001, TokenFile: tokenFile(t, "eager read", "calm read")})
		eager := s.dial(token("eager"))
		must(query(eager, nil))
		_, err := query(eager, nil)
		wantRefusal(t, err, codes.ResourceExhausted, "--max-request-rate")
		if page := s.get("/", token("eager")); page.code != 429 {
			t.Errorf("the page answers %d", page.code)
		}
		must(query(s.dial(token("calm")), nil))
	})
	t.Run("batch without a sender", func(t *testing.T) {
		u := client.NewUploader(t.Context(), start(t, config{Insecure: true}).dial(""), "", false)
		check(u.Add(change(now, "shop", "a")))
		wantRefusal(t, u.Close(), codes.InvalidArgument, "sender")
	})
}

func TestTargetsAgentsAndImages(t *testing.T) {
	s, now := start(t, config{Insecure: true}), time.Now()
	conn := s.dial("")
	queries := churnv1.NewQueryServiceClient(conn)
	if got := must(queries.ListTargets(t.Context(), nil)); got.GetNodesUnknown() == "" {
		t.Error("with no agent, all nodes are said to have one")
	}
	refused := &churnv1.TargetStatus_Scrape{Signal: churnv1.TargetStatus_SIGNAL_CPU, Error: "403", Advice: "turn pprof on"}
	check(upload(conn, scraped(now, "shop", "shop:2", refused), scraped(now.Add(-time.Minute), "shop", "shop:1"), scraped(now, "bank", "bank:1")))
	for _, beat := range []*churnv1.HeartbeatRequest{
		{Agent: &churnv1.Agent{Name: "a", Node: "one", Scraping: true}},
		{Agent: &churnv1.Agent{Name: "b", Node: "two", Watching: true}, Nodes: []string{"one", "two", "three"}},
	} {
		must(churnv1.NewIngestServiceClient(conn).Heartbeat(t.Context(), beat))
	}
	got := must(queries.ListTargets(t.Context(), &churnv1.ListTargetsRequest{Workloads: []string{"Deployment/shop-operator"}}))
	if len(got.GetTargets()) != 1 || !proto.Equal(got.GetTargets()[0].GetStatus(), &churnv1.TargetStatus{Scrapes: []*churnv1.TargetStatus_Scrape{refused}}) {
		t.Errorf("targets: %v", got.GetTargets())
	}
	if len(got.GetAgents()) != 2 || !slices.Equal(got.GetNodesWithoutAgent(), []string{"three", "two"}) || got.GetNodesUnknown() != "" {
		t.Errorf("agents and nodes: %v", got)
	}
	metrics := s.get("/metrics", "").body
	for _, line := range []string{"churn_targets 2", "churn_targets_failing 1", "churn_agents_watching 1", "churn_nodes_without_agent 2", "churn_ingest_records_total 3"} {
		if !strings.Contains(metrics, "\n"+line+"\n") {
			t.Errorf("the metrics lack %q", line)
		}
	}

	s.stop()
	queries = churnv1.NewQueryServiceClient(start(t, s.config).dial(""))
	periods := must(queries.ListImages(t.Context(), &churnv1.ListImagesRequest{Namespace: "shop"})).GetPeriods()
	if len(periods) != 2 || periods[0].GetImage() != "shop:1" || periods[1].GetImage() != "shop:2" {
		t.Errorf("after a restart, the periods are %v", periods)
	}
}

func TestClientErrorsNameTheNextStep(t *testing.T) {
	secure, plain, gone := start(t, config{}), start(t, config{Insecure: true}), start(t, config{Insecure: true})
	gone.stop()
	for advice, o := range map[string]client.Options{
		"that the server is running": {Address: gone.address, Insecure: true},
		"pass --insecure":            {Address: plain.address},
		"drop --insecure":            {Address: secure.address, Insecure: true},
		"--server-ca-file":           {Address: secure.address},
		"--server-name":              {Address: secure.address, CAFile: secure.caFile, ServerName: "other.test"},
		"--server-token-file":        {Address: secure.address, CAFile: secure.caFile},
	} {
		conn := must(client.Dial(o))
		_, err := query(conn, nil)
		conn.Close()
		if err == nil || !strings.Contains(err.Error(), advice) || !strings.Contains(err.Error(), o.Address) || strings.Contains(err.Error(), "desc =") {
			t.Errorf("got %q, want a plain sentence with the address and %q", err, advice)
		}
	}
}

func TestAnImagePeriodIsOnDiskOnceItsBatchIsAcknowledged(t *testing.T) {
	s := start(t, config{Insecure: true})
	check(upload(s.dial(""), scraped(time.Now(), "shop", "shop:1")))
	// A copy of the running server's file is what a crash would leave.
	crashed := t.TempDir()
	check(os.CopyFS(crashed, os.DirFS(s.DataDir)))
	if got := start(t, config{DataDir: crashed, Insecure: true}).imagePeriods(); len(got) != 1 {
		t.Errorf("after a crash the periods are %v", got)
	}
}
