package main

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/churnctl/churnctl/internal/extract/metrics"
	"github.com/churnctl/churnctl/internal/extract/stacks"
	"github.com/churnctl/churnctl/internal/files"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

func TestRowsArePickedByName(t *testing.T) {
	picked, err := pick([]string{"soak", "size"}, []string{"size-changes", "recorded"})
	if err != nil || len(picked) != 2 || picked[0].name != "size-profiles-made" || picked[1].name != "soak" {
		t.Errorf("got %v, %v", picked, err)
	}
	if _, err := pick([]string{"siz"}, nil); err == nil || !strings.Contains(err.Error(), "size-profiles") {
		t.Errorf("got %v for a name of no row", err)
	}
}

func TestAMissOrAFailureFailsTheRun(t *testing.T) {
	for _, c := range []struct {
		results  []result
		err      error
		text     string
		succeeds bool
	}{
		{[]result{{met: true}}, nil, "| yes", true},
		{[]result{{}}, nil, "| NO", false},
		{nil, errors.New("broken"), "FAILED: broken", false},
		{nil, errNoRecordings, "did not run", true},
	} {
		table := newTable(false)
		table.add("row", c.results, c.err)
		var out strings.Builder
		table.print(&out)
		if !strings.Contains(out.String(), c.text) || (table.verdict() == nil) != c.succeeds {
			t.Errorf("want %q and succeeds=%t, got %v after\n%s", c.text, c.succeeds, table.verdict(), &out)
		}
	}
}

func TestAFreshCloneHasEveryInputButTheRecordings(t *testing.T) {
	t.Chdir("..")
	e := &env{dir: t.TempDir(), recordings: t.TempDir()}
	if _, err := readRecordings(e); !errors.Is(err, errNoRecordings) {
		t.Errorf("an empty folder of recordings gives %v", err)
	}
	in, err := makeInputs(e)
	if err != nil {
		t.Fatal(err)
	}
	for _, profile := range slices.Concat(in.series[:1], in.quiet.cpu, in.quiet.goroutines) {
		if p, err := stacks.NewTable().AddProfile(profile); err != nil || len(p.Samples) == 0 {
			t.Errorf("a profile has no samples: %v", err)
		}
	}
	if page, err := metrics.Parse(bytes.NewReader(in.quiet.metrics)); err != nil || len(page.GetSeries()) == 0 {
		t.Errorf("the metrics have no series: %v", err)
	}
	if err := files.Read(t.Context(), in.incidents, nil, func(*churnv1.Record) error { return nil }); err != nil {
		t.Error(err)
	}
}
