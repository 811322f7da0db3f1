package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/churnctl/churnctl/bench/internal/proc"
	"github.com/churnctl/churnctl/bench/internal/synth"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/storage/fleet/fleettest"
)

func init() {
	register(row{"fleet-ingest", 300, fleetIngest})
	register(row{"fleet-size", 301, fleetSize})
	register(row{"fleet-day", 302, fleetDay})
}

const fleetClusters = 10

// startFleet runs SeaweedFS and PostgreSQL until the row ends, and returns the flags that name an empty store on them.
func (e *env) startFleet() (*fleettest.Servers, []string, error) {
	servers, err := fleettest.New()
	if err != nil {
		return nil, nil, err
	}
	e.onCleanup(servers.Close)
	for _, variable := range servers.Env() {
		key, value, _ := strings.Cut(variable, "=")
		if err := os.Setenv(key, value); err != nil {
			return nil, nil, err
		}
	}
	return servers, []string{"--bucket", servers.Bucket, "--database", servers.Database}, nil
}

// play sends the batches of a period for each of some clusters, none before its time, and waits until all are durable.
func (s *server) play(ctx context.Context, clusters int, start time.Time, length time.Duration) error {
	group, ctx := errgroup.WithContext(ctx)
	batches := int(length / synth.BatchPeriod)
	for c := range clusters {
		cluster := synth.NewCluster(c, start)
		stream, err := churnv1.NewIngestServiceClient(s.conn).Ingest(ctx)
		if err != nil {
			return err
		}
		group.Go(func() error {
			for i := 0; i < batches && ctx.Err() == nil; i++ {
				at, records := cluster.Batch(i)
				time.Sleep(time.Until(at))
				// If Send fails, Recv tells why.
				_ = stream.Send(&churnv1.IngestRequest{Sender: cluster.Name, Sequence: uint64(i + 1), Records: records})
			}
			return nil
		})
		group.Go(func() error {
			for {
				if ack, err := stream.Recv(); err != nil || ack.GetSequence() == uint64(batches) {
					return err
				}
			}
		})
	}
	return group.Wait()
}

// fleetIngest has clusters catch up on a backlog, on a replica and on a server with a file.
func fleetIngest(ctx context.Context, e *env) ([]result, error) {
	length := scale(e, 5*time.Minute, time.Minute)
	batches := fleetClusters * int(length/synth.BatchPeriod)
	take := func(s *server, err error) (string, float64, error) {
		if err != nil {
			return "", 0, err
		}
		defer s.Stop()
		before, err := s.Usage()
		if err != nil {
			return "", 0, err
		}
		start := time.Now().Add(-time.Hour)
		if err := s.play(ctx, fleetClusters, start, length); err != nil {
			return "", 0, err
		}
		after, err := s.Usage()
		if err == nil {
			err = s.holds(ctx, start, fleetClusters*synth.ChangesPerSecond*int(length.Seconds()), isChange)
		}
		perCore := float64(batches) / (after.CPU - before.CPU).Seconds()
		return fmt.Sprintf("%.0f, %s; %d in %s", perCore, mebibytes(after.PeakBytes), batches, seconds(after.Wall-before.Wall)), perCore, err
	}
	_, store, err := e.startFleet()
	if err != nil {
		return nil, err
	}
	got, perCore, err := take(e.serve(ctx, append(store, "--analysis-period", "0")...))
	if err != nil {
		return nil, err
	}
	beside, _, err := take(e.startServer(ctx, "--analysis-period", "0"))
	return []result{{measure: "A replica's durable ingest", target: "1,000 batches a second a core", met: perCore >= 1000, got: got, beside: "bbolt: " + beside}}, err
}

// fleetSize copies an hour of a cluster from a file, which gives the segments that compaction ends with.
func fleetSize(ctx context.Context, e *env) ([]result, error) {
	file, err := e.startServer(ctx, "--analysis-period", "0")
	if err != nil {
		return nil, err
	}
	agent, err := file.newSender(ctx, "agent")
	cluster := synth.NewCluster(0, time.Now().Truncate(time.Hour).Add(-2*time.Hour))
	var records []*churnv1.Record
	for i := 0; i < int(time.Hour/synth.BatchPeriod) && err == nil; i++ {
		_, more := cluster.Batch(i)
		if records = append(records, more...); (i+1)%40 == 0 {
			err, records = agent.send(records...), nil
		}
	}
	if err != nil {
		return nil, err
	}
	inFile, err := file.metric(ctx, "churn_store_used_bytes")
	if file.Stop(); err != nil {
		return nil, err
	}
	servers, store, err := e.startFleet()
	if err != nil {
		return nil, err
	}
	if _, _, err := e.measure(ctx, append([]string{e.binaries["./cmd/churn-server"], "copy", file.dir}, store...)...); err != nil {
		return nil, err
	}
	inBucket, err := ask(ctx, servers, `select sum(bytes) from segments`)
	return []result{{
		measure: "A cluster-day in the bucket", target: "no more than in bbolt", met: inBucket <= inFile,
		got: mebibytes(int64(24 * inBucket)), beside: "bbolt: " + mebibytes(int64(24*inFile)),
	}}, err
}

