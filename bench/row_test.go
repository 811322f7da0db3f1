package main

import (
	"errors"
	"strings"
	"testing"
)

func TestRowsArePickedByName(t *testing.T) {
	picked, err := pick([]string{"soak", "size"}, []string{"size-changes"})
	if err != nil || len(picked) != 2 || picked[0].name != "size-profiles" || picked[1].name != "soak" {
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
