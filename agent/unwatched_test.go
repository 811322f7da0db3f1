package agent

import (
	"fmt"
	"log/slog"
	"testing"
)

func TestTheHeartbeatNamesNoWithheldGroup(t *testing.T) {
	d := &daemon{
		daemonOptions: &daemonOptions{withheldGroups: []string{"tokens.example.com"}},
		logger:        slog.New(slog.DiscardHandler),
	}
	want := func(want string) {
		t.Helper()
		var got []any
		for _, u := range d.watchState.Load().GetUnwatched() {
			got = append(got, u.GetReason(), u.GetGroups())
		}
		if fmt.Sprint(got) != want {
			t.Errorf("got %v, want %s", got, want)
		}
	}
	d.noteUnwatched([]string{"late.example.com", "tokens.example.com"}, []string{"large.example.com"})
	want("[forbidden [late.example.com] capped [large.example.com]]")
	d.noteUnwatched([]string{"tokens.example.com"}, nil)
	want("[]")
}
