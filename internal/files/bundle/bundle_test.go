package bundle

import (
	"archive/zip"
	"bytes"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

var records = []*churnv1.Record{
	{Cluster: "a", Signal: &churnv1.Record_Metrics{Metrics: &churnv1.Metrics{Series: []*churnv1.Metrics_Series{
		{Name: "m", Labels: map[string]string{"a": "1", "b": "2", "c": "3", "d": "4"}},
	}}}},
	{TimeUnixNano: 7, Signal: &churnv1.Record_Gap{Gap: &churnv1.Gap{Reason: "lost"}}},
}

func write(t testing.TB) []byte {
	var buf bytes.Buffer
	w := NewWriter(&buf, Manifest{Tool: "test", Masked: true})
	for _, r := range records {
		if err := w.Add(r); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return buf.Bytes()
}

func member(t testing.TB, name string) []byte {
	data := write(t)
	z, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err == nil {
		data, err = fs.ReadFile(z, name)
	}
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func read(stream []byte) (got []*churnv1.Record, _ error) {
	for r, err := range Records(bytes.NewReader(stream)) {
		if err != nil {
			return got, err
		}
		got = append(got, r)
	}
	return got, nil
}

func equal(a, b *churnv1.Record) bool { return proto.Equal(a, b) }

func TestRoundTrip(t *testing.T) {
	if got, err := read(member(t, recordsName)); err != nil || !slices.EqualFunc(got, records, equal) {
		t.Errorf("got %v, %v", got, err)
	}
	if m, ok, err := ParseManifest(member(t, manifestName)); !ok || err != nil || m != (Manifest{Format, Version, "test", true, false}) {
		t.Errorf("got %+v, %v, %v", m, ok, err)
	}
	for first, i := write(t), 0; i < 10; i++ {
		if !bytes.Equal(first, write(t)) {
			t.Fatal("the same records gave other bytes")
		}
	}
}

func TestDamageIsNoticedAndNeverPassedOn(t *testing.T) {
	stream := member(t, recordsName)
	for i := range stream {
		if got, err := read(stream[:i]); !errors.Is(err, ErrCut) || !slices.EqualFunc(got, records[:len(got)], equal) {
			t.Errorf("cut at %d: %v, %v", i, got, err)
		}
		flipped := bytes.Clone(stream)
		flipped[i] ^= 0x44
		if got, err := read(flipped); err == nil || !slices.EqualFunc(got, records[:len(got)], equal) {
			t.Errorf("flip at %d: %v, %v", i, got, err)
		}
	}
}

func TestANewerVersionIsRefusedByName(t *testing.T) {
	_, _, manifestErr := ParseManifest([]byte(`{"format":"churnctl.bundle","tool":{},"version":2}`))
	_, recordsErr := read([]byte(Magic + "2\n"))
	for _, err := range []error{manifestErr, recordsErr} {
		if !errors.Is(err, ErrNewer) || !strings.Contains(err.Error(), "version 2") {
			t.Errorf("got %v", err)
		}
	}
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, fs.ErrInvalid }

func TestAFailedWriteIsReported(t *testing.T) {
	w := NewWriter(fullDisk{}, Manifest{})
	if err := errors.Join(w.Add(records[0]), w.Close()); !errors.Is(err, fs.ErrInvalid) {
		t.Errorf("got %v", err)
	}
}

func FuzzRecords(f *testing.F) {
	f.Add(member(f, recordsName))
	f.Fuzz(func(t *testing.T, stream []byte) {
		if _, err := read(stream); err != nil && !errors.Is(err, ErrCut) && !errors.Is(err, ErrDamaged) && !errors.Is(err, ErrNewer) {
			t.Errorf("got %v", err)
		}
	})
}
