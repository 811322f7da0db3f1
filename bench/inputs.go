package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/churnctl/churnctl/bench/internal/synth"
)

// inputs are the signals of operators, for the rows whose figures depend on what those are like.
type inputs struct {
	// series is 100 gzipped CPU profiles of a looping operator.
	series [][]byte
	// watch has the events of an object whose list is reordered all the time, and loopingKind is its kind.
	watch       []byte
	loopingKind string
	// incidents are paths to analyse.
	incidents []string
	quiet     quietOperator
}

// quietOperator holds the replies of an operator that has nothing to do.
type quietOperator struct {
	cpu, goroutines [][]byte
	metrics         []byte
}

// These end the names of the rows that take inputs.
const (
	madeInputs     = "made"
	recordedInputs = "recorded"
)

// registerOnInputs adds a row that runs on the inputs that the benchmark makes, and again on the recordings.
func registerOnInputs(name string, order int, run func(context.Context, *env, *inputs) ([]result, error)) {
	for source, load := range map[string]func(*env) (*inputs, error){madeInputs: makeInputs, recordedInputs: readRecordings} {
		register(row{name + "-" + source, order, func(ctx context.Context, e *env) ([]result, error) {
			in, err := load(e)
			if err != nil {
				return nil, err
			}
			return run(ctx, e, in)
		}})
	}
}

func makeInputs(e *env) (*inputs, error) {
	dir, err := e.tempDir("inputs")
	if err != nil {
		return nil, err
	}
	in, operator := &inputs{loopingKind: "Widget"}, synth.NewOperator()
	for range 100 {
		in.series = append(in.series, gzipped(operator.CPU(600)))
	}
	for range 4 {
		in.quiet.cpu = append(in.quiet.cpu, gzipped(operator.CPU(3)))
		in.quiet.goroutines = append(in.quiet.goroutines, gzipped(operator.Goroutines()))
	}
	in.quiet.metrics = synth.MetricsPage(10, time.Hour, 0)

	watch, join, installs := filepath.Join(dir, "watch"), filepath.Join(dir, "join"), filepath.Join(dir, "installs")
	in.incidents = []string{"examples/unstable-order.churn", watch, join, installs}
	if err := errors.Join(synth.WriteWatch(watch, 281, 750, 60), synth.WriteJoin(join, 2000), synth.WriteInstalls(installs, 2)); err != nil {
		return nil, err
	}
	in.watch, err = os.ReadFile(watch)
	return in, err
}

var errNoRecordings = errors.New("recordings of real operators are not in the repository; name their folder with -recordings")

func readRecordings(e *env) (*inputs, error) {
	if _, err := os.Stat(filepath.Join(e.recordings, "series")); err != nil {
		return nil, errNoRecordings
	}
	var errs []error
	find := func(pattern string) []string {
		paths, err := filepath.Glob(filepath.Join(e.recordings, pattern))
		if len(paths) == 0 {
			errs = append(errs, err, fmt.Errorf("%s has no %s", e.recordings, pattern))
		}
		return paths
	}
	read := func(pattern string) (files [][]byte) {
		for _, path := range find(pattern) {
			data, err := os.ReadFile(path)
			files, errs = append(files, data), append(errs, err)
		}
		return files
	}
	const quiet = "incidents/operator-controller-quiet/capture/*/"
	in := &inputs{
		series: read("series/olm/*.pb.gz"), loopingKind: "Operator", incidents: find("incidents/*/capture"),
		quiet: quietOperator{cpu: read(quiet + "cpu-*"), goroutines: read(quiet + "goroutine-*")},
	}
	watches, pages := read("incidents/olm-status-order/capture/watch.jsonl.gz"), read(quiet+"metrics-*")
	err := errors.Join(errs...)
	if err == nil {
		in.watch, err = gunzip(watches[0])
	}
	if err == nil {
		in.quiet.metrics, err = gunzip(pages[0])
	}
	return in, err
}

// gzipped compresses as Go's profiler does.
func gzipped(data []byte) []byte {
	var b bytes.Buffer
	// The level is valid, and a buffer takes every write.
	w, _ := gzip.NewWriterLevel(&b, gzip.BestSpeed)
	_, _ = w.Write(data)
	_ = w.Close()
	return b.Bytes()
}

func gunzip(data []byte) ([]byte, error) {
	r, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("read a recording: %w", err)
	}
	return io.ReadAll(r)
}
