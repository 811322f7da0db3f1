package code

import (
	"strconv"
	"strings"
	"testing"

	"github.com/churnctl/churnctl/internal/extract/stacks"
)

func TestHelpers(t *testing.T) {
	// A frame is function:line, and one with an @ lies in a dependency.
	path := func(text string) (frames []stacks.Frame) {
		for _, field := range strings.Fields(text) {
			name, line, _ := strings.Cut(field, ":")
			f := stacks.Frame{Function: "example.com/op." + strings.TrimPrefix(name, "@"), File: "example.com/op/a.go"}
			if name[0] == '@' {
				f.File = "example.com/lib@v1.0.0/a.go"
			}
			f.Line, _ = strconv.Atoi(line)
			frames = append(frames, f)
		}
		return frames
	}
	for _, c := range []struct {
		path, other string
		want        int
	}{
		{"Reconcile:1 updateStatus:2", "", 0},
		{"Reconcile:1 CreateOrUpdateOrDelete:2 createOrUpdateObject:3", "", 2},
		{"Reconcile:1 applyAll:2 syncSecret:3", "", 0},
		{"Reconcile:1 publish:2 send:3", "Reconcile:9 publish:2 send:3", 2},
		{"Reconcile:1 publish:2", "Finalize:9 publish:2", 0},
		{"@worker:1 sync:2 @ApplyConfigMap:3", "", 1},
		{"@worker:1 @sync:2", "", 0},
		{"Update:1", "", 0},
	} {
		if got := Helpers(path(c.path), [][]stacks.Frame{path(c.path), path(c.other)}); got != c.want {
			t.Errorf("%s beside %q has %d helper frames, want %d", c.path, c.other, got, c.want)
		}
	}
}
