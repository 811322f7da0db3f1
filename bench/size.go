package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"time"

	"github.com/churnctl/churnctl/bench/internal/proc"
	"github.com/churnctl/churnctl/bench/internal/synth"
	"github.com/churnctl/churnctl/internal/client"
	"github.com/churnctl/churnctl/internal/extract/objdiff"
	"github.com/churnctl/churnctl/internal/extract/redact"
	"github.com/churnctl/churnctl/internal/testutil/pproftest"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/storage/bolt"
)

func init() {
	registerOnInputs("size-profiles", 10, sizeOfProfiles)
	registerOnInputs("size-changes", 11, sizeOfChanges)
}

// stored sends batches to a new server, and returns its database's disk blocks while it runs.
func stored(ctx context.Context, e *env, batches [][]*churnv1.Record) (*server, int64, error) {
	// An incident's evidence would be counted too.
	s, err := e.startServer(ctx, "--analysis-period", "0")
	if err != nil {
		return nil, 0, err
	}
	agent, err := s.newSender(ctx, "agent")
	if err != nil {
		return nil, 0, err
	}
	for _, batch := range batches {
		if err := agent.send(batch...); err != nil {
			return nil, 0, err
		}
	}
	size, err := proc.DiskBytes(filepath.Join(s.dir, bolt.FileName))
	return s, size, err
}

func sizeResult(measure string, size, source, share int64, of string) []result {
	return []result{{
		measure: measure, target: fmt.Sprintf("1/%d of their %s", share, of), met: size*share <= source,
		got: fmt.Sprintf("%s, 1/%.1f", kibibytes(size), float64(source)/float64(size)), beside: of + ": " + kibibytes(source),
	}}
}

func sizeOfProfiles(ctx context.Context, e *env, in *inputs) ([]result, error) {
	series := in.series
	var batches [][]*churnv1.Record
	var source int64
	sent := map[int64][]byte{}
	for i, data := range series {
		at := time.Now().Add(time.Duration(i-len(series)) * time.Minute)
		batches = append(batches, []*churnv1.Record{synth.CPURecord(synth.Target(0, 0), at, data)})
		source, sent[at.UnixNano()] = source+int64(len(data)), data
	}
	s, size, err := stored(ctx, e, batches)
	if err != nil {
		return nil, err
	}
	err = client.Query(ctx, s.conn, &churnv1.QueryRequest{SinceUnixNano: batches[0][0].GetTimeUnixNano()}, func(r *churnv1.Record) error {
		defer delete(sent, r.GetTimeUnixNano())
		return pproftest.Same(sent[r.GetTimeUnixNano()], r.GetProfile().GetPprof())
	})
	if err == nil && len(sent) > 0 {
		err = fmt.Errorf("%d profiles did not come back", len(sent))
	}
	return sizeResult(fmt.Sprintf("Database for %d profiles", len(series)), size, source, 8, ".pb.gz files"), err
}

func sizeOfChanges(ctx context.Context, e *env, in *inputs) ([]result, error) {
	since := time.Now().Add(-time.Hour)
	tracker := objdiff.NewTracker(redact.Random(), 64<<20)
	var batches [][]*churnv1.Record
	var first time.Time
	var source int64
	count := 0
	for line := range bytes.Lines(in.watch) {
		var event struct {
			Time   time.Time
			Object json.RawMessage
		}
		if err := json.Unmarshal(line, &event); err != nil {
			return nil, err
		}
		change, err := tracker.Observe(objdiff.Event{Type: churnv1.Change_TYPE_MODIFIED, JSON: string(event.Object)})
		if err != nil {
			return nil, err
		}
		if change.GetObject().GetKind() != in.loopingKind {
			continue
		}
		if first.IsZero() {
			first = event.Time
		}
		// An agent sends a batch a second.
		offset := event.Time.Sub(first)
		for len(batches) <= int(offset.Seconds()) {
			batches = append(batches, nil)
		}
		last := &batches[len(batches)-1]
		*last = append(*last, &churnv1.Record{TimeUnixNano: since.Add(offset).UnixNano(), Signal: &churnv1.Record_Change{Change: change}})
		source, count = source+int64(len(event.Object)), count+1
	}
	s, size, err := stored(ctx, e, batches)
	if err != nil {
		return nil, err
	}
	return sizeResult(fmt.Sprintf("Database for %d changes", count), size, source, 100, "JSON"), s.holds(ctx, since, count, isChange)
}
