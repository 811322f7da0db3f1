package compat

import (
	"bytes"
	"encoding/json"
	"os"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/churnctl/churnctl/internal/testutil/pproftest"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// firstSignals is how many signals the first release had.
const firstSignals = 10

// Save writes what a fixture must give, as JSON with one message a line.
func Save[M proto.Message](t *testing.T, path string, messages []M) {
	t.Helper()
	var lines bytes.Buffer
	for _, m := range messages {
		data, err := protojson.Marshal(m)
		check(t, err)
		check(t, json.Compact(&lines, data))
		lines.WriteByte('\n')
	}
	check(t, os.WriteFile(path, lines.Bytes(), 0o600))
}

// Load reads what Save wrote.
func Load[M proto.Message](t *testing.T, path string) (messages []M) {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	for line := range bytes.Lines(data) {
		var zero M
		m := zero.ProtoReflect().New().Interface().(M)
		check(t, protojson.Unmarshal(line, m))
		messages = append(messages, m)
	}
	if len(messages) == 0 {
		t.Fatalf("%s is empty", path)
	}
	return messages
}

// Want fails unless got is what Save wrote, in that order.
func Want[M proto.Message](t *testing.T, path string, got []M) {
	t.Helper()
	if diff := cmp.Diff(Load[M](t, path), got, protocmp.Transform()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", path, diff)
	}
}

// WantRecords fails unless got is what Save wrote, in any order, and has every
// signal. Profiles are compared as google/pprof reads them.
func WantRecords(t *testing.T, path string, got []*churnv1.Record) {
	t.Helper()
	if diff := cmp.Diff(spell(Load[*churnv1.Record](t, path)), spell(got)); diff != "" {
		t.Errorf("%s (-want +got):\n%s", path, diff)
	}
	for i := range firstSignals {
		signal := signals().Get(i)
		if !slices.ContainsFunc(got, func(r *churnv1.Record) bool { return r.ProtoReflect().Has(signal) }) {
			t.Errorf("no record has the signal %s", signal.Name())
		}
	}
}

func spell(records []*churnv1.Record) (texts [][]string) {
	for _, r := range records {
		samples, err := pproftest.Describe(r.GetProfile().GetPprof())
		if err == nil {
			r = proto.CloneOf(r)
			r.GetProfile().Pprof = nil
		}
		texts = append(texts, append([]string{r.String()}, samples...))
	}
	slices.SortFunc(texts, slices.Compare)
	return texts
}
