package phrase

import (
	"slices"
	"testing"

	"github.com/churnctl/churnctl/internal/report"
)

func TestFiguresNeverRoundToNothing(t *testing.T) {
	for _, c := range [][2]string{
		{CoreCount(0.504), "0.50"},
		{CoreCount(0.004), "0.004"},
		{CoreCount(0.0001), "<0.001"},
		{CoreCount(0), "0"},
		{Delta(-0.25), "-0.25"},
		{Delta(0.004), "+0.004"},
		{Delta(-0.0001), "0"},
		{Rate(9.97), "10"},
		{Rate(7), "7.0"},
		{Rate(0.03), "0.03"},
		{Rate(0.001), "<0.01"},
		{Percent(0.025), "2.5%"},
		{Percent(0.0999), "10%"},
		{Seconds(0.0004), "0.4 ms"},
		{Seconds(0.9999), "1.0 s"},
		{Seconds(600), "10 min"},
		{Seconds(86400), "24 h"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func TestTriggerCountsObjectsThatAreNotListed(t *testing.T) {
	f := report.Finding{Objects: []report.Object{{Kind: "Widget", Name: "a"}, {}}, MoreObjects: 5}
	if got, want := Trigger(f), "Widget a and 6 more"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestDiff(t *testing.T) {
	for _, c := range []struct {
		before, after string
		want          []string
	}{
		{`[{"a": 1},2,3]`, `[2,3,{"a": 1}]`, []string{`-{"a":1}`, " 2", " 3", `+{"a":1}`}},
		{``, `"x"`, []string{`+"x"`}},
		{`"a\nb"`, `"a\nc"`, []string{" a", "-b", "+c"}},
		{`{"k":1}`, `{"k":2}`, []string{" {", `-  "k": 1`, `+  "k": 2`, " }"}},
		{`[1, cut`, `@@ not JSON`, []string{"-[1, cut", "+@@ not JSON"}},
		{`same`, `same`, []string{" same"}},
	} {
		if got := Diff(report.Change{Before: c.before, After: c.after}); !slices.Equal(got, c.want) {
			t.Errorf("Diff(%s, %s) = %q, want %q", c.before, c.after, got, c.want)
		}
	}
}
