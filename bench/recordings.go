package main

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
)

var errNoRecordings = errors.New("it needs recordings of real operators, which are not in the repository; name their folder with -recordings")

// recorded lists the recordings that match a pattern.
func (e *env) recorded(pattern string) ([]string, error) {
	paths, err := filepath.Glob(filepath.Join(e.recordings, pattern))
	if err == nil && len(paths) == 0 {
		err = errNoRecordings
	}
	return paths, err
}

// series returns 100 gzipped CPU profiles of a looping operator.
func (e *env) series() (profiles [][]byte, err error) {
	paths, err := e.recorded("series/olm/*.pb.gz")
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		profiles = append(profiles, data)
	}
	return profiles, err
}

// day lays the series out as one pod's files, one a minute, ending a minute
// ago. It returns the folder and the files. Only each profile's time changes.
func (e *env) day() (dir string, paths []string, err error) {
	series, err := e.series()
	if err != nil {
		return "", nil, err
	}
	for i := range series {
		if series[i], err = gunzip(series[i]); err != nil {
			return "", nil, err
		}
	}
	if dir, err = e.tempDir("day"); err != nil {
		return "", nil, err
	}
	pod := filepath.Join(dir, "olm-operator-777f7658b5-mkxq8")
	if err := os.Mkdir(pod, 0o700); err != nil {
		return "", nil, err
	}
	count := scale(e, 1440, 150)
	first := time.Now().Add(-time.Duration(count) * time.Minute).Truncate(time.Second).UTC()
	var file bytes.Buffer
	w, _ := gzip.NewWriterLevel(&file, gzip.BestSpeed) // The level is valid, and the one that Go's profiler uses.
	for i := range count {
		at := first.Add(time.Duration(i) * time.Minute)
		file.Reset()
		w.Reset(&file)
		_, err := w.Write(withTime(series[i%len(series)], at))
		paths = append(paths, filepath.Join(pod, at.Format("cpu-20060102T150405Z.pb.gz")))
		if err := errors.Join(err, w.Close(), os.WriteFile(paths[i], file.Bytes(), 0o600)); err != nil {
			return "", nil, err
		}
	}
	return dir, paths, nil
}

func withTime(profile []byte, at time.Time) []byte {
	const timeField = 9
	field := protowire.AppendVarint(protowire.AppendTag(nil, timeField, protowire.VarintType), uint64(at.UnixNano()))
	for offset := 0; ; {
		number, _, n := protowire.ConsumeField(profile[offset:])
		if n < 0 {
			return slices.Concat(profile, field)
		}
		if number == timeField {
			return slices.Concat(profile[:offset], field, profile[offset+n:])
		}
		offset += n
	}
}

func gunzip(data []byte) ([]byte, error) {
	r, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("read a recording: %w", err)
	}
	return io.ReadAll(r)
}