// fleetDay runs a replica with its defaults in real time, and scales what it uses once its window of analysis is full.
func fleetDay(ctx context.Context, e *env) ([]result, error) {
	warmUp, length := scale(e, 10*time.Minute, time.Minute), scale(e, 5*time.Minute, time.Minute)
	servers, store, err := e.startFleet()
	if err != nil {
		return nil, err
	}
	s, err := e.serve(ctx, store...)
	if err != nil {
		return nil, err
	}
	type figures struct {
		proc.Usage
		puts, gets, written, read, derived, commits, wal float64
	}
	var at [2]figures
	start := time.Now()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return s.play(ctx, fleetClusters, start, warmUp+length) })
	group.Go(func() (err error) {
		for i, moment := range []time.Duration{warmUp, warmUp + length} {
			select {
			case <-time.After(time.Until(start.Add(moment))):
			case <-ctx.Done():
				return ctx.Err()
			}
			f := &at[i]
			if f.Usage, err = s.Usage(); err != nil {
				return err
			}
			for name, into := range map[string]*float64{
				`churn_bucket_requests_total{code="200",method="PUT"}`: &f.puts, `churn_bucket_bytes_total{method="PUT"}`: &f.written,
				`churn_bucket_requests_total{code="206",method="GET"}`: &f.gets, `churn_bucket_bytes_total{method="GET"}`: &f.read,
			} {
				if *into, err = s.metric(ctx, name); err != nil {
					return err
				}
			}
			for sql, into := range map[string]*float64{
				`select coalesce(sum(pg_column_size(derived.*)), 0) from derived`: &f.derived,
				`select sum(xact_commit) from pg_stat_database`:                   &f.commits,
				`select pg_current_wal_lsn() - '0/0'`:                             &f.wal,
			} {
				if *into, err = ask(ctx, servers, sql); err != nil {
					return err
				}
			}
		}
		return nil
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	a, b := at[0], at[1]
	elapsed := (b.Wall - a.Wall).Seconds()
	perDay := 86400 / elapsed
	each := func(grown float64) float64 { return grown * perDay / fleetClusters }
	cores := (b.CPU - a.CPU).Seconds() / elapsed
	puts := (b.puts - a.puts) * perDay
	return []result{{
		measure: fmt.Sprintf("A replica with %d clusters", fleetClusters), target: "0.2 core, 300,000 PUTs a day", met: cores <= 0.2 && puts <= 300_000,
		got:    fmt.Sprintf("%.3f core, %.0f PUTs", cores, puts),
		beside: fmt.Sprintf("%s, %.0f transactions a second", mebibytes(b.PeakBytes), (b.commits-a.commits)/elapsed),
	}, {
		measure: "A cluster-day", target: "250,000 GETs", met: each(b.gets-a.gets) <= 250_000,
		got: fmt.Sprintf("%.0f", each(b.gets-a.gets)),
		beside: fmt.Sprintf("%s written, %s read; in PostgreSQL, %s of summaries and %s of log",
			mebibytes(int64(each(b.written-a.written))), mebibytes(int64(each(b.read-a.read))), mebibytes(int64(each(b.derived-a.derived))), mebibytes(int64(each(b.wal-a.wal)))),
	}}, nil
}

func ask(ctx context.Context, servers *fleettest.Servers, sql string) (value float64, err error) {
	conn, err := pgx.Connect(ctx, servers.Database)
	if err != nil {
		return 0, err
	}
	defer conn.Close(ctx)
	err = conn.QueryRow(ctx, sql).Scan(&value)
	return value, err
}

// metric returns the value of one of the server's series.
func (s *server) metric(ctx context.Context, series string) (value float64, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+s.address+"/metrics", nil)
	if err != nil {
		return 0, err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return 0, err
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(text), "\n"+series+" ")
	if _, err := fmt.Sscan(rest, &value); err != nil {
		return 0, fmt.Errorf("read the metric %s: %w", series, err)
	}
	return value, nil
}
